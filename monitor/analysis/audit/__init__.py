"""Chooses the rows that are most worth labelling."""
