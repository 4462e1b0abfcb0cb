"""Results in, text out: gauges, JSON and CSV, the terminal and HTML."""
