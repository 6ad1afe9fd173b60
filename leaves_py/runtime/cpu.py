"""Chooses the instruction set that the kernels run on."""

import importlib
import os
from importlib.util import find_spec
from typing import Any

from leaves_py.runtime._cpu import supported
from leaves_py.runtime.lazy import importing

# Those that the processor has and this build holds, fastest first.
SUPPORTED = (*(name for name in supported() if find_spec(f"leaves_py.engine._kernels_{name}")), "portable")

active = os.environ.get("LEAVES_PY_KERNEL", "").strip().lower() or SUPPORTED[0]
if active not in SUPPORTED:
    raise ImportError(
        f"LEAVES_PY_KERNEL is {active!r}, but this processor runs only these of the installed kernels: "
        f"{', '.join(SUPPORTED)}. Set one of those, or unset the variable."
    )


def kernel() -> str:
    """The instruction set in use: ``avx512``, ``avx2``, ``neon`` or ``portable``."""
    return active


def compiled(module: str, instruction_set: str | None = None) -> Any:
    """The build of an extension named ``_*kernels``, by default for the instruction set in use."""
    name = instruction_set or active
    with importing:
        return importlib.import_module(module if name == "portable" else f"{module}_{name}")
