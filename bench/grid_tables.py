"""The grid's results as Markdown."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from itertools import product, starmap
from statistics import geometric_mean

from bench import zoo
from bench.earlier import RELEASE
from bench.peers import PEERS
from bench.report import duration, number, ratio, rows_label, table
from bench.results import SET_NAMES, Result
from bench.trainers import TRAINERS
from leaves_py.runtime import cpu

BEST = cpu.SUPPORTED[0]
LARGE_CALL = 1_000

Ratio = Callable[[Result, int], float]


def _columns(results: Sequence[Result]) -> dict[str, Ratio]:
    """Our lead over the fastest peer with each instruction set, then our gain on the earlier release."""
    leads = {SET_NAMES[name]: lambda r, size, name=name: r.lead(name, size) for name in cpu.SUPPORTED}
    return leads | {
        f"{SET_NAMES[name]} against {RELEASE}": lambda r, size, name=name: r.gain(name, size)
        for name in results[0].earlier
    }


def summary(results: Sequence[Result]) -> str:
    """A line for each group of models and each size of call, but one for all the large sizes."""
    columns, lines, every = _columns(results), [], results[0].sizes
    spans = [[size] for size in every if size < LARGE_CALL] + [[size for size in every if size >= LARGE_CALL]]
    for title, entries in zoo.GROUPS.items():
        group = [result for result in results if result.entry in entries]
        for place, sizes in enumerate(filter(None, reversed(spans)) if group else ()):
            means = [geometric_mean(starmap(of, product(group, sizes))) for of in columns.values()]
            label = " and ".join(f"{size:,}" for size in sizes)
            lines.append(["" if place else title, label, *map(ratio, means)])
    return table(["Models", "Rows a call", *columns], lines)


def weakest(results: Sequence[Result]) -> str:
    columns, lines = _columns(results), []
    for size in results[0].sizes:
        lows = (min((of(result, size), result.entry.name) for result in results) for of in columns.values())
        lines.append([f"{size:,}", *(f"{ratio(low)} (`{name}`)" for low, name in lows)])
    return table(["Rows a call", *columns], lines)


def leads(results: Sequence[Result]) -> str:
    def cell(result: Result, name: str, size: int) -> str:
        gain = f" ({ratio(result.gain(name, size))})" if name in result.earlier else ""
        return ratio(result.lead(name, size)) + gain

    lines = [
        [f"`{result.entry.name}`" if name == BEST else "", SET_NAMES[name]]
        + [cell(result, name, size) for size in result.sizes]
        for result in results
        for name in cpu.SUPPORTED
    ]
    return table(["Model", "Instructions", *map(rows_label, results[0].sizes)], lines)


def times(results: Sequence[Result]) -> str:
    """A folded table for each call size, with the fastest peer in bold."""
    sets = [SET_NAMES[name] for name in cpu.SUPPORTED]
    rivals = ["Trainer", *(peer.name for peer in PEERS if peer.name not in TRAINERS)]
    parts = []
    for size in results[0].sizes:
        lines = []
        for result in results:
            cells = {name: number(curve[size] * 1e9) for name, curve in result.peers.items()}
            fastest = result.fastest_peer(size)
            cells[fastest] = f"**{cells[fastest]}**"
            cells["Trainer"] = cells[result.entry.trainer]
            ours = [number(curve[size] * 1e9) for curve in result.ours.values()]
            lines.append([f"`{result.entry.name}`", *ours, *map(cells.get, rivals)])
        text = table(["Model", *sets, *rivals], lines)
        parts.append(f"<details><summary>{rows_label(size)} a call</summary>\n\n{text}\n\n</details>")
    return "\n\n".join(parts)


def latency(results: Sequence[Result]) -> str:
    lines = []
    for result in results:
        if result.percentiles:
            peer = result.fastest_peer(1)
            pairs = [" / ".join(map(duration, result.percentiles[name])) for name in (*cpu.SUPPORTED, peer)]
            lines.append([f"`{result.entry.name}`", *pairs, peer])
    return table(["Model", *(SET_NAMES[name] for name in cpu.SUPPORTED), "Fastest peer", "Which"], lines)


def models(results: Sequence[Result]) -> str:
    lines = []
    for result in results:
        entry, (n_features, n_trees, n_leaves) = result.entry, result.shape
        settings = ", ".join(f"{key}={value}" for key, value in entry.params.items()) or "defaults"
        counts = (f"{count:,}" for count in (n_features, n_trees, round(n_leaves / n_trees)))
        lines.append([f"`{entry.name}`", entry.source, *counts, settings])
    return table(["Model", "Table", "Features", "Trees", "Leaves a tree", "Settings"], lines)


def peers(results: Sequence[Result]) -> str:
    lines = []
    for peer in PEERS:
        ran = any(peer.name in result.peers for result in results)
        absences: dict[str, list[str]] = {}
        for result in results:
            if peer.name in result.excuses:
                absences.setdefault(result.excuses[peer.name], []).append(f"`{result.entry.name}`")
        notes = "; ".join(f"{excuse}: {', '.join(names)}" for excuse, names in absences.items())
        wins = sum(result.fastest_peer(size) == peer.name for result in results for size in result.sizes)
        lines.append([peer.name, version(peer.distribution) if ran else None, wins, notes])
    return table(["Peer", "Version", "Cells where it is the fastest peer", "Left out because it"], lines)
