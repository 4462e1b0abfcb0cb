"""Where and when a breach happened."""
