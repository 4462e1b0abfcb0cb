"""One cycle from sources to a result, and the commands that build on it."""
