"""What a pickle's globals and calls become in place of being imported and run."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

MAX_NAME = 256  # characters in the name of a global, or in a key that a dict hashes
# Protocols 2 to 5 announce themselves. Protocols 0 and 1 open with a global or a container.
PICKLE = re.compile(
    rb"\x80[\x02-\x05][\x95\x8c\x8f(\]})cXCBUKMJGN\x88\x89]"
    rb"|\({0,9}[ci][\w.]{1,200}\r?\n[\w.]{1,200}\r?\n"
    rb"|\({1,9}[dl]p[01]\r?\n|\({0,9}[\]}]q[\x00\x01]"
    rb"|\({1,9}(V|S')[^\n]{0,200}\np[01]\r?\n"
)


@dataclass(frozen=True, slots=True, eq=False)
class Global:
    """The name of a class or function."""

    name: str


@dataclass(slots=True, eq=False, repr=False)
class Record:
    """A call that was not made, and what its result would have been given."""

    name: str  # of the class or function
    args: tuple[Any, ...] = ()
    state: Any = None
    contents: Any = None  # the list or dict that it also is; for a joblib array, the data that follow it
    dtype: np.dtype[Any] | None = None  # what a record of `numpy.dtype` stands for, once worked out


@dataclass(frozen=True, slots=True, eq=False)
class Key:
    """A dict's key that is hashed by identity: a forged one could take any time to hash or compare."""

    value: Any


def as_key(value: object) -> str | Key:
    return value if isinstance(value, str) and len(value) <= MAX_NAME else Key(value)


def named(module: object, attribute: object) -> Global:
    if not (isinstance(module, str) and isinstance(attribute, str)):
        raise ValueError("the name of a global is not text")
    name = f"{module[:MAX_NAME]}.{attribute[:MAX_NAME]}".replace("__builtin__.", "builtins.")
    return Global(name if name.isprintable() else ascii(name))
