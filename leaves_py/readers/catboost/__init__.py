"""CatBoost models: .cbm files, JSON files and live objects."""

from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.catboost.lowering import to_ensemble
from leaves_py.runtime.lazy import importing


def read(data: bytes, classifies: bool | None = None) -> Ensemble:
    with importing:
        from leaves_py.readers.catboost import cbm

    return to_ensemble(cbm.parse(data), classifies)


def read_json(data: bytes) -> Ensemble:
    with importing:
        from leaves_py.readers.catboost import document

    return to_ensemble(document.parse(data))
