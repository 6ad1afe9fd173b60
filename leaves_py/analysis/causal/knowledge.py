"""What the user knows beforehand about causes."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import networkx as nx

from leaves_py.errors import InputError, brief_list


class Knowledge(NamedTuple):
    """By the positions of the columns in a search."""

    earlier: nx.DiGraph  # a -> b where a is in an earlier tier, so that b cannot cause it even indirectly
    forbidden: set[tuple[int, int]]  # (cause, effect)


def read_knowledge(tiers: Any, forbidden: Any, names: tuple[Hashable, ...], columns: list[int]) -> Knowledge:
    position = {names[j]: place for place, j in enumerate(columns)}

    def positions(option: str, group: Any) -> list[int]:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise InputError(f"{option} must hold lists of column names, not {group!r}", option=option)
        group = list(group)
        if unknown := [name for name in group if name not in names]:
            raise InputError(f"{option} names {brief_list(unknown)}, but the columns are {brief_list(names)}")
        if option == "forbidden" and len(group) != 2:
            raise InputError(f"forbidden must hold (cause, effect) pairs, not {group!r}", option=option)
        return [position[name] for name in group if name in position]  # a constant column has none

    earlier = nx.empty_graph(len(columns), nx.DiGraph)
    seen: list[int] = []
    for tier in () if tiers is None else tiers:
        members = sorted(positions("tiers", tier))
        if twice := [names[columns[node]] for node in members if node in seen]:
            raise InputError(f"tiers names {brief_list(twice)} in more than one tier", option="tiers")
        earlier.add_edges_from((a, b) for a in seen for b in members)
        seen += members
    pairs = (positions("forbidden", pair) for pair in (() if forbidden is None else forbidden))
    return Knowledge(earlier, {(pair[0], pair[1]) for pair in pairs if len(pair) == 2})
