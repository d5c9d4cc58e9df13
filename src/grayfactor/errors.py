"""The errors that a user can cause, as opposed to faults of this package."""


class InputError(ValueError):
    """A wrong call or a bad file. The message is complete without a traceback."""


class LimitError(InputError):
    """A well-formed request that is past a stated limit, or does not fit in memory."""
