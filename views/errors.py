"""Why there is nothing to show."""


class NotApplicable(Exception):
    """A view does not apply to what was asked for. The message says why, and what would."""
