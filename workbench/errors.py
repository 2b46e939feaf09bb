"""What the user did wrong, as opposed to what their script did."""


class UsageError(Exception):
    """Bad usage or an unreadable file: the message is printed, and the exit status is 2."""
