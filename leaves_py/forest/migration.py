"""Turns the header of an older `.leaves` file into that of the current version."""

from typing import Any

from leaves_py.errors import ModelError

_READING = ("precision", "missing", "absent", "flush")
_LINK = (
    "transform",
    "transform_scale",
    "task",
    "classes",
    "class_rule",
    "class_threshold",
    "trainer",
    "objective",
)


def from_version_1(old: Any) -> dict[str, Any]:
    """Version 1 held the schema, trees and output rule in one object, and went by the trainer's name."""
    if not isinstance(old, dict) or not isinstance(schema := old.pop("schema", None), dict):
        raise ModelError("the .leaves file is damaged: it has no schema")
    link = {"is": "Link", **_taken(old, _LINK)}
    if link.get("task") == "binary_pair":
        link |= {"task": "binary", "predicted_output": 1}
    trainer = link.get("trainer")
    reading = _taken(schema, _READING) | {
        "n_features": schema.get("n_features"),
        "derived": schema.pop("lookups", None),
        "codes_can_be_missing": trainer == "xgboost",
    }
    schema["joins_words"] = trainer == "lightgbm"
    forest = {"reading": reading, **old, "counts_idle_splits": trainer != "lightgbm"}
    return {"schema": schema, "head": link | {"forest": forest}}


def _taken(members: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: members.pop(name) for name in names if name in members}
