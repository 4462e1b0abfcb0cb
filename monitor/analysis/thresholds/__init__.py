"""The figures at other thresholds, and which of them to recommend."""
