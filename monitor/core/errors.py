class UserError(Exception):
    """A fault in the configuration, the data or a service. The message says where, what to change, and no secret."""
