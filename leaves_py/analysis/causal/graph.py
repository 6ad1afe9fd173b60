"""The graph that a search returns, and its picture."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import networkx as nx
import numpy as np

from leaves_py.analysis.canvas import BLUE, GREY, LITERAL, ORANGE, axes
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
    # For each edge that a search found, both ways round: (a, b) -> a partial correlation, from -1 to 1.
    strengths: dict[tuple[Hashable, Hashable], float] = field(default_factory=dict, compare=False)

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"strengths": {}} | state)  # 0.1.0 had none

    def to_networkx(self) -> nx.DiGraph:
        """An arc for each `-->` and `o->`, and one each way for each `o-o` and `<->`.

        An arc a -> b has the attributes `mark_at_a`, `mark_at_b` and `strength`.
        """
        graph, marks = nx.empty_graph(self.nodes, nx.DiGraph), self.marks()
        for (a, b), mark in marks.items():
            if mark == "arrow" or marks[b, a] != "arrow":
                strength = self.strengths.get((a, b), np.nan)
                graph.add_edge(a, b, mark_at_a=marks[b, a], mark_at_b=mark, strength=strength)
        return graph

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the nodes on a circle, neighbours close together, with each edge's two marks.

        Positive edges are blue and negative ones orange, and the stronger are the wider.
        """
        size, crowded = 4 + len(self.nodes) / 5, len(self.nodes) > 12
        ax = axes(ax, size * (1 if crowded else 1.25), size * (1 if crowded else 0.8))
        place = nx.circular_layout(list(nx.dfs_preorder_nodes(self.to_networkx().to_undirected())))
        reach = 1.04 if crowded else 1.1
        for node, (x, y) in place.items():
            ax.plot(x, y, "s", color=GREY, markersize=7)
            side = "center" if abs(x) < 0.3 and not crowded else "left" if x > 0 else "right"
            turn = crowded * np.degrees(np.arctan2(y if x > 0 else -y, abs(x)))  # along the radius
            style: dict[str, Any] = {"ha": side, "va": "center", "rotation": turn, "rotation_mode": "anchor"}
            ax.text(reach * x, reach * y, str(node), **style, **LITERAL)
        gap = min(0.1, 1.6 / max(len(place), 1))  # a quarter of the way to the next node, at most
        for a, b, at_a, at_b in self.edges:
            # In a crowd, bow inwards, or a short edge would run through the nodes between its ends.
            middle, across = (place[a] + place[b]) / 2, (place[b] - place[a])[::-1] * [1, -1]
            bow = -crowded * (middle @ across) / np.hypot(*across) * min(0.3, 0.2 / np.hypot(*across))
            inward = [middle + bow * across - place[end] for end in (a, b)]
            start, tip = (place[end] + gap * v / np.hypot(*v) for end, v in zip((a, b), inward, strict=True))
            strength = np.nan_to_num(self.strengths.get((a, b), 0))
            colour = BLUE if strength > 0 else ORANGE if strength < 0 else "k"
            heads = "<|" * (at_a == "arrow") + "-" + "|>" * (at_b == "arrow")
            style = {"arrowstyle": heads, "connectionstyle": f"arc3,rad={bow}", "shrinkA": 0, "shrinkB": 0}
            style |= {"mutation_scale": 14, "color": colour, "linewidth": 0.8 + 2 * abs(strength)}
            ax.annotate("", tip, start, arrowprops=style)
            for end, mark in ((start, at_a), (tip, at_b)):
                if mark == "circle":
                    ax.plot(*end, "o", markerfacecolor="white", color=colour, zorder=4)
        ax.set(xlim=(-1.3, 1.3) if crowded else (-1.6, 1.6), ylim=(-1.3, 1.3), aspect="equal")
        ax.set_axis_off()
        return ax
