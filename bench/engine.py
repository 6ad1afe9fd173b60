"""Sets up leaves_py for timing."""

from unittest.mock import patch

import leaves_py
from bench.peers import Predict
from bench.zoo import Entry
from leaves_py.engine import dispatch
from leaves_py.runtime import cpu


def prepared(entry: Entry, instruction_set: str = cpu.active, kernel: str | None = None) -> leaves_py.Model:
    """A model with its plans built. Without a `kernel`, the dispatcher chooses one for each call."""
    with patch.object(cpu, "active", instruction_set), patch.object(dispatch, "forced", kernel):
        model = leaves_py.load(entry.path)
        model.prepare()
    return model


def predictor(model: leaves_py.Model, threads: int | None = 1) -> Predict:
    return lambda rows: model.predict(rows, threads=threads)
