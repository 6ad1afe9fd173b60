"""A tree in words and as a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from textwrap import fill, shorten
from typing import TYPE_CHECKING, Any

import numpy as np

from leaves_py.analysis.canvas import BLUE, GREY, LITERAL, ORANGE, axes
from leaves_py.analysis.uplift.experiment import intervals, uplifts
from leaves_py.analysis.uplift.growth import Node, Split
from leaves_py.forest.schema import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LISTED = 10  # labels, beyond which a rule lists those left out if they are fewer


@dataclass(frozen=True)
class Condition:
    """The values of one column that reach a node."""

    name: str
    labels: tuple[Label, ...] | None
    missing: bool
    codes: frozenset[int] = frozenset()
    low: float = -np.inf
    high: float = np.inf

    def narrowed(self, split: Split, right: bool) -> "Condition":
        kept = replace(self, missing=self.missing and split.missing_right == right)
        if split.members is not None:
            members = set(split.members.tolist())
            return replace(kept, codes=self.codes & members if right else self.codes - members)
        if right:
            return replace(kept, low=max(self.low, split.threshold))
        return replace(kept, high=min(self.high, split.threshold))

    def __str__(self) -> str:
        low, high = (repr(end).removesuffix(".0") for end in (self.low, self.high))
        if self.low >= self.high or (self.labels and not self.codes):
            return f"{self.name} is missing"
        if self.labels:
            inside = len(self.codes) <= max(MAX_LISTED, len(self.labels) / 2)
            shown = [label for code, label in enumerate(self.labels) if (code in self.codes) == inside]
            text = f"{self.name} {'in' if inside else 'not in'} {shown}"
        elif self.high == np.inf:
            text = f"{self.name} is present" if self.low == -np.inf else f"{self.name} >= {low}"
        else:
            text = f"{self.name} < {high}" if self.low == -np.inf else f"{low} <= {self.name} < {high}"
        return f"({text} or missing)" if self.missing else text


def rules(node: Node, columns: list[Condition], used: tuple[int, ...] = ()) -> Iterator[str]:
    """Each leaf's rule, left to right, with one condition per column."""
    if node.split is None:
        yield " and ".join(str(columns[j]) for j in dict.fromkeys(used)) or "all rows"
        return
    j = node.split.feature
    for right, child in enumerate(node.children):
        narrowed = columns[j].narrowed(node.split, bool(right))
        yield from rules(child, [*columns[:j], narrowed, *columns[j + 1 :]], (*used, j))


def draw(
    root: Node, columns: list[Condition], treatments: list[Any], binary: bool, ax: "Axes | None"
) -> "Axes":
    leaves, several = root.leaves(), len(treatments) > 1
    ax = axes(ax, 1 + (1.9 + 0.5 * several) * len(leaves), (4 + len(leaves) / 4) * (2 + len(treatments)) / 3)
    titles = [f"{name}: " if several else "" for name in treatments]

    def shown(uplift: float) -> str:
        return f"{100 * uplift:+.1f}" if binary else f"{float(f'{uplift:.3g}'):+,g}"

    def place(node: Node, y: int) -> float:
        lines = [t + shown(u) + " points" * binary for t, u in zip(titles, uplifts(node.sums), strict=True)]
        share = f"{node.size / root.size:.0%} of rows"
        if node.split is None:
            x, (low, high) = float(leaves.index(node)), intervals(node.sums, 0.95, binary)
            lines = [
                f"{line}\n({shown(a)} to {shown(b)})" for line, a, b in zip(lines, low, high, strict=True)
            ]
            share = f"subpopulation {x:.0f}\n{share}"
            colour = BLUE if low.max() > 0 else ORANGE if high.max() < 0 else GREY
        else:
            below = [place(child, y - 1) for child in node.children]
            x, colour = sum(below) / 2, GREY
            for right, end in enumerate(below):
                condition = str(columns[node.split.feature].narrowed(node.split, bool(right)))
                ax.plot([x, end, end], [y, y, y - 1], color=GREY, linewidth=1)
                paper = {"facecolor": "white", "linewidth": 0, "pad": 1}
                label = shorten(condition, 60, placeholder=" ...")
                ax.text(
                    end, y - 0.4, fill(label, 24), ha="center", va="center", size=9, bbox=paper, **LITERAL
                )
        box = {"boxstyle": "round", "facecolor": "white", "edgecolor": colour, "linewidth": 1.5}
        ax.text(x, y, "\n".join([share, *lines]), ha="center", va="center", size=9, bbox=box, **LITERAL)
        return x

    place(root, 0)
    ax.set(xlim=(-0.6, len(leaves) - 0.4), ylim=(min(ax.dataLim.ymin, 0) - 0.4, 0.3))
    ax.set_axis_off()
    return ax
