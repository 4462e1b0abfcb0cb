"""What every layer shares: times, errors, secrets, metric definitions and result records."""
