"""What every view shares of picking and spelling figures, and `check`'s JSON and table."""
