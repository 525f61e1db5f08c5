"""The error that the command line shows without a traceback."""


class UserError(ValueError):
    """A problem that the user can mend. The message says how."""
