"""Which variables are adjacent, and what separates the others. Built on causal-learn."""

from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import chain, combinations

import networkx as nx
import numpy as np
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.cit import CIT_Base
from causallearn.utils.FAS import fas

from leaves_py.analysis.causal.independence import TestByPosition
from leaves_py.errors import InputError


class Skeleton(CIT_Base):  # type: ignore[misc]
    """Runs the PC-stable adjacency search, standing in as its test in order to see each separating set."""

    method = "recorded"

    def __init__(
        self, names: list[Hashable], test: TestByPosition, alpha: float, max_given: int, earlier: nx.DiGraph
    ) -> None:
        self.names, self._test, self.alpha, self.max_given = names, test, alpha, max_given
        self._p_values: dict[tuple[int, ...], float] = {}
        self._later = [set(earlier[node]) for node in range(len(names))]
        nodes = [GraphNode(str(j)) for j in range(len(names))]
        found = fas(np.empty((0, len(names))), nodes, self, alpha, depth=max_given, show_progress=False)[0]
        self.graph = nx.from_numpy_array(found.graph != 0)
        # causal-learn merges all the sets that separate a pair, and the union may not. Keep the most
        # convincing one.
        self.separators: dict[tuple[int, int], frozenset[int]] = {}
        for (x, y, *given), p in sorted(self._p_values.items(), key=lambda item: item[1]):
            if p > alpha:
                self.separate(x, y, given)

    def __call__(self, x: int, y: int, given: Collection[int]) -> float:
        """A minimal separator holds only causes of the pair, so one with a later column is not tried."""
        return self.p_value(x, y, given) if (self._later[x] & self._later[y]).isdisjoint(given) else 0

    def p_value(self, x: int, y: int, given: Iterable[int]) -> float:
        key = (*sorted((int(x), int(y))), *sorted(map(int, given)))
        if key not in self._p_values:
            p = self._test(key[0], key[1], key[2:])
            if not isinstance(p, int | float | np.number) or not 0 <= float(p) <= 1:
                a, b, *rest = (self.names[j] for j in key)
                raise InputError(f"the test gave {p!r} for {a!r} and {b!r} given {rest}, which is no p-value")
            self._p_values[key] = float(p)
        return self._p_values[key]

    def independent(self, x: int, y: int, given: Iterable[int]) -> bool:
        return self.p_value(x, y, given) > self.alpha

    def separate(self, x: int, y: int, given: Iterable[int]) -> None:
        self.graph.remove_edges_from([(x, y)])
        self.separators[x, y] = self.separators[y, x] = frozenset(given)

    def rivals(self, x: int, z: int) -> dict[frozenset[int], float]:
        """The p-values of a pair's separator, and of the sets of either's neighbours up to one larger."""
        own = self.separators[x, z]
        sets = (map(frozenset, self.subsets(self.graph[end], len(own) + 1)) for end in (x, z))
        return {given: self(x, z, given) for given in chain([own], *sets)}

    def unshielded(self) -> Iterator[tuple[int, int, int]]:
        """Each x - y - z whose ends are not adjacent, once."""
        for y in self.graph:
            yield from (
                (x, y, z) for x, z in combinations(sorted(self.graph[y]), 2) if (x, z) in self.separators
            )

    def subsets(self, nodes: Collection[int], most: int | None = None) -> Iterator[tuple[int, ...]]:
        """Those of at most `max_given` nodes, the smallest first."""
        sizes = range(min(most or len(nodes), self.max_given) + 1)
        return chain.from_iterable(combinations(sorted(nodes), size) for size in sizes)
