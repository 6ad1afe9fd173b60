"""Work put off until first use, in ways that a fork cannot catch half done.

A child has only the thread that forked, so a lock that another thread held stays held there for good.
"""

import concurrent.futures.thread  # noqa: F401  (see below)
import os
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy.ma  # noqa: F401  `np.unique` would import it on first use

T = TypeVar("T")

# An import inside a function goes in ``with importing:``. A fork waits for it, so finds no module locked.
# Hooks run last to first. Those of `logging` and the thread pool take locks that an import may need, so they
# must be registered before this one.
importing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=importing.acquire, after_in_parent=importing.release, after_in_child=importing.release
    )


class cached_property(Generic[T]):
    """That of `functools`, without the lock that it holds in Python 3.11."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: object, kind: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        value: T = vars(owner).setdefault(self._compute.__name__, self._compute(owner))
        return value
