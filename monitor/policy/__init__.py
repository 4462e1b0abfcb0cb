"""Verdicts on targets, from counts and a time."""
