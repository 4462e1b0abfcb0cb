"""The exit statuses that scripts rely on."""

OK = 0
BREACHED = 1
ERROR = 2
UNKNOWN = 3
