"""What a pickle's globals and calls become in place of being imported and run."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, slots=True, eq=False)
class Global:
    """The name of a class or function."""

    name: str


@dataclass(slots=True, eq=False, repr=False)
class Record:
    """A call that was not made, and the state that its result would have been given."""

    name: str  # of the class or function
    args: tuple[Any, ...] = ()
    state: Any = None
    payload: Any = None  # the contents of a joblib array, which follow its record in the file
    dtype: np.dtype[Any] | None = None  # what a record of `numpy.dtype` stands for, once worked out
