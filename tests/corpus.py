"""Finds the golden cases: models with their trainer's answers. See golden/README.md.

The environment variable LEAVES_PY_EXTRA_CASES names a further folder of cases.
"""

import json
import os
from functools import cached_property
from pathlib import Path

import numpy as np

import leaves_py
from leaves_py import loading

GOLDEN = Path(__file__).parent / "golden"


class Case:
    def __init__(self, folder):
        self.folder = folder
        self.name = f"{folder.parent.name}/{folder.name}"
        self.info = json.loads((folder / "case.json").read_text(encoding="utf-8"))
        self.library = self.info["library"]
        self.path = folder / self.info["model"]

    def __repr__(self):
        return self.name

    @cached_property
    def expected(self):
        with np.load(self.folder / "expected.npz") as arrays:
            return dict(arrays)

    @cached_property
    def rows(self):
        """The input: an array, or a pandas frame."""
        if "frame" not in self.info:
            return self.expected["X"]
        import pandas as pd

        frame = pd.read_parquet(self.folder / self.info["frame"])
        for name in self.info.get("as_category", []):
            frame[name] = frame[name].astype("category")
        for name, order in self.info.get("categories", {}).items():
            frame[name] = pd.Categorical(frame[name].astype(object), categories=order)
        return frame

    def ensemble(self):
        return loading.read_ensemble(self.path.read_bytes())

    def load(self, **options):
        """The model, given the frame's labels where XGBoost (before 3.1) stored none and used its codes."""
        if "categories" in self.info and self.info["version"] < "3.1":
            options = {"categories": self.info["categories"], **options}
        return leaves_py.load(self.path, **options)


def _cases_in(folder):
    found = [Case(path.parent) for path in sorted(Path(folder).rglob("case.json"))]
    if not found:
        raise FileNotFoundError(f"there are no cases in {folder}")
    return found


CASES = _cases_in(GOLDEN)
if extra := os.environ.get("LEAVES_PY_EXTRA_CASES"):
    CASES += _cases_in(extra)


def having(*arrays):
    """The cases that hold all of these expected arrays."""
    return [case for case in CASES if set(arrays) <= set(case.expected)]


def named(name):
    """One case, such as "lightgbm/4.7.0-linear"."""
    return Case(GOLDEN / name)
