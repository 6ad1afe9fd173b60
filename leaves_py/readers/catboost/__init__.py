"""CatBoost models: .cbm files, JSON files and live objects."""

from typing import Any

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.catboost.lowering import to_ensemble


def read(data: bytes) -> Ensemble:
    from leaves_py.readers.catboost import cbm

    return to_ensemble(cbm.parse(data))


def read_json(data: bytes) -> Ensemble:
    from leaves_py.readers.catboost import document

    return to_ensemble(document.parse(data))


def read_object(model: Any) -> Ensemble:
    if not hasattr(model, "is_fitted") or not model.is_fitted():
        raise ModelError(f"this {type(model).__name__} is not a fitted CatBoost model")
    return read(bytes(model.__getstate__()["__model"]))
