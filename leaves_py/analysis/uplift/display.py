"""A tree in words and as a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from textwrap import fill, shorten
from typing import TYPE_CHECKING

import numpy as np

from leaves_py.analysis.canvas import BLUE, GREY, LITERAL, ORANGE, axes
from leaves_py.analysis.uplift.experiment import interval, uplift
from leaves_py.analysis.uplift.growth import Node, Split
from leaves_py.forest.schema import Label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
            text = f"{self.name} in {[self.labels[code] for code in sorted(self.codes)]}"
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


def draw(root: Node, columns: list[Condition], ax: "Axes | None") -> "Axes":
    leaves = [node for node in root.walk() if node.split is None]
    ax = axes(ax, 1 + 1.9 * len(leaves), 4 + len(leaves) / 4)

    def place(node: Node, y: int) -> float:
        text = (
            f"{node.counts.sum() / root.counts.sum():.0%} of rows\n{100 * uplift(node.counts[2]):+.1f} points"
        )
        if node.split is None:
            x, (low, high) = float(leaves.index(node)), interval(node.counts[2], 0.95)
            text = f"subpopulation {x:.0f}\n{text}\n({100 * low:+.1f} to {100 * high:+.1f})"
            colour = BLUE if low > 0 else ORANGE if high < 0 else GREY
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
        ax.text(x, y, text, ha="center", va="center", size=9, bbox=box)
        return x

    place(root, 0)
    ax.set(xlim=(-0.6, len(leaves) - 0.4), ylim=(min(ax.dataLim.ymin, 0) - 0.4, 0.3))
    ax.set_axis_off()
    return ax
