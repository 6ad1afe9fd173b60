"""The grid's results as charts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.report import rows_label
from bench.results import SET_NAMES, Curve, Result
from leaves_py.runtime import cpu

SET_COLORS = dict(zip(cpu.SUPPORTED, ("#08519c", "#3f8fc5", "#9ecae1"), strict=False))
PANELS_ACROSS = 4


def _tidy(axes: Axes, grid: Any) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis=grid, color="#e6e6e6")
    axes.set_axisbelow(True)


def _line(axes: Axes, curve: Curve, label: str, **style: Any) -> None:
    axes.loglog(list(curve), [seconds * 1e9 for seconds in curve.values()], label=label, **style)


def _panels(results: Sequence[Result], title: str, draw: Callable[[Axes, Result], None]) -> Figure:
    """A panel for each model, of time a row against rows a call."""
    across, down = min(len(results), PANELS_ACROSS), math.ceil(len(results) / PANELS_ACROSS)
    figure = Figure((11, 2.5 * down + 1), layout="constrained")
    for place, result in enumerate(results, 1):
        axes = figure.add_subplot(down, across, place)
        draw(axes, result)
        _tidy(axes, "both")
        axes.set_title(result.entry.name, fontsize=10)
        axes.minorticks_off()
        axes.tick_params(labelsize=8)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.yaxis.set_major_formatter("{x:,.0f}")
        low, high = np.log10(axes.dataLim.intervaly)
        axes.set_ylim(10 ** np.floor(low), 10 ** (high + 0.15))
        if place + across > len(results):
            axes.set_xlabel("rows a call", fontsize=9)
    figure.suptitle(title)
    figure.supylabel("nanoseconds a row", fontsize=10)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def engines(results: Sequence[Result]) -> Figure:
    def draw(axes: Axes, result: Result) -> None:
        _line(axes, result.peers[result.entry.trainer], "trainer", color="#999999", linestyle="--")
        _line(axes, {size: result.peer_time(size) for size in result.sizes}, "fastest peer", color="#d55e00")
        for name in reversed(cpu.SUPPORTED):
            label = f"leaves_py, {SET_NAMES[name]}"
            _line(axes, result.ours[name], label, color=SET_COLORS[name], linewidth=2)

    return _panels(results, "Time a row on one thread (lower is better)", draw)


def leads(results: Sequence[Result]) -> Figure:
    """Bars of our lead on each model, for the smallest and the largest calls."""
    sizes = sorted({results[0].sizes[0], results[0].sizes[-1]})
    figure = Figure((10, 0.42 * len(results) + 1.5), layout="constrained")
    places, height = np.arange(len(results)), 0.8 / len(cpu.SUPPORTED)
    for axes, size in zip(figure.subplots(1, len(sizes), sharey=True, squeeze=False)[0], sizes, strict=True):
        for step, name in enumerate(cpu.SUPPORTED):
            values = [result.lead(name, size) for result in results]
            middles = places - 0.4 + (step + 0.5) * height
            bars = axes.barh(middles, values, height, color=SET_COLORS[name], label=SET_NAMES[name])
            axes.bar_label(bars, fmt="{:.1f}x", padding=2, fontsize=7)
        axes.axvline(1, color="#d55e00", linewidth=1, label="fastest peer")
        axes.set_title(f"{rows_label(size)} a call", fontsize=11)
        axes.margins(x=0.1, y=0.02)
        _tidy(axes, "x")
    axes.set_yticks(places, [result.entry.name for result in results])
    axes.invert_yaxis()
    figure.suptitle("Times faster than the fastest other engine, on one thread")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
