"""A committee in words, and as a picture in two dimensions."""

from typing import TYPE_CHECKING

import numpy as np

from leaves_py.analysis.canvas import BLUE, LITERAL, ORANGE, axes, legend
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from leaves_py.analysis.committee.classifier import CommitteeClassifier


def _names(model: "CommitteeClassifier") -> list[str]:
    return list(getattr(model, "feature_names_in_", [f"x{j}" for j in range(model.n_features_in_)]))


def rule(model: "CommitteeClassifier", X: Array) -> str:
    """The vote, and each member's condition with the fewest digits that give its votes on these rows."""
    (no, yes), total, names = model.classes_.tolist(), model.weights_.sum(), _names(model)
    needed, weighted = total - model.minority_, total > len(model.weights_)
    test = f"at least {needed} of these hold" if needed > 1 else "any of these holds"
    test = f"the weights of those that hold add up to {needed} or more" if weighted else test
    lines = [f"{yes!r} if {'all of these hold' if needed == total else test}, otherwise {no!r}:"]
    for member, (coef, intercept) in enumerate(zip(model.coef_, model.intercept_, strict=True)):
        votes, text = X @ coef + intercept > 0, "always" if intercept > 0 else "never"
        if coef.any():
            exact = np.r_[coef, -intercept] / np.abs(coef).max()
            for digits in range(3, 18):
                short = [float(f"{number:.{digits}g}") for number in exact]
                if ((X @ short[:-1] > short[-1]) == votes).all():
                    break
            terms = [(f"{short[j]:+}".removesuffix(".0"), names[j]) for j in np.flatnonzero(coef)]
            text = " ".join(f"{n[0]} {'' if n[1:] == '1' else n[1:] + ' * '}{name}" for n, name in terms)
            text = f"{text.removeprefix('+ ')} > {short[-1] + 0.0}".removesuffix(".0")
        lines.append(f"  {member}{f' (weight {model.weights_[member]})' * bool(weighted)}: {text}")
    return "\n".join(lines)


def draw(model: "CommitteeClassifier", X: Array, y: Array, ax: "Axes | None") -> "Axes":
    used = np.asarray(model.coef_.any(axis=0))
    if used.sum() > 2 or len(used) < 2:
        raise InputError(f"a plot shows two features, but the committee uses {used.sum()} of {len(used)}")
    if y.shape != (len(X),):
        raise InputError(f"y must hold one label for each of {len(X)} rows, but its shape is {y.shape}")
    shown = np.sort(np.argsort(~used, kind="stable")[:2])
    names, ax = _names(model), axes(ax, 5, 5)
    for label, colour, marker in zip(model.classes_, (BLUE, ORANGE), "o^", strict=True):
        ax.scatter(
            X[y == label, shown[0]], X[y == label, shown[1]], s=16, color=colour, marker=marker, zorder=2
        )
    legend(ax, ax.collections[-2:], model.classes_, "upper right")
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
        contour = ax.contour(xs, ys, scores[..., member], levels=[0], colors="k", linewidths=1)
        line = np.asarray(contour.get_paths()[0].vertices)
        foot, normal = line[len(line) // 2], coef[member] * (high - low)
        tip = foot + 0.08 * (high - low) * normal / np.hypot(*normal)
        arrow = {"arrowstyle": "<|-", "color": "k", "shrinkB": 0}
        ax.annotate(str(member), foot, tip, arrowprops=arrow, ha="center", va="center", weight="bold")
    return ax
