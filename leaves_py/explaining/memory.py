"""Refuses a result that the machine cannot hold, before any work is spent on it."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from leaves_py.errors import InputError
from leaves_py.runtime import cgroups

ALWAYS_FITS = 32 << 20  # bytes; not worth reading files for


def available_bytes() -> int:
    """The least of the physical memory, what Linux says is free for use, and the container's limit."""
    limits = [sys.maxsize, *cgroups.memory_limits()]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with suppress(OSError):
        text = Path("/proc/meminfo").read_text()
        limits += [1024 * int(size) for size in re.findall(r"MemAvailable:\s*(\d+) kB", text)]
    return min(limits)


def require(n_bytes: int, what: str, remedy: str) -> None:
    if n_bytes > ALWAYS_FITS and n_bytes > (available := available_bytes()):
        raise InputError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available; {remedy}"
        )
