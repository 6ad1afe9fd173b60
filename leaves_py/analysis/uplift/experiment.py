"""An experiment's rows as four cells, and the statistics of counts of them.

Counts have the shape (..., 2, 2): control or treated, then outcome 0 or 1.
"""

from typing import Any

import numpy as np
from scipy.stats import binomtest

from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array


def _column(name: str, values: Any, n_rows: int) -> tuple[Array, list[Any]]:
    """The values, and the distinct ones."""
    column = np.asarray(values)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"{name} must hold one value for each of {n_rows} rows, but its shape is {column.shape}"
        )
    column = column.ravel()
    distinct = list(set(column.tolist())) if column.dtype == object else np.unique(column).tolist()
    if not all(isinstance(value, str | int | float | np.generic) and value == value for value in distinct):
        raise InputError(f"{name} has missing values (NaN or None); drop those rows")
    return column, sorted(distinct, key=str)


def read_treatment(treatment: Any, n_rows: int, control: Any) -> Array:
    """True for each treated row."""
    column, groups = _column("treatment", treatment, n_rows)
    if len(groups) != 2:
        fault = "the treated or the control group is empty" if len(groups) < 2 else "compare two at a time"
        raise InputError(f"treatment must hold two groups, but holds {groups[:5]}: {fault}")
    if control is None:
        control = next((group for group in groups if group == 0 or str(group).lower() == "control"), None)
    if control not in groups:
        raise InputError(f"treatment holds {groups}: say which is the control group, with control=")
    treated: Array = column != control
    return treated


def read_cells(treatment: Any, y: Any, n_rows: int, control: Any) -> Array:
    """uint8: 2 * treated + outcome."""
    treated = read_treatment(treatment, n_rows, control)
    outcome, classes = _column("y", y, n_rows)
    if not set(classes) <= {0, 1}:
        raise InputError(f"y must be 0 or 1 (or False or True), but holds {classes[:5]}")
    if len(classes) < 2:
        raise InputError(f"y has only one class, {classes[0]!r}, so there is no effect to find")
    cells: Array = 2 * treated.astype(np.uint8) + outcome.astype(np.uint8)
    return cells


def count(cells: Array) -> Array:
    return np.bincount(cells, minlength=4).reshape(2, 2)


def rates(counts: Array, prior: float = 0) -> Array:
    """(..., 2): each group's rate of outcome 1, after adding `prior` rows of each outcome."""
    found: Array = (counts[..., 1] + prior) / np.maximum(counts.sum(axis=-1) + 2 * prior, 1)
    return found


def uplift(counts: Array) -> Array:
    found: Array = np.diff(rates(counts))[..., 0]
    return found


def contrast(left: Array, right: Array) -> float:
    """The z-score of the right side's uplift less the left's."""
    rate = rates(left + right, prior=1)
    variance = rate * (1 - rate) * (1 / left.sum(axis=1) + 1 / right.sum(axis=1))
    return float((uplift(right) - uplift(left)) / np.sqrt(variance.sum()))


def interval(counts: Array, confidence: float) -> tuple[float, float]:
    """Newcombe's interval for the uplift, from each group's Wilson interval."""
    ends = [
        binomtest(int(ones), int(zeros + ones)).proportion_ci(confidence, "wilson") for zeros, ones in counts
    ]
    control, treated = np.array(ends) - rates(counts)[:, None]
    low, high = uplift(counts) + np.hypot(treated, control[::-1]) * [-1, 1]
    return float(low), float(high)
