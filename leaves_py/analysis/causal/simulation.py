"""Linear Gaussian data from a random DAG, with the truth to score a search against."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np

from leaves_py.analysis.causal.graph import Edge, Graph, Mark
from leaves_py.analysis.checks import check_between, check_count
from leaves_py.forest.arrays import Array


@dataclass(frozen=True, eq=False)
class Simulation:
    data: Array  # (n_rows, n_variables)
    weights: Array  # [a, b] is the effect of a on b; the hidden variables come last

    @cached_property
    def dag(self) -> nx.DiGraph:
        """All the variables, hidden ones included."""
        return nx.from_numpy_array(self.weights, create_using=nx.DiGraph)

    def oracle(self, a: Any, b: Any, given: Iterable[Any]) -> float:
        """A perfect test: 1 if the columns are d-separated, else 0."""
        return float(nx.is_d_separator(self.dag, a, b, set(given)))

    @cached_property
    def truth(self) -> Graph:
        """The maximal ancestral graph of the visible variables: the DAG itself if none is hidden."""
        visible = range(self.data.shape[1])
        causes = [nx.ancestors(self.dag, node).intersection(visible) for node in visible]

        def mark(at: int, other: int) -> Mark:
            return "tail" if at in causes[other] else "arrow"

        pairs = combinations(visible, 2)
        joined = [(a, b) for a, b in pairs if not self.oracle(a, b, (causes[a] | causes[b]) - {a, b})]
        return Graph(tuple(visible), [Edge(a, b, mark(a, b), mark(b, a)) for a, b in joined])


def simulate(
    n_variables: int = 10,
    n_rows: int = 1000,
    *,
    degree: float = 2.0,
    n_hidden: int = 0,
    random_state: int | np.random.Generator | None = None,
) -> Simulation:
    """Each variable is unit noise plus its parents, with coefficients of either sign from 0.2 to 0.8.

    `degree` is the mean number of neighbours. The DAG has `n_hidden` more variables than the data, and
    those with two or more children are hidden first, because only they confound.
    """
    check_count("n_variables", n_variables, 2)
    check_count("n_rows", n_rows, 1)
    check_count("n_hidden", n_hidden, 0)
    check_between("degree", degree, 0, np.inf)
    rng, n = np.random.default_rng(random_state), n_variables + n_hidden
    arrows = np.triu(rng.random((n, n)) < degree / (n - 1), 1)
    weights = arrows * rng.uniform(0.2, 0.8, (n, n)) * rng.choice([-1, 1], (n, n))
    data = rng.standard_normal((n_rows, n)) @ np.linalg.inv(np.eye(n) - weights)
    order = np.argsort((arrows.sum(axis=1) >= 2) + rng.random(n))
    rng.shuffle(order[:n_variables])
    return Simulation(data[:, order[:n_variables]], weights[np.ix_(order, order)])
