"""Linear Gaussian data from a random or a fitted DAG, with the truth to score a search against."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import narwhals as nw
import networkx as nx
import numpy as np

from leaves_py.analysis.causal.graph import Edge, Graph, Mark
from leaves_py.analysis.causal.scores import correlations, parents
from leaves_py.analysis.checks import check_between, check_count, read_dataset
from leaves_py.forest.arrays import Array
from leaves_py.runtime.lazy import cached_property


@dataclass(frozen=True, eq=False)
class Simulation:
    data: Any  # an array or a frame, (n_rows, n_variables)
    weights: Array  # [a, b] is the effect of a on b; the hidden variables come last

    @cached_property
    def nodes(self) -> tuple[Hashable, ...]:
        """The names of the visible variables."""
        frame = nw.from_native(self.data, eager_only=True, pass_through=True)
        return tuple(frame.columns if isinstance(frame, nw.DataFrame) else range(frame.shape[1]))

    @cached_property
    def dag(self) -> nx.DiGraph:
        """All the variables, hidden ones included, by position."""
        return nx.from_numpy_array(self.weights, create_using=nx.DiGraph)

    def oracle(self, a: Any, b: Any, given: Iterable[Any]) -> float:
        """A perfect test: 1 if the columns are d-separated, else 0."""
        first, second, *rest = map(self.nodes.index, (a, b, *given))
        return float(nx.is_d_separator(self.dag, first, second, set(rest)))

    @cached_property
    def truth(self) -> Graph:
        """The maximal ancestral graph of the visible variables: the DAG itself if none is hidden."""
        visible = range(len(self.nodes))
        causes = [nx.ancestors(self.dag, node).intersection(visible) for node in visible]

        def mark(at: int, other: int) -> Mark:
            return "tail" if at in causes[other] else "arrow"

        edges = [
            Edge(self.nodes[a], self.nodes[b], mark(a, b), mark(b, a))
            for a, b in combinations(visible, 2)
            if not nx.is_d_separator(self.dag, a, b, (causes[a] | causes[b]) - {a, b})
        ]
        return Graph(self.nodes, edges)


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


def simulate_like(
    graph: Graph,
    data: Any,
    n_rows: int | None = None,
    *,
    random_state: int | np.random.Generator | None = None,
) -> Simulation:
    """New rows from the graph, with coefficients, noise and means fitted to the data, and in its form.

    A circle is settled so as to add no collider where that is possible. Each `<->` gets a hidden cause.
    """
    dataset = read_dataset(data)
    n_rows = len(dataset.values) if n_rows is None else n_rows
    check_count("n_rows", n_rows, 1)
    columns, correlation = correlations(graph, dataset)
    names, n = [dataset.names[j] for j in columns], len(columns)
    spouses = sorted(
        sorted(map(names.index, edge[:2]))
        for edge in graph.edges
        if edge[2:] == ("arrow", "arrow") and edge.a in names and edge.b in names
    )
    weights = np.zeros((n + len(spouses),) * 2)  # between standardised variables
    for node, given in parents(graph, names):
        weights[given, node] = np.linalg.solve(correlation[np.ix_(given, given)], correlation[given, node])
    residual = (np.eye(n) - weights[:n, :n]).T @ correlation @ (np.eye(n) - weights[:n, :n])
    spread = np.sqrt(residual.diagonal())
    for hidden, (a, b) in enumerate(spouses, n):
        shared = residual[a, b] / (spread[a] * spread[b])
        weights[hidden, [a, b]] = np.sqrt(abs(shared)) * spread[[a, b]] * [1, np.sign(shared)]
    # Where the hidden causes would explain more than all of a column's noise, leave it a little of its own.
    own = np.sqrt(np.maximum(spread**2 - (weights[n:, :n] ** 2).sum(axis=0), 0.05 * spread**2))
    noise = np.random.default_rng(random_state).standard_normal((n_rows, len(weights)))
    drawn = noise * np.r_[own, np.ones(len(spouses))] @ np.linalg.inv(np.eye(len(weights)) - weights)

    # Back to the data's columns and units. A column outside the graph, or a constant one, keeps its mean.
    width, scale = len(dataset.names), np.r_[dataset.values.std(axis=0)[columns], np.ones(len(spouses))]
    values = np.tile(dataset.values.mean(axis=0, dtype=np.float64), (n_rows, 1))
    values[:, columns] += (drawn * scale)[:, :n]
    places, effects = [*columns, *range(width, width + len(spouses))], np.zeros((width + len(spouses),) * 2)
    effects[np.ix_(places, places)] = weights * scale / scale[:, None]
    if isinstance(frame := nw.from_native(data, eager_only=True, pass_through=True), nw.DataFrame):
        new = dict(zip(frame.columns, values.T, strict=True))
        return Simulation(nw.from_dict(new, backend=frame.implementation).to_native(), effects)
    return Simulation(values, effects)
