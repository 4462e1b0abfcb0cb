"""The status page, the report, and the server that serves them."""
