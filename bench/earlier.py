"""An earlier release in this process, beside the present one, so that one run times both."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

RELEASE = "0.1.0"


def _take_package() -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.split(".")[0] == "leaves_py"}


@cache
def _modules(folder: Path) -> dict[str, ModuleType]:
    return {}


@contextmanager
def _imported(folder: Path) -> Iterator[Any]:
    """Inside the block, the name `leaves_py` means the package in `folder`."""
    present = _take_package()
    sys.modules.update(_modules(folder))
    try:
        with patch.object(sys, "path", [str(folder), *sys.path]), patch.object(sys, "meta_path", _finders()):
            yield importlib.import_module("leaves_py")
    finally:
        _modules(folder).update(_take_package())
        sys.modules.update(present)


def _finders() -> list[Any]:
    """An editable install would supply the present package's modules where the earlier one has none."""
    return [finder for finder in sys.meta_path if not finder.__module__.startswith("__editable__")]


def prepared(folder: Path, path: Path, instruction_set: str, sample: Any) -> Any:
    """The model, or None if that release lacks the instruction set. Scoring `sample` settles its imports."""
    with _imported(folder) as package:
        if instruction_set not in package.cpu.SUPPORTED:
            return None
        with patch.object(package.cpu, "active", instruction_set):
            model = package.load(path)
            model.prepare()
            model.predict(sample)
        return model
