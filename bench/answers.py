"""Checks that the rivals give the same answers before they are timed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.trainers import TRAINERS
from bench.zoo import Entry


def raw_scores(entry: Entry, rows: NDArray[Any]) -> NDArray[Any]:
    """The trainer's scores before the transform, which leaves_py must equal bit for bit."""
    return np.asarray(TRAINERS[entry.trainer].raw_scores(entry.booster(), rows))


def agreement(answer: Any, expected: NDArray[Any]) -> float:
    """The share of rows that are within float32's rounding, summed over a forest, of the trainer's answer."""
    wanted = expected.reshape(len(expected), -1)
    given = np.reshape(answer, (len(wanted), -1))[:, -wanted.shape[1] :]  # some give both classes of two
    close = np.isclose(given, wanted, rtol=1e-4, atol=1e-5 * np.abs(wanted).mean())
    return float(close.all(axis=1).mean())
