"""Finds the model among a pickle's records, and hands it to its trainer's reader."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.objects import machine, wrappers
from leaves_py.readers.objects.ndarrays import as_bytes, rebuild
from leaves_py.readers.objects.parts import Part, Source
from leaves_py.readers.objects.records import Global, Record
from leaves_py.readers.sklearn import read_estimator

# A real pickle has fewer than 5 opcodes for each byte of its file, however tightly that is packed.
FREE_STEPS, STEPS_A_BYTE, MAX_STEPS = 500_000, 20, 50_000_000
# A real model uses each array once, or twice. References could repeat one without end.
FREE_BYTES, MAX_REPEATS = 16 << 20, 4
BYTES_A_VALUE, BYTES_A_FIELD = 64, 16

_XGBOOST = re.compile(r"(Dask)?XGB(RF)?(Model|Classifier|Regressor|Ranker)|Booster")
_LIGHTGBM = re.compile(r"(Dask)?LGBM(Model|Classifier|Regressor|Ranker)|Booster")
_CATBOOST = re.compile(r"CatBoost(Classifier|Regressor|Ranker)?")


class _Records(Source):
    def __init__(self, n_bytes: int) -> None:
        self._bytes_left = FREE_BYTES + MAX_REPEATS * n_bytes

    def class_name(self, value: Any) -> str:
        if isinstance(value, Global):
            return f"the bare name {value.name}"
        return value.name if isinstance(value, Record) else type(value).__name__

    def state(self, value: Any) -> object:
        return value.state if isinstance(value, Record) else None

    def version(self, state: Mapping[str, Any]) -> object:
        return state.get("_sklearn_version")

    def resolve(self, value: Any) -> Any:
        if isinstance(value, Record):
            value = rebuild(value)
        if isinstance(value, np.ndarray):
            self.spend(value.nbytes + BYTES_A_FIELD * len(value.dtype))
        self.spend(BYTES_A_VALUE + (len(value) if isinstance(value, str) else 0))
        return value

    def spend(self, n_bytes: int) -> None:
        self._bytes_left -= n_bytes
        if self._bytes_left < 0:
            raise ModelError(
                f"the model would take more than {MAX_REPEATS} times the size of its pickle, which is the "
                "limit: it repeats its trees or has very large sets of categories. If you trust the file, "
                "unpickle it and load the estimator."
            )


def read_model(data: bytes, packed_size: int) -> Ensemble:
    root = machine.run(data, min(MAX_STEPS, FREE_STEPS + STEPS_A_BYTE * packed_size))
    model = Part(root, _Records(len(data)))
    if _XGBOOST.fullmatch(model.class_in("xgboost")):
        return _read_xgboost(model)
    if _LIGHTGBM.fullmatch(model.class_in("lightgbm")):
        return _read_lightgbm(model)
    if _CATBOOST.fullmatch(model.class_in("catboost")):
        from leaves_py.readers import catboost

        return catboost.read(_contents(_fitted(model, "__model")))
    return read_estimator(model)


def _read_xgboost(model: Part) -> Ensemble:
    from leaves_py.readers import xgboost

    booster, wrapper = _booster(model), dict[str, Any]()
    if booster is not model:
        missing = model.get("missing")
        wrapper = {"missing": missing and missing.number(), "classes_": _labels(model, "classes_")}
        if model.class_name.endswith("Classifier"):
            wrapper["_estimator_type"] = "classifier"
    ensemble = xgboost.read(_contents(_fitted(booster, "handle")), wrapper)
    # Before 1.4 only the Python object knows the names, and it makes up f0, f1, ... for an array.
    if ensemble.schema.feature_names is None and (found := booster.get("feature_names")):
        names = found.texts()
        if any(name != f"f{i}" for i, name in enumerate(names)) and not all(map(str.isdigit, names)):
            ensemble = ensemble.changed(feature_names=names)
    return ensemble


def _read_lightgbm(model: Part) -> Ensemble:
    from leaves_py.readers.lightgbm import text_format

    booster = _booster(model)
    ensemble = text_format.read(_fitted(booster, "_handle", "handle").text().encode(errors="replace"))
    best = booster.get("best_iteration")
    ensemble = wrappers.with_lightgbm_booster(ensemble, {"best_iteration": best and best.value})
    return wrappers.with_lightgbm_wrapper(ensemble, {"_classes": _labels(model, "_classes")})


def _booster(model: Part) -> Part:
    return model if model.class_name.endswith(".Booster") else _fitted(model, "_Booster")


def _fitted(model: Part, *names: str) -> Part:
    if (found := model.get(*names)) is None:
        raise ModelError(f"the pickled {model.path} is not fitted. Call `fit` before saving it.")
    return found


def _contents(part: Part) -> bytes:
    if (contents := as_bytes(part.value)) is None:
        raise part.damaged("is not bytes")
    return bytes(contents)


def _labels(model: Part, name: str) -> object:
    found = model.get(name)
    return found and list(found.labels())
