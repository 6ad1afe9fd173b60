"""The grid's results as Markdown."""

from collections.abc import Sequence
from importlib.metadata import version
from statistics import geometric_mean

import leaves_py
from bench.peers import PEERS
from bench.report import against, duration, number, ratio, rows_label, table
from bench.results import CHOICE, SET_NAMES, Result
from leaves_py.runtime import cpu

BEST = cpu.SUPPORTED[0]
WEAKEST = "weakest"
MOST_REGRET = 1.2

# For the geometric mean on each instruction set, and for the weakest model with AVX-512.
_BATCH_TARGETS = {"avx512": 15, "avx2": 10, "portable": 5, WEAKEST: 5}
TARGETS: dict[int, dict[str, float]] = {
    1: {"avx512": 4, "avx2": 2.5, "portable": 1.5, WEAKEST: 1.5},
    16: {"avx512": 4, "avx2": 2, "portable": 1.5, WEAKEST: 1.5},
    128: {"avx512": 7, "avx2": 5, "portable": 3, WEAKEST: 2},
    1_000: {**_BATCH_TARGETS},
    20_000: {**_BATCH_TARGETS},
}


def summary(results: Sequence[Result], sizes: Sequence[int]) -> str:
    lines = []
    for size in sizes:
        targets = TARGETS.get(size, {})
        means = [
            against(geometric_mean(result.lead(name, size) for result in results), least=targets.get(name))
            for name in cpu.SUPPORTED
        ]
        lead, weakest = min((result.lead(BEST, size), result.entry.name) for result in results)
        floor = targets.get(WEAKEST) if BEST == "avx512" else None
        lines.append([f"{size:,}", *means, against(lead, least=floor), f"`{weakest}`"])
    sets = [SET_NAMES[name] for name in cpu.SUPPORTED]
    return table(["Rows a call", *sets, f"Lowest, {SET_NAMES[BEST]}", "Weakest model"], lines)


def leads(results: Sequence[Result], sizes: Sequence[int]) -> str:
    lines = [
        [f"`{result.entry.name}`" if name == BEST else "", SET_NAMES[name]]
        + [ratio(result.lead(name, size)) for size in sizes]
        for result in results
        for name in cpu.SUPPORTED
    ]
    return table(["Model", "Instructions", *map(rows_label, sizes)], lines)


def times(results: Sequence[Result], sizes: Sequence[int]) -> str:
    """A folded table for each call size, with the fastest peer in bold."""
    rivals = ["Trainer", *(peer.name for peer in PEERS if peer.name not in ("XGBoost", "LightGBM"))]
    kernels = list(results[0].kernels(BEST))
    header = ["Model", "leaves_py", *kernels, *rivals]
    parts = []
    for size in sizes:
        lines = []
        for result in results:
            cells = {name: number(curve[size] * 1e9) for name, curve in result.peers.items()}
            fastest = result.fastest_peer(size)
            cells[fastest] = f"**{cells[fastest]}**"
            cells["Trainer"] = cells[result.entry.trainer]
            ours = [number(result.ours[BEST, kernel][size] * 1e9) for kernel in (CHOICE, *kernels)]
            lines.append([f"`{result.entry.name}`", *ours, *map(cells.get, rivals)])
        title = f"{rows_label(size)} a call, {SET_NAMES[BEST]}"
        parts.append(f"<details><summary>{title}</summary>\n\n{table(header, lines)}\n\n</details>")
    return "\n\n".join(parts)


def latency(results: Sequence[Result]) -> str:
    lines = []
    for result in results:
        if result.percentiles:
            peer = result.fastest_peer(1)
            pairs = [" / ".join(map(duration, result.percentiles[name])) for name in (*cpu.SUPPORTED, peer)]
            lines.append([f"`{result.entry.name}`", *pairs, peer])
    return table(["Model", *(SET_NAMES[name] for name in cpu.SUPPORTED), "Fastest peer", "Which"], lines)


def dispatch(results: Sequence[Result]) -> str:
    lines = []
    for name in cpu.SUPPORTED:
        cells = [(result.regret(name, size), result, size) for result in results for size in result.sizes]
        within = sum(regret <= MOST_REGRET for regret, _, _ in cells)
        regret, result, size = max(cells, key=lambda cell: cell[0])
        where = f"`{result.entry.name}`, {rows_label(size)}; the {result.best_kernel(name, size)} is best"
        lines.append([SET_NAMES[name], f"{within} of {len(cells)}", against(regret, most=MOST_REGRET), where])
    return table(["Instructions", "Cells within 20% of the best kernel", "Worst", "Where"], lines)


def models(results: Sequence[Result]) -> str:
    lines = []
    for result in results:
        entry = result.entry
        model = leaves_py.load(entry.path)
        settings = ", ".join(f"{key}={value}" for key, value in entry.params.items()) or "defaults"
        leaves = round(model.n_leaves / model.n_trees)
        lines.append(
            [f"`{entry.name}`", entry.source, model.n_features, f"{model.n_trees:,}", leaves, settings]
        )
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
