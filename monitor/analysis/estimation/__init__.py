"""Figures estimated from scores alone, before their labels arrive."""
