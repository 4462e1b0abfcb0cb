"""Values and their intervals, from counts."""
