"""`discover`: from a table to a graph."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from leaves_py.analysis.causal import independence
from leaves_py.analysis.causal.graph import Edge, Graph
from leaves_py.analysis.causal.hidden import search_fci, search_fci_plus
from leaves_py.analysis.causal.knowledge import read_knowledge
from leaves_py.analysis.causal.orientation import Orientation
from leaves_py.analysis.causal.skeleton import Skeleton
from leaves_py.analysis.checks import Dataset, check_between, check_choice, check_count, varies
from leaves_py.errors import InputError

SECOND_SEARCHES = {"pc": None, "pc-fci": None, "fci": search_fci, "fci+": search_fci_plus}


def discover(
    data: Any,
    method: str = "pc",
    alpha: float = 0.05,
    test: independence.Test | str | None = None,
    orientation_margin: float | None = None,
    *,
    max_given: int | None = None,
    tiers: Iterable[Iterable[Hashable]] | None = None,
    forbidden: Iterable[tuple[Hashable, Hashable]] | None = None,
) -> Graph:
    """Find which columns of a frame or array drive which. An array's columns are named 0, 1, 2, ...

    Args:
        method: "pc" assumes that no common cause is missing from the data; "fci" and "fci+" do not.
            "pc-fci" orients PC's edges by FCI's rules.
        alpha: two columns count as independent when the p-value is above this.
        test: ``test(a, b, given) -> p`` on column names, a causal-learn test, or the name of one.
            The default is partial correlation.
        orientation_margin: x - y - z is a collider only if adding y to the set that separates x and z
            lowers the p-value by more than this.
        max_given: the most columns to condition on while looking for a separating set.
        tiers: lists of columns, the earliest first. No column causes one of an earlier tier.
        forbidden: (cause, effect) pairs that the graph must not have.
    """
    check_choice("method", method, SECOND_SEARCHES)
    check_between("alpha", alpha, 0, 1)
    if orientation_margin not in (None, 0):
        check_between("orientation_margin", orientation_margin, 0, 1)
    test = "fisherz" if test is None else test
    dataset = independence.read_for(test, data)
    if len(dataset.names) < 2 or len(dataset.values) < 2:
        raise InputError("a causal graph needs at least 2 columns and 2 rows")
    max_given = len(dataset.names) if max_given is None else max_given
    check_count("max_given", max_given, 0)
    columns = independence.in_own_order(dataset)
    knowledge = read_knowledge(tiers, forbidden, dataset.names, columns)
    if len(columns) < 2:
        return Graph(dataset.names, [], method)

    names, tested = [dataset.names[j] for j in columns], independence.by_position(test, dataset, columns)
    skeleton = Skeleton(names, tested, float(alpha), int(max_given), knowledge.earlier)
    if second_search := SECOND_SEARCHES[method]:
        second_search(skeleton)
    if method == "pc":  # without hidden causes, an edge that can point neither way is no edge
        ruled_out = knowledge.forbidden | {(b, a) for a, b in knowledge.earlier.edges}
        skeleton.graph.remove_edges_from((a, b) for a, b in ruled_out if (b, a) in ruled_out)
    marks = Orientation(skeleton, knowledge, hidden=method != "pc", margin=orientation_margin).marks

    edges, strengths = [], {}
    for a, b in sorted(marks, key=lambda pair: sorted(columns[node] for node in pair)):
        # Write each edge once, so that a lone arrow points right.
        if (marks[a, b] == "arrow", columns[b]) > (marks[b, a] == "arrow", columns[a]):
            edges.append(Edge(names[a], names[b], marks[b, a], marks[a, b]))
            effects = [b] if marks[a, b] == "arrow" != marks[b, a] else [a, b]
            parents = {c for end in effects for c in skeleton.graph[end] if marks[end, c] != "arrow"}
            involved = [columns[node] for node in (*sorted((a, b)), *sorted(parents - {a, b}))]
            strengths[names[a], names[b]] = strengths[names[b], names[a]] = _strength(dataset, involved)
    return Graph(dataset.names, edges, method, strengths)


def _strength(dataset: Dataset, columns: list[int]) -> float:
    """The partial correlation of the first two columns given the rest. Three or more labels have no sign."""
    values, _ = dataset.part(columns)
    values = values[~np.isnan(values).any(axis=1)]
    unordered = any(len(dataset.labels.get(j, ())) > 2 for j in columns)
    if unordered or len(values) < 2 or not varies(values).all():
        return np.nan
    return independence.partial_correlation(np.asarray(np.corrcoef(values.T)))
