"""The graph that a search returns, and its picture."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import networkx as nx
import numpy as np

from leaves_py.analysis.canvas import GREY, LITERAL, axes
from leaves_py.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Mark: TypeAlias = Literal["tail", "arrow", "circle"]
SYMBOLS = {"tail": "--", "arrow": "<>", "circle": "oo"}  # at the left end and at the right


class Edge(NamedTuple):
    """A tail at a: a causes b, directly or not. An arrow at a: it does not. A circle: undecided."""

    a: Hashable
    b: Hashable
    mark_at_a: Mark
    mark_at_b: Mark

    def __str__(self) -> str:
        return f"{self.a} {SYMBOLS[self.mark_at_a][0]}-{SYMBOLS[self.mark_at_b][1]} {self.b}"


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Hashable, ...]
    edges: list[Edge]
    method: str | None = None  # the search that found it

    @classmethod
    def from_arrows(cls, nodes: Iterable[Hashable], arrows: Iterable[tuple[Hashable, Hashable]]) -> "Graph":
        """The graph of these (cause, effect) pairs."""
        graph = cls(tuple(nodes), [Edge(cause, effect, "tail", "arrow") for cause, effect in arrows])
        if strangers := {node for pair in graph.marks() for node in pair} - set(graph.nodes):
            raise InputError(f"an arrow joins {strangers.pop()!r}, which is not among the nodes")
        return graph

    def marks(self) -> dict[tuple[Hashable, Hashable], Mark]:
        """For each edge, both ways round: (a, b) -> the mark at b."""
        forward = {(a, b): at_b for a, b, _, at_b in self.edges}
        return forward | {(b, a): at_a for a, b, at_a, _ in self.edges}

    def __str__(self) -> str:
        return "\n".join(map(str, self.edges))

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the nodes on a circle, neighbours close together, with each edge's two marks."""
        size = 4 + len(self.nodes) / 5
        ax = axes(ax, 1.25 * size, 0.8 * size)
        skeleton = nx.Graph()
        skeleton.add_nodes_from(self.nodes)
        skeleton.add_edges_from(self.marks())
        place = nx.circular_layout(list(nx.dfs_preorder_nodes(skeleton)))
        for node, (x, y) in place.items():
            ax.plot(x, y, "s", color=GREY, markersize=7)
            side = "left" if x > 0.3 else "right" if x < -0.3 else "center"
            ax.text(1.1 * x, 1.1 * y, str(node), ha=side, va="center", **LITERAL)
        for (a, b), mark in self.marks().items():  # each draws the half of the edge next to b
            step = place[b] - place[a]
            tip = place[b] - step * min(0.1 / np.hypot(*step), 0.25)
            style = {"arrowstyle": "-|>" if mark == "arrow" else "-", "shrinkA": 0, "shrinkB": 0}
            ax.annotate(
                "", tip, place[a] + step / 2, arrowprops={**style, "mutation_scale": 16, "color": "k"}
            )
            if mark == "circle":
                ax.plot(*tip, "o", markerfacecolor="white", color="k", zorder=4)
        ax.set(xlim=(-1.6, 1.6), ylim=(-1.25, 1.25), aspect="equal")
        ax.set_axis_off()
        return ax
