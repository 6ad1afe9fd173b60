"""The Qini curve: what is gained by treating rows in the order of their predicted uplift."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.integrate import trapezoid

from leaves_py.analysis.canvas import GREY, axes, legend
from leaves_py.analysis.uplift.experiment import Experiment, read_experiment, uplifts
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _curves(uplift: Any, treatment: Any, y: Any, control: Any) -> tuple[Experiment, list[Array]]:
    """Each treatment's curve, (2, points), over its own rows and the control group's."""
    predicted = np.asarray(uplift, np.float64)
    if predicted.ndim not in (1, 2) or np.isnan(predicted).any():
        raise InputError("uplift must hold one number for each row and treatment, and no NaN")
    experiment, curves = read_experiment(treatment, y, len(predicted), control), []
    columns = predicted.reshape(len(predicted), -1).T
    if len(columns) != len(experiment.names) - 1:
        raise InputError(f"there are {len(columns)} uplifts a row for the treatments {experiment.names[1:]}")
    for group, column in enumerate(columns, 1):
        levels, rank = np.unique(-column, return_inverse=True)
        codes = (rank + 1) * len(experiment.names) + experiment.group
        sums = experiment.counter(np.arange(len(rank)))(codes, len(levels) + 1)[:, [0, group]].cumsum(axis=0)
        sizes = sums[..., 0]
        gained = uplifts(sums)[:, 0] * sizes[:, 1] / sizes[-1, 1]
        curves.append(np.stack([sizes.sum(axis=1) / sizes[-1].sum(), gained]))
    return experiment, curves


def qini_curve(uplift: Any, treatment: Any, y: Any, *, control: Any = None) -> tuple[Array, Array]:
    """The share of rows treated, and the extra outcome per treated row of the whole experiment.

    Rows with equal predictions enter together. The curve ends at the overall uplift.
    """
    (share, gained), *others = _curves(uplift, treatment, y, control)[1]
    if others:
        raise InputError(
            "a curve is for one treatment: pass its column, for its rows and the control group's"
        )
    return share, gained


def qini_score(uplift: Any, treatment: Any, y: Any, *, control: Any = None) -> float:
    """The area between the Qini curve and the straight line of a random order; the mean over treatments."""
    curves = _curves(uplift, treatment, y, control)[1]
    return float(np.mean([trapezoid(gained, share) - gained[-1] / 2 for share, gained in curves]))


def plot_qini(
    uplift: Any, treatment: Any, y: Any, *, control: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw each treatment's curve, above the line of a random order."""
    experiment, curves = _curves(uplift, treatment, y, control)
    scale, unit = (100, "points") if experiment.binary else (1, "per row")
    ax, lines = axes(ax, 5, 4), []
    for share, gained in curves:
        lines += ax.plot(100 * share, scale * gained)
        chance = ax.plot([0, 100], [0, scale * gained[-1]], "--", color=GREY)
    names = experiment.names[1:] if len(curves) > 1 else ["highest uplift first"]
    legend(ax, lines + chance, [*names, "random order"])
    ax.set(xlabel="rows treated (%)", ylabel=f"overall gain ({unit})", title="Qini curve")
    ax.grid(alpha=0.3)
    return ax
