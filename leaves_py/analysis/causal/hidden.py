"""With hidden variables, a pair may be separated only by nodes that are adjacent to neither. Two searches
for those sets: FCI's (Spirtes, Glymour and Scheines) and that of FCI+ (Claassen, Mooij and Heskes, 2013).
"""

from collections.abc import Iterable
from heapq import merge
from itertools import combinations, product
from math import comb

import networkx as nx

from leaves_py.analysis.causal.skeleton import Skeleton
from leaves_py.errors import InputError

MAX_TESTS = 5_000_000  # of FCI's second search: about ten minutes of partial correlations


def search_fci(skeleton: Skeleton) -> None:
    """Try every subset of each end's Possible-D-SEP.

    A minimal separator holds only causes of the pair, and lies in their edge's biconnected component.
    """
    triples = skeleton.unshielded()
    arrows = {(end, y) for x, y, z in triples if y not in skeleton.separators[x, z] for end in (x, z)}
    causes = _possible_causes(skeleton.graph, _augment(skeleton))
    pools = {}
    for edges in nx.biconnected_component_edges(skeleton.graph):
        block = nx.Graph(edges)
        for x, y in edges:
            part = block.subgraph({x, y} | causes[x] | causes[y]).copy()
            pools[x, y] = [_possible_d_sep(part, arrows, end) - {x, y} for end in (x, y)]
    sizes = [len(pool) for pair in pools.values() for pool in pair]
    if sum(comb(n, k) for n in sizes for k in range(min(n, skeleton.max_given) + 1)) > MAX_TESTS:
        raise InputError(f"FCI would need over {MAX_TESTS:,} tests; use method='fci+' or lower max_given")
    for (x, y), pair in pools.items():
        for given in merge(*map(skeleton.subsets, pair), key=len):
            if skeleton.independent(x, y, given):
                skeleton.separate(x, y, given)
                break


def _possible_causes(graph: nx.Graph, arrows: set[tuple[int, int]]) -> dict[int, set[int]]:
    """For each node, those with a path to it that goes against no arrow."""
    may_cause = graph.to_directed()
    may_cause.remove_edges_from((b, a) for a, b in arrows)
    return {node: nx.ancestors(may_cause, node) for node in graph}


def _possible_d_sep(graph: nx.Graph, arrows: set[tuple[int, int]], start: int) -> set[int]:
    """The nodes reached by passing only colliders and corners of triangles."""
    steps = [(start, node) for node in graph[start]]
    seen = set(steps)
    for a, b in steps:
        for c in graph[b]:
            if c != a and (b, c) not in seen and (c in graph[a] or {(a, b), (c, b)} <= arrows):
                seen.add((b, c))
                steps.append((b, c))
    return {node for _, node in steps}


def search_fci_plus(skeleton: Skeleton) -> None:
    """Examine only edges that show the pattern of a false one, and build their sets from known separators."""
    removed = True
    while removed:  # a new separator can reveal, or help to remove, another edge
        removed = any(_try_hierarchies(skeleton, x, y) for x, y in _suspects(skeleton))


def _augment(skeleton: Skeleton) -> set[tuple[int, int]]:
    """(a, b) where b cannot cause a: b spoils a minimal separation in which a takes part."""
    arrows: set[tuple[int, int]] = set()
    for (x, y), given in skeleton.separators.items():
        if x < y:
            involved = given | {x, y}
            for node in nx.node_boundary(skeleton.graph, involved):
                new = {(a, node) for a in involved if a in skeleton.graph[node]} - arrows
                if new and not skeleton.independent(x, y, given | {node}):
                    arrows |= new
    return arrows


def _suspects(skeleton: Skeleton) -> list[tuple[int, int]]:
    """Each x <-> y within u <-> x <-> y <-> v, where u may cause y, v may cause x, and u and v are apart."""
    graph, arrows = skeleton.graph, _augment(skeleton)
    causes = _possible_causes(graph, arrows)
    spouses = {a: {b for b in graph[a] if {(a, b), (b, a)} <= arrows} for a in graph}
    return [
        (x, y)
        for x, y in graph.edges
        if y in spouses[x]
        and any(
            pair in skeleton.separators for pair in product(spouses[x] & causes[y], spouses[y] & causes[x])
        )
    ]


def _try_hierarchies(skeleton: Skeleton, x: int, y: int) -> bool:
    neighbours = {*skeleton.graph[x], *skeleton.graph[y]} - {x, y}
    for base in skeleton.subsets(neighbours):
        given = _hierarchy(skeleton, (x, y, *base)) - {x, y}
        if len(given) <= skeleton.max_given and skeleton.independent(x, y, given):
            while spare := [node for node in sorted(given) if skeleton.independent(x, y, given - {node})]:
                given.remove(spare[0])
            skeleton.separate(x, y, given)
            return True
    return False


def _hierarchy(skeleton: Skeleton, base: Iterable[int]) -> set[int]:
    """The nodes, with the separator of each pair of them, and so on until nothing is added."""
    nodes = set(base)
    while new := {n for pair in combinations(nodes, 2) for n in skeleton.separators.get(pair, ())} - nodes:
        nodes |= new
    return nodes
