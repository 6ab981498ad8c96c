"""The one kind of error that a command reports without a traceback."""


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause, and the fix if there is one."""
