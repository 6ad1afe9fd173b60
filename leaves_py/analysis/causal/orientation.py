"""The orientation rules, for every method. They are numbered as in Zhang (2008).

R5 to R7 concern selection bias, which is assumed absent. Without hidden variables an arrow puts a tail at
the edge's other end, and R1 to R3 are then Meek's rules.
"""

from itertools import combinations

import networkx as nx

from leaves_py.analysis.causal.graph import Mark
from leaves_py.analysis.causal.knowledge import Knowledge
from leaves_py.analysis.causal.skeleton import Skeleton

COLLIDER_RATIO = 2  # of the best p-value without the middle node to the best with it


class Orientation:
    """``marks[a, b]`` is the mark at b on the edge from a. Only a circle is ever changed."""

    def __init__(
        self, skeleton: Skeleton, knowledge: Knowledge, *, hidden: bool, margin: float | None
    ) -> None:
        self.near, self.separators, self.hidden = skeleton.graph, skeleton.separators, hidden
        self.marks: dict[tuple[int, int], Mark] = dict.fromkeys(self.near.to_directed().edges, "circle")
        self.causes = nx.empty_graph(self.near, nx.DiGraph)
        self.precedes = knowledge.earlier.copy()  # the tiers and the causes
        self.forbidden = knowledge.forbidden
        for a, b in self.marks:
            if knowledge.earlier.has_edge(a, b) or (b, a) in self.forbidden:
                self._point(a, b)
        self._colliders(skeleton, margin)
        rules = [self._r1, self._r2, self._r3, self._keep_order] + [self._r4, self._r8_to_r10] * hidden
        before = None
        while before != self.marks:
            before = dict(self.marks)
            for rule in rules:
                for a, b in before:
                    if self.marks[a, b] == "circle":
                        rule(a, b)

    def _colliders(self, skeleton: Skeleton, margin: float | None) -> None:
        """One test that passes by luck must not make a collider, for its errors spread through the rules.

        So each pair gets its most convincing separator, which must beat all that hold the middle node.
        The clearest collider comes first, and wins where tests contradict each other.
        """
        triples, found = list(skeleton.unshielded()), []
        rivals = {pair: skeleton.rivals(*pair) for pair in dict.fromkeys((x, z) for x, _, z in triples)}
        for x, y, z in triples:
            given, p = max(rivals[x, z].items(), key=lambda rival: rival[1])
            skeleton.separate(x, z, given)
            if y not in given:
                spoiled = skeleton.p_value(x, z, given | {y})
                best_with = max([spoiled, *(other for nodes, other in rivals[x, z].items() if y in nodes)])
                if p >= COLLIDER_RATIO * best_with and p - spoiled > (margin or 0):
                    found.append((p - spoiled, x, y, z))
        for _, x, y, z in sorted(found, reverse=True):
            if self._may_point(x, y) and self._may_point(z, y):
                self._point(x, y)
                self._point(z, y)

    def _may_cause(self, a: int, b: int) -> bool:
        return (a, b) not in self.forbidden and not nx.has_path(self.precedes, b, a)

    def _may_point(self, a: int, b: int) -> bool:
        return not nx.has_path(self.causes, b, a) if self.hidden else self._may_cause(a, b)

    def _point(self, a: int, b: int, *, tail: bool = False) -> None:
        """Put an arrow at b, and perhaps a tail at a, as far as they agree with what is known."""
        if self._may_point(a, b):
            self.marks[a, b] = "arrow"
            if (tail or not self.hidden) and self.marks[b, a] == "circle" and self._may_cause(a, b):
                self.marks[b, a] = "tail"
                self.causes.add_edge(a, b)
                self.precedes.add_edge(a, b)

    def _into(self, b: int) -> list[int]:
        return [a for a in self.near[b] if self.marks[a, b] == "arrow"]

    def _passes(self, a: int, b: int, c: int) -> bool:
        """Whether a - b - c is unshielded and no collider. An unclear one stays undecided."""
        return b in self.separators.get((a, c), ())

    # Each rule is given an edge with a circle at its second node.

    def _r1(self, c: int, b: int) -> None:
        """a *-> b o-* c, passing b, gives b -> c."""
        if any(self._passes(a, b, c) for a in self._into(b)):
            self._point(b, c, tail=True)

    def _r2(self, a: int, c: int) -> None:
        """a -> b *-> c or a *-> b -> c gives a *-> c."""
        for b in self._into(c):
            if self.marks.get((a, b)) == "arrow" and "tail" in (self.marks[b, a], self.marks[c, b]):
                self._point(a, c)

    def _r3(self, d: int, b: int) -> None:
        """a *-> b <-* c and a *-o d o-* c, passing d, give d *-> b."""
        sides = [a for a in self._into(b) if self.marks.get((a, d)) == "circle"]
        if any(self._passes(a, d, c) for a, c in combinations(sides, 2)):
            self._point(d, b)

    def _keep_order(self, a: int, b: int) -> None:
        """a *-> b if b could cause a only against the tiers or in a cycle. It includes Meek's fourth rule."""
        onward = [] if self.hidden else [c for c in self.near[a] if self._passes(b, a, c)]
        if any(nx.has_path(self.precedes, node, b) for node in (a, *onward)):
            self._point(a, b)

    def _r4(self, c: int, b: int) -> None:
        """On a path start *-> ... <-> a <-* b whose inner nodes are colliders and parents of c, where start
        is not adjacent to c, b is a collider unless it separates start and c."""
        steps = [(a, a) for a in self.causes.pred[c] if self.marks.get((b, a)) == "arrow"]
        seen = {b, c, *(a for a, _ in steps)}
        for a, collider in steps:
            for node in self._into(collider):
                if node in seen:
                    continue
                if (node, c) in self.separators:
                    if b in self.separators[node, c]:
                        self._point(b, c, tail=True)
                    else:
                        for pair in ((a, b), (c, b), (b, c)):
                            self._point(*pair)
                    return
                if self.causes.has_edge(node, c) and self.marks[collider, node] == "arrow":
                    seen.add(node)
                    steps.append((a, node))

    def _r8_to_r10(self, c: int, a: int) -> None:
        """a o-> c becomes a -> c if a causes a parent of c, or if one of two edges must point away from a
        and either would start a chain of causes that ends in c."""
        if self.marks[a, c] == "arrow":
            goals = {c, *self.causes.pred[c]}
            leads = [b for b in self.near[a] if goals & self._chain(a, b)]
            if goals & {*self.causes[a]} or any(self._passes(b, a, d) for b, d in combinations(leads, 2)):
                self._point(a, c, tail=True)

    def _chain(self, start: int, first: int) -> set[int]:
        """What `start` would have to cause if it caused `first`."""
        steps = [] if self.marks[first, start] == "arrow" else [(start, first)]
        seen = set(steps)
        for a, b in steps:
            for c in self.near[b]:
                if (b, c) not in seen and self._passes(a, b, c) and self.marks[c, b] != "arrow":
                    seen.add((b, c))
                    steps.append((b, c))
        return {node for _, node in steps}
