"""Threshold advice, diagnosis and estimation. None of it decides a page."""
