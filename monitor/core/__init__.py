"""What every layer shares: times, errors, secrets, the metric definitions and the result records."""
