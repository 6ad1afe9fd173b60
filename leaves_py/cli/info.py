"""``leaves-py info``."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from leaves_py.cli.messages import printable
from leaves_py.errors import LeavesError
from leaves_py.model import Model

SHOWN_FEATURES = 40
SHOWN_LABELS = 6


def describe(model: Model, path: Path) -> dict[str, Any]:
    importance = {}
    for kind in ("gain", "split", "cover"):
        with suppress(LeavesError):  # not every file holds gains or cover
            importance[kind] = np.asarray(model.feature_importance(kind)).tolist()
    categories = model.categories
    features = [
        {
            "name": name if model.feature_names else None,
            "type": kind,
            "labels": _finite(categories.get(name)),
            "importance": {measure: _finite([values[number]])[0] for measure, values in importance.items()},
        }
        for number, (name, kind) in enumerate(
            zip(model.feature_names or range(model.n_features), model.feature_types, strict=True)
        )
    ]
    return {
        "trainer": model.trainer,
        "objective": model.objective,
        "n_features": model.n_features,
        "n_outputs": model.n_outputs,
        "n_iterations": model.n_iterations,
        "best_iterations": model.best_iterations,
        "default_iterations": model.default_iterations,
        "n_trees": model.n_trees,
        "n_leaves": model.n_leaves,
        "file_bytes": sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file()),
        "classes": _finite(model.classes),
        "features": features,
    }


def _finite(values: Any) -> Any:
    """As a list that JSON can hold."""
    if values is None:
        return None
    plain = (value.item() if isinstance(value, np.generic) else value for value in values)
    return [value if _is_json(value) else str(value) for value in plain]


def _is_json(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)


def show(facts: dict[str, Any]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    summary = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
    summary.add_row("Trainer", printable(facts["trainer"]))
    summary.add_row("Objective", printable(facts["objective"]))
    summary.add_row("Features", f"{facts['n_features']:,}")
    summary.add_row("Outputs", f"{facts['n_outputs']:,}")
    if facts["classes"]:
        summary.add_row("Classes", _some(facts["classes"]))
    size = "{n_trees:,} trees, {n_leaves:,} leaves".format_map(facts)
    summary.add_row("Size", f"{size}, {decimal(facts['file_bytes'])}")
    rounds = {
        "in all": "n_iterations",
        "used by default": "default_iterations",
        "to the best": "best_iterations",
    }
    summary.add_row(
        "Rounds", ", ".join(f"{facts[key]:,} {words}" for words, key in rounds.items() if facts[key])
    )
    console.print(summary, _features(facts["features"]))


def _features(features: list[dict[str, Any]]) -> Table:
    measure = next(iter(features[0]["importance"]), "gain")
    weights = np.nan_to_num([float(feature["importance"].get(measure, 0)) for feature in features])
    table = Table("Feature", "Type", Column(f"Share of {measure}", justify="right"), "Labels")
    for number in np.argsort(-weights, kind="stable")[:SHOWN_FEATURES]:
        feature = features[number]
        name = f"column {number + 1}" if feature["name"] is None else printable(feature["name"])
        share = f"{weights[number] / weights.sum():.1%}" if weights.sum() else "-"
        table.add_row(name, feature["type"], share, _some(feature["labels"] or ()))
    if len(features) > SHOWN_FEATURES:
        table.caption = f"and {len(features) - SHOWN_FEATURES:,} more: see --json"
    return table


def _some(labels: Any) -> str:
    shown = ", ".join(map(printable, labels[:SHOWN_LABELS]))
    return shown + (f", ... ({len(labels):,} in all)" if len(labels) > SHOWN_LABELS else "")
