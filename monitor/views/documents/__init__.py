"""Results as JSON and CSV, for programs."""
