"""A committee in two dimensions."""

from typing import TYPE_CHECKING

import numpy as np

from leaves_py.analysis.canvas import BLUE, LITERAL, ORANGE, axes
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from leaves_py.analysis.committee.classifier import CommitteeClassifier


def draw(model: "CommitteeClassifier", X: Array, y: Array, ax: "Axes | None") -> "Axes":
    used = model.coef_.any(axis=0)
    if used.sum() > 2 or len(used) < 2:
        raise InputError(f"a plot shows two features, but the committee uses {used.sum()} of {len(used)}")
    if y.shape != (len(X),):
        raise InputError(f"y must hold one label for each of {len(X)} rows, but its shape is {y.shape}")
    shown = np.sort(np.argsort(~used, kind="stable")[:2])
    names = getattr(model, "feature_names_in_", [f"x{j}" for j in range(len(used))])
    ax = axes(ax, 5, 5)
    for label, colour, marker in zip(model.classes_, (BLUE, ORANGE), "o^", strict=True):
        ax.scatter(
            X[y == label, shown[0]], X[y == label, shown[1]], s=16, color=colour, marker=marker, zorder=2
        )
    legend = ax.legend(ax.collections[-2:], map(str, model.classes_), loc="upper right")
    for text in legend.get_texts():
        text.set(**LITERAL)
    ax.set_xlabel(names[shown[0]], **LITERAL)
    ax.set_ylabel(names[shown[1]], **LITERAL)

    low, high = np.array([ax.get_xlim(), ax.get_ylim()]).T
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    xs, ys = np.linspace(low, high, 400).T
    coef = model.coef_[:, shown]
    scores = np.stack(np.meshgrid(xs, ys), axis=-1) @ coef.T + model.intercept_
    wins = (scores <= 0) @ model.weights_ <= model.minority_
    ax.contourf(xs, ys, wins, levels=[-0.5, 0.5, 1.5], colors=[BLUE, ORANGE], alpha=0.12)
    for member in np.flatnonzero((scores > 0).any(axis=(0, 1)) & (scores < 0).any(axis=(0, 1))):
        line = ax.contour(xs, ys, scores[..., member], levels=[0], colors="k", linewidths=1).allsegs[0][0]
        foot, normal = line[len(line) // 2], coef[member] * (high - low)
        tip = foot + 0.08 * (high - low) * normal / np.hypot(*normal)
        arrow = {"arrowstyle": "<|-", "color": "k", "shrinkB": 0}
        ax.annotate(str(member), foot, tip, arrowprops=arrow, ha="center", va="center", weight="bold")
    return ax
