"""Which variables are adjacent, and what separates the others. Built on causal-learn."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from itertools import chain, combinations
from typing import TypeAlias

import networkx as nx
import numpy as np
from causallearn.graph.GraphNode import GraphNode
from causallearn.utils.cit import CIT, CIT_Base
from causallearn.utils.FAS import fas

from leaves_py.analysis.checks import Table, check_choice, name_columns
from leaves_py.errors import InputError

Test: TypeAlias = Callable[[Hashable, Hashable, tuple[Hashable, ...]], float]
NAMED_TESTS = ("fisherz", "chisq", "gsq", "kci")


class Skeleton(CIT_Base):  # type: ignore[misc]
    """Runs the PC-stable adjacency search, standing in as its test in order to see each separating set."""

    method = "recorded"

    def __init__(self, table: Table, test: Test | str, alpha: float, max_given: int) -> None:
        self.names, self.alpha, self.max_given = table.names, alpha, max_given
        self._test = _by_position(table, test)
        self._p_values: dict[tuple[int, ...], float] = {}
        nodes = [GraphNode(str(j)) for j in range(len(self.names))]
        found = fas(table.values, nodes, self, alpha, depth=max_given, show_progress=False)[0]
        self.graph = nx.from_numpy_array(found.graph != 0)
        # causal-learn merges all the sets that separate a pair, and the union may not. Keep the most
        # convincing one, which does not depend on the order of the columns either.
        self.separators: dict[tuple[int, int], frozenset[int]] = {}
        for (x, y, *given), p in sorted(self._p_values.items(), key=lambda item: item[1]):
            if p > alpha:
                self.separate(x, y, given)

    def __call__(self, x: int, y: int, given: Iterable[int]) -> float:
        key = (*sorted((int(x), int(y))), *sorted(map(int, given)))
        if key not in self._p_values:
            p = self._test(key[0], key[1], key[2:])
            if not isinstance(p, int | float | np.number) or not 0 <= float(p) <= 1:
                a, b, *rest = (self.names[j] for j in key)
                raise InputError(f"the test gave {p!r} for {a!r} and {b!r} given {rest}, which is no p-value")
            self._p_values[key] = float(p)
        return self._p_values[key]

    def independent(self, x: int, y: int, given: Iterable[int]) -> bool:
        return self(x, y, given) > self.alpha

    def separate(self, x: int, y: int, given: Iterable[int]) -> None:
        self.graph.remove_edges_from([(x, y)])
        self.separators[x, y] = self.separators[y, x] = frozenset(given)

    def unshielded(self) -> Iterator[tuple[int, int, int]]:
        """Each x - y - z whose ends are not adjacent, once."""
        for y in self.graph:
            yield from ((x, y, z) for x, z in combinations(self.graph[y], 2) if (x, z) in self.separators)

    def subsets(self, nodes: Collection[int]) -> Iterator[tuple[int, ...]]:
        """Those of at most `max_given` nodes, the smallest first."""
        sizes = range(min(len(nodes), self.max_given) + 1)
        return chain.from_iterable(combinations(sorted(nodes), size) for size in sizes)


def _by_position(table: Table, test: Test | str) -> Callable[[int, int, tuple[int, ...]], float]:
    names, values = table.names, table.values.astype(np.float64)
    if isinstance(test, CIT_Base):
        return lambda x, y, given: test(x, y, given)
    if callable(test):
        return lambda x, y, given: test(names[x], names[y], tuple(names[j] for j in given))
    check_choice("test, if it is not a function,", test, NAMED_TESTS)
    named: Callable[[int, int, tuple[int, ...]], float] = CIT(values, test)
    if test != "fisherz":
        return named
    check_not_collinear(table)

    def partial_correlation(x: int, y: int, given: tuple[int, ...]) -> float:
        if len(values) <= len(given) + 3:
            raise InputError(
                f"{len(values)} rows are too few to test a pair given {len(given)} other columns"
            )
        return named(x, y, given)

    return partial_correlation


def check_not_collinear(table: Table) -> None:
    correlation = np.atleast_2d(np.corrcoef(table.values.T))
    if len(table.values) > len(table.names):
        variances, directions = np.linalg.eigh(correlation)
        involved = (np.abs(directions[:, variances < 1e-12]) > 1e-5).any(axis=1)
    else:  # with so few rows, every column is a combination of the others
        involved = (np.abs(correlation) > 1 - 1e-12).sum(axis=1) > 1
    if involved.any():
        columns = name_columns(table.names, involved)
        raise InputError(f"{columns} are collinear: one follows exactly from the others, so drop it")
