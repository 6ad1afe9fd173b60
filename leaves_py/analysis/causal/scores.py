"""Scores that compare graphs: against data, and against a known truth."""

from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from leaves_py.analysis.causal.graph import Graph
from leaves_py.analysis.causal.independence import checked_correlation, in_own_order
from leaves_py.analysis.checks import Dataset, read_dataset
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array


class F1(NamedTuple):
    skeleton: float
    oriented: float


def f1(found: Graph, truth: Graph) -> F1:
    """For `oriented`, an edge with a wrong mark is a false positive, and one that PC left open is half."""
    if set(found.nodes) != set(truth.nodes):
        raise InputError(f"only one of the graphs has the node {({*found.nodes} ^ {*truth.nodes}).pop()!r}")
    true_marks = truth.marks()
    shared = [edge for edge in found.edges if edge[:2] in true_marks]
    wrong = 0.0
    for a, b, at_a, at_b in shared:
        if at_a not in ("circle", true_marks[b, a]) or at_b not in ("circle", true_marks[a, b]):
            wrong += 1
        elif found.method == "pc" and at_a == "circle" != true_marks[b, a]:
            wrong += 0.5
    misses = len(found.edges) + len(truth.edges) - 2 * len(shared)

    def score(hits: float, errors: float) -> float:
        return 2 * hits / (2 * hits + errors) if errors else 1.0

    return F1(score(len(shared), misses), score(len(shared) - wrong, misses + wrong))


def likelihood(graph: Graph, data: Any) -> float:
    """The summed mutual information of each node with its parents, in nats, for linear Gaussian data.

    This is the DAG's log-likelihood per row above that of the empty graph. Edges that PC left open are
    oriented without new colliders where that is possible, and all such choices score the same.
    """
    for a, b, at_a, at_b in graph.edges:
        if {at_a, at_b} != {"tail", "arrow"} and not (graph.method == "pc" and at_a == "circle"):
            raise InputError(f"the likelihood needs a DAG, but {a!r} - {b!r} has no one direction")
    dataset = read_dataset(data)
    columns, correlation = correlations(graph, dataset)

    def log_determinant(nodes: list[int]) -> float:
        return float(np.linalg.slogdet(correlation[np.ix_(nodes, nodes)])[1])

    families = parents(graph, [dataset.names[j] for j in columns])
    return sum(log_determinant(given) - log_determinant([node, *given]) for node, given in families) / 2


def correlations(graph: Graph, dataset: Dataset) -> tuple[list[int], Array]:
    """The graph's columns that vary, in their own order, and their correlations."""
    if absent := [node for node in graph.nodes if node not in dataset.names]:
        raise InputError(f"the data has no column {absent[0]!r}")
    columns = [j for j in in_own_order(dataset) if dataset.names[j] in graph.nodes]
    return columns, checked_correlation(*dataset.part(columns))


def parents(graph: Graph, names: list[Hashable]) -> Iterator[tuple[int, list[int]]]:
    """Each node and its parents in one DAG that fits the marks, by position in `names`.

    Childless nodes are taken away in turn; the neighbours that remain are their parents. `<->` is left out.
    """
    position = {name: j for j, name in enumerate(names)}
    marks = {
        (position[a], position[b]): m for (a, b), m in graph.marks().items() if {a, b} <= position.keys()
    }
    rest = nx.empty_graph(len(names))
    rest.add_edges_from(sorted((a, b) for a, b in marks if not marks[a, b] == marks[b, a] == "arrow"))

    def new_colliders(node: int) -> int:
        pairs = combinations(rest[node], 2)
        return sum(b not in rest[a] and "circle" in (marks[a, node], marks[b, node]) for a, b in pairs)

    while rest:
        childless = [node for node in rest if all(marks[node, other] != "arrow" for other in rest[node])]
        if not childless:
            raise InputError("the graph must be a DAG, but it has a cycle")
        node = min(childless, key=new_colliders)
        yield node, list(rest[node])
        rest.remove_node(node)
