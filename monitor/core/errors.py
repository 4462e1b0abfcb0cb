"""The error that is shown to users as it is, without a traceback."""


class UserError(Exception):
    """A fault in the configuration, the data or a service.

    The message says where and what to change, and holds no secret.
    """
