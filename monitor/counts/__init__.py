"""What to count, and the arrays that answer."""
