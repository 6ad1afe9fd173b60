"""Scores that compare graphs: against data, and against a known truth."""

from collections.abc import Hashable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from leaves_py.analysis.causal.graph import Graph
from leaves_py.analysis.causal.skeleton import check_not_collinear
from leaves_py.analysis.checks import read_table
from leaves_py.errors import InputError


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
    table = read_table(data)
    position = {name: j for j, name in enumerate(table.names)}
    if absent := [node for node in graph.nodes if node not in position]:
        raise InputError(f"the data has no column {absent[0]!r}")
    check_not_collinear(table)
    correlation = np.atleast_2d(np.corrcoef(table.values.T))

    def log_determinant(nodes: list[Hashable]) -> float:
        columns = [position[node] for node in nodes]
        return float(np.linalg.slogdet(correlation[np.ix_(columns, columns)])[1])

    return (
        sum(log_determinant(given) - log_determinant([node, *given]) for node, given in _parents(graph)) / 2
    )


def _parents(graph: Graph) -> Iterator[tuple[Hashable, list[Hashable]]]:
    """Take away one childless node after another; its remaining neighbours are its parents."""
    marks = graph.marks()
    for a, b, at_a, at_b in graph.edges:
        if {at_a, at_b} != {"tail", "arrow"} and not (graph.method == "pc" and at_a == "circle"):
            raise InputError(f"the likelihood needs a DAG, but {a!r} - {b!r} has no one direction")
    rest = nx.Graph(list(marks))

    def new_colliders(node: Hashable) -> int:
        pairs = combinations(rest[node], 2)
        return sum(b not in rest[a] and "circle" in (marks[a, node], marks[b, node]) for a, b in pairs)

    while rest:
        childless = [node for node in rest if all(marks[other, node] != "tail" for other in rest[node])]
        if not childless:
            raise InputError("the likelihood needs a DAG, but the graph has a cycle")
        node = min(childless, key=new_colliders)
        yield node, list(rest[node])
        rest.remove_node(node)
