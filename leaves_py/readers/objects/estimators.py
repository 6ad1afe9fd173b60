"""The one dispatch from an estimator, live or pickled, to its reader. Pipelines and wrappers recur."""

import re
from collections.abc import Callable

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers import sklearn
from leaves_py.readers.objects import boosters
from leaves_py.readers.objects.members import is_pipeline
from leaves_py.readers.objects.parts import Part
from leaves_py.runtime.lazy import importing

_BOOSTERS = {
    "xgboost": (r"(Dask)?XGB(RF)?(Model|Classifier|Regressor|Ranker)|Booster", boosters.read_xgboost),
    "lightgbm": (r"(Dask)?LGBM(Model|Classifier|Regressor|Ranker)|Booster", boosters.read_lightgbm),
    "catboost": (r"CatBoost(Classifier|Regressor|Ranker)?", boosters.read_catboost),
}
_TRANSFORMERS = ("sklearn.preprocessing.", "sklearn.impute.", "sklearn.compose._column_transformer.")
_METHODS = ("predict", "predict_proba", "decision_function", "score_samples")


def read(part: Part) -> Ensemble:
    """Read a fitted model. The `Ensemble` shares no memory with a live one."""
    if (reader := reader_of(part)) is None:
        if part.class_name.startswith(_TRANSFORMERS):
            raise ModelError(
                f"found {part.class_name}, which is a transformer and not a supported model",
                option="preprocess",
                remedy="Load the model, and give this one in preprocess=, or as classes= or target= if it "
                "is the target's.",
            )
        raise ModelError(
            f"found {part.class_name}, which is not a supported model. Use an XGBoost, LightGBM or CatBoost "
            "model or one of scikit-learn's tree models, alone or in a pipeline or wrapper, and not a "
            "subclass that predicts in its own way."
        )
    own = {*part.state, *getattr(part.value, "__dict__", ())}  # CatBoost leaves these out of its state
    if replaced := [name for name in _METHODS if name in own]:
        raise ModelError(f"the {part.path} was given its own `{replaced[0]}`, which cannot be read")
    part.budget.count_model(part.value)
    with np.errstate(all="ignore"):  # damaged numbers end as NaN, which `Ensemble` refuses
        return reader(part)


def reader_of(part: Part) -> Callable[[Part], Ensemble] | None:
    for package, (classes, reader) in _BOOSTERS.items():
        if re.fullmatch(classes, part.class_in(package)):
            return reader
    return _read_pipeline if is_pipeline(part) else sklearn.reader_of(part) or _wrapper_reader(part)


def _wrapper_reader(part: Part) -> Callable[[Part], Ensemble] | None:
    with importing:
        from leaves_py.readers.wrappers import READERS

    found = READERS.get(part.class_in("sklearn") or part.class_in("lightgbm"))
    return found and (lambda model: found(model, read))


def _read_pipeline(part: Part) -> Ensemble:
    with importing:
        from leaves_py.readers.steps import read_pipeline

    return read_pipeline(part, read)
