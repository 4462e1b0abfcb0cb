"""Verdicts, from counts and a time. Start at `verdicts.judge`, then read `safeguards`."""
