"""Alert transitions and groups, from verdicts and a time."""
