"""A fault that is nobody's mistake."""

from streamest.core.errors import UserError


class PassingFault(UserError):
    """It may go away by itself, as a full disk can. `run` exits with 75, for its supervisor to retry."""
