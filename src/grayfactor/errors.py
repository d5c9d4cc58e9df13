"""The errors that a user can cause, as opposed to faults of this package."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A wrong call or a bad file. The message is complete without a traceback."""


class LimitError(InputError):
    """A well-formed request that is past a stated limit, or does not fit in memory."""


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional package: say what to install if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f"install grayfactor with its {extra!r} extra: pip install '.[{extra}]'"
        raise ModuleNotFoundError(f"this needs {error.name}; {advice}", name=error.name) from None
