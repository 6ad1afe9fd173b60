"""An experiment's groups and outcomes, and the statistics of sums over its rows.

Sums have the shape (..., groups, 3), the control group first: the number of rows, their summed outcome
and their summed squared outcome.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from leaves_py.errors import InputError, brief_list
from leaves_py.forest.arrays import Array

MAX_GROUPS = 50


class Experiment(NamedTuple):
    names: list[Any]  # of the groups, the control first
    group: Array  # each row's position in `names`
    outcome: Array  # float64
    binary: bool  # whether each outcome is 0 or 1

    def counter(self, rows: Array) -> Callable[[Array, int], Array]:
        """Makes these rows' sums in each of some bins, from every row's code ``bin * groups + group``."""
        active = rows[self.outcome[rows] != 0]  # often few
        amounts = self.outcome[active]

        def histogram(codes: Array, n_bins: int) -> Array:
            length, own = n_bins * len(self.names), codes[active]
            sums = [np.bincount(own, weights, length) for weights in (amounts, amounts**2)]
            counts = np.bincount(codes[rows], minlength=length)
            return np.stack([counts, *sums], axis=-1, dtype=np.float64).reshape(n_bins, -1, 3)

        return histogram


def _column(name: str, values: Any, n_rows: int) -> Array:
    column = np.asarray(values)
    if column.shape not in ((n_rows,), (n_rows, 1)):
        raise InputError(
            f"{name} must hold one value for each of {n_rows} rows, but its shape is {column.shape}"
        )
    return column.ravel()


def read_groups(treatment: Any, n_rows: int, control: Any) -> tuple[list[Any], Array]:
    """The groups' names, with the control first, and each row's position among them."""
    column = _column("treatment", treatment, n_rows)
    names = list(set(column.tolist())) if column.dtype == object else np.unique(column).tolist()
    if not all(isinstance(name, str | int | float | np.generic) and name == name for name in names):
        raise InputError("treatment has missing values (NaN or None); drop those rows")
    names.sort(key=lambda name: (isinstance(name, str), name))
    if not 2 <= len(names) <= MAX_GROUPS:
        fault = "the treated or the control group is empty" if len(names) < 2 else "is it the outcome?"
        raise InputError(
            f"treatment must hold 2 to {MAX_GROUPS} groups, but holds {brief_list(names)}: {fault}"
        )
    if control is None:
        control = next((name for name in names if name == 0 or str(name).lower() == "control"), None)
    if control not in names:
        raise InputError(
            f"treatment holds {brief_list(names)}: say which is the control group, with control="
        )
    names.sort(key=lambda name: name != control)
    return names, np.select([column == name for name in names], list(np.arange(len(names), dtype=np.uint8)))


def read_experiment(treatment: Any, y: Any, n_rows: int, control: Any) -> Experiment:
    names, group = read_groups(treatment, n_rows, control)
    column = _column("y", y, n_rows)
    try:
        outcome = column.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must be 0 or 1, or an amount, and not missing: {error}") from None
    if not (np.abs(outcome) < 1e100).all() or column.dtype.kind in "mM":
        raise InputError("y has missing or infinite values, or times; drop or convert them")
    binary = bool(((outcome == 0) | (outcome == 1)).all())
    # A shift changes no uplift, and spares the squares from rounding.
    return Experiment(names, group, outcome if binary else outcome - np.median(outcome), binary)


def means(sums: Array) -> Array:
    found: Array = sums[..., 1] / np.maximum(sums[..., 0], 1)
    return found


def variances(sums: Array) -> Array:
    found: Array = np.maximum(sums[..., 2] - sums[..., 1] * means(sums), 0) / np.maximum(sums[..., 0] - 1, 1)
    return found


def uplifts(sums: Array) -> Array:
    """(..., treatments): each one's mean outcome less the control group's."""
    found: Array = means(sums[..., 1:, :]) - means(sums[..., :1, :])
    return found


def intervals(sums: Array, confidence: float, binary: bool) -> Array:
    """(2, treatments): Newcombe's interval of each uplift for rates, and Welch's for amounts."""
    if binary:
        tests = [stats.binomtest(int(ones), int(size)) for size, ones, _ in sums]
        reach = np.array([test.proportion_ci(confidence, "wilson") for test in tests]).T - means(sums)
        spread = np.hypot(reach[:, 1:], reach[::-1, :1])
    else:
        error, spare = variances(sums) / sums[:, 0] + 1e-200, sums[:, 0] - 1
        both = error[1:] + error[0]
        freedom = 1 / ((error[1:] / both) ** 2 / spare[1:] + (error[0] / both) ** 2 / spare[0])
        spread = stats.t.ppf((1 + confidence) / 2, freedom) * np.sqrt(both)
    ends: Array = uplifts(sums) + spread * [[-1], [1]]
    return ends
