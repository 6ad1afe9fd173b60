"""Chooses the instruction set that the kernels run on."""

import importlib
import os
from typing import Any

from leaves_py.runtime._cpu import supported

SUPPORTED = supported()

active = os.environ.get("LEAVES_PY_KERNEL", "").strip().lower() or SUPPORTED[0]
if active not in SUPPORTED:
    raise ImportError(
        f"LEAVES_PY_KERNEL is {active!r}, but this processor runs only: {', '.join(SUPPORTED)}. "
        "Set one of those, or unset the variable."
    )


def kernel() -> str:
    """The instruction set in use: ``avx512``, ``avx2`` or ``portable``."""
    return active


def compiled(module: str) -> Any:
    """The build of an extension named ``_*kernels`` for the instruction set in use."""
    return importlib.import_module(module if active == "portable" else f"{module}_{active}")
