"""Has the library that trained a model load its file, for ``leaves-py bench`` to compare with."""

import importlib
import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File

_MODULES = {"xgboost": "xgboost", "lightgbm": "lightgbm", "catboost": "catboost", "scikit-learn": "sklearn"}


class Unavailable(Exception):
    """Why there is nothing to compare with."""


class Trainer(NamedTuple):
    name: str
    predict: Callable[[Array], Any]
    raw: Callable[[Array], Any] | None = None
    iterations: int | None = None  # the rounds that it uses, if not the model's default


def load_trainer(ensemble: Ensemble, data: bytes, threads: int, trust_pickle: bool) -> Trainer:
    file = File(data, Budget(len(data)))
    if file.name == "leaves model":
        raise Unavailable("no trainer reads a .leaves file; give the original to compare")
    if not (pickled := file.name == "pickle") and file.holds == "objects":
        raise Unavailable(f"no trainer reads a {file.name}; give the model's own file or a pickle to compare")
    trainer = ensemble.head.trainer if ensemble.is_bare else "scikit-learn"
    if pickled and not trust_pickle:
        raise Unavailable("the trainer would run the code in this pickle; pass --trust-pickle to allow that")
    try:
        library = importlib.import_module(_MODULES[trainer])
    except (ImportError, KeyError):
        raise Unavailable(f"{trainer} is not installed") from None
    name = f"{trainer} {library.__version__}"
    adapt = {"xgboost": _xgboost, "lightgbm": _lightgbm, "catboost": _catboost}.get(trainer, _sklearn)
    try:
        source = importlib.import_module("joblib").load(io.BytesIO(file.data)) if pickled else file.data
        source = getattr(source, "best_estimator_", source)
        return adapt(library, source, ensemble, threads)._replace(name=name)
    except Exception as error:
        raise Unavailable(f"{name} cannot load this file ({first_line(error)})") from None


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]


def _xgboost(xgboost: Any, source: Any, ensemble: Ensemble, threads: int) -> Trainer:
    if isinstance(source, bytes):
        source = xgboost.Booster(model_file=bytearray(source))
    booster = source.get_booster() if hasattr(source, "get_booster") else source
    booster.set_param({"nthread": threads})
    missing = ensemble.forest.reading.missing

    def predict(rows: Array, raw: bool = False) -> Any:
        if ensemble.forest.linear_model is not None:
            return booster.predict(xgboost.DMatrix(rows, missing=missing), raw, validate_features=False)
        kind = "margin" if raw else "value"
        return booster.inplace_predict(rows, predict_type=kind, missing=missing, validate_features=False)

    every_round = None if ensemble.forest.best_iterations is None else ensemble.forest.n_iterations
    return Trainer("", predict, lambda rows: predict(rows, raw=True), every_round)


def _lightgbm(lightgbm: Any, source: Any, ensemble: Ensemble, threads: int) -> Trainer:
    if isinstance(source, bytes):
        text = source.decode("utf-8-sig").replace("\r\n", "\n")  # it aborts the process on Windows line ends
        if not text.startswith("tree\n"):
            raise ValueError("it reads only its text format")
        source = lightgbm.Booster(model_str=text)
    booster = getattr(source, "booster_", source)
    return Trainer(
        "",
        lambda rows: booster.predict(rows, num_threads=threads),
        lambda rows: booster.predict(rows, num_threads=threads, raw_score=True),
    )


def _catboost(catboost: Any, source: Any, ensemble: Ensemble, threads: int) -> Trainer:
    if isinstance(source, bytes):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "model")).write_bytes(source)
            source = catboost.CatBoost().load_model(
                str(path), "cbm" if source.startswith(b"CBM1") else "json"
            )

    def raw(rows: Array) -> Any:
        return catboost.CatBoost.predict(source, rows, "RawFormulaVal", thread_count=threads)

    return Trainer("", raw, raw)


def _sklearn(sklearn: Any, estimator: Any, ensemble: Ensemble, threads: int) -> Trainer:
    importlib.import_module("threadpoolctl").threadpool_limits(threads)
    if hasattr(estimator, "n_jobs"):
        estimator.n_jobs = threads
    if ensemble.is_bare:
        vars(estimator).pop("feature_names_in_", None)  # or it warns about every array
    methods = ("predict_proba", "score_samples", "predict")
    return Trainer("", next(getattr(estimator, name) for name in methods if hasattr(estimator, name)))
