"""Imports of optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from leaves_py.runtime.lazy import importing


@contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into a message that gives the install command."""
    try:
        with importing:
            yield
    except ModuleNotFoundError as error:
        message = f"{error.name} is not installed. Install it with: pip install 'leaves-py[{extra}]'"
        raise ModuleNotFoundError(message, name=error.name) from None
