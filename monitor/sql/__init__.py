"""Quoting, and the spellings in which SQL engines differ."""
