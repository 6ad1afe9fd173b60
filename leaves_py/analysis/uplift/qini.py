"""The Qini curve: what is gained by treating rows in the order of their predicted uplift."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.integrate import trapezoid

from leaves_py.analysis.canvas import BLUE, GREY, axes
from leaves_py.analysis.uplift.experiment import rates, read_cells
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def qini_curve(uplift: Any, treatment: Any, y: Any, *, control: Any = None) -> tuple[Array, Array]:
    """The share of rows treated, and the extra outcomes per treated row of the whole experiment.

    Rows with equal predictions enter together. The curve ends at the overall uplift.
    """
    predicted = np.asarray(uplift, np.float64)
    if predicted.ndim != 1 or np.isnan(predicted).any():
        raise InputError("uplift must hold one number for each row, and no NaN")
    cells = read_cells(treatment, y, len(predicted), control)
    levels, rank = np.unique(-predicted, return_inverse=True)
    counts = (
        np.bincount(4 * (rank + 1) + cells, minlength=4 * len(levels) + 4).reshape(-1, 2, 2).cumsum(axis=0)
    )
    treated = counts[:, 1].sum(axis=1)
    gained = (counts[:, 1, 1] - treated * rates(counts)[:, 0]) / treated[-1]
    return counts.sum(axis=(1, 2)) / len(cells), gained


def qini_score(uplift: Any, treatment: Any, y: Any, *, control: Any = None) -> float:
    """The area between the Qini curve and the straight line of a random order."""
    share, gained = qini_curve(uplift, treatment, y, control=control)
    return float(trapezoid(gained, share) - gained[-1] / 2)


def plot_qini(
    uplift: Any, treatment: Any, y: Any, *, control: Any = None, ax: "Axes | None" = None
) -> "Axes":
    share, gained = qini_curve(uplift, treatment, y, control=control)
    ax = axes(ax, 5, 4)
    ax.plot(100 * share, 100 * gained, color=BLUE, label="highest uplift first")
    ax.plot([0, 100], [0, 100 * gained[-1]], "--", color=GREY, label="random order")
    ax.set(xlabel="rows treated (%)", ylabel="overall gain (points)", title="Qini curve")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax
