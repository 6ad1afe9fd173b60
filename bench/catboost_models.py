"""CatBoost models, against CatBoost's own evaluator."""

from functools import partial
from typing import Any

import catboost
import numpy as np
import pandas as pd
import pytest

import leaves_py
from bench import datasets, zoo
from bench.report import Publish, duration, ratio, table
from bench.timing import Race, batches

N_ROWS, N_TRAINING = 5_000, 30_000
# Each has CatBoost's defaults (1,000 symmetric trees of depth 6) but for what is listed.
MODELS: dict[str, tuple[Any, dict[str, Any]]] = {
    "Regression": (datasets.diamond_prices, {}),
    "Binary, depth 8": (datasets.late_flights, {"loss_function": "Logloss", "depth": 8, "iterations": 500}),
    "5 classes": (datasets.diamond_cuts, {"loss_function": "MultiClass", "iterations": 300}),
    "Lossguide": (datasets.movie_ratings, {"grow_policy": "Lossguide", "iterations": 300}),
    "Strings and CTRs": (datasets.wages, {"iterations": 500}),
}


def prepared(name: str) -> tuple[catboost.CatBoost, Any]:
    """The model, kept in the cache, and rows that it has not seen: float32, or a frame with strings."""
    make, params = MODELS[name]
    data = make()
    order = np.random.default_rng(0).permutation(len(data.rows))
    X, y = data.rows[order].astype(np.float32), data.target[order]
    if data.categorical:
        X = pd.DataFrame(X).add_prefix("feature_")
        for column in X.columns[list(data.categorical)]:
            X[column] = X[column].map("label {}".format).astype(object)
    path = zoo.CACHE / f"catboost-{list(MODELS).index(name)}.cbm"
    if not path.exists():
        zoo.CACHE.mkdir(parents=True, exist_ok=True)
        seen = slice(N_ROWS, N_ROWS + N_TRAINING)
        model = catboost.CatBoost({**params, "verbose": 0, "allow_writing_files": False})
        model.fit(X[seen], y[seen], cat_features=list(data.categorical)).save_model(path)
    return catboost.CatBoost().load_model(path), X[:N_ROWS]


@pytest.fixture(scope="module")
def models() -> dict[str, tuple[catboost.CatBoost, Any]]:
    return {name: prepared(name) for name in MODELS}


def test_catboost(race: Race, publish: Publish, models: dict[str, tuple[catboost.CatBoost, Any]]) -> None:
    lines = []
    for name, (trainer, X) in models.items():
        model = leaves_py.load(trainer)
        theirs = partial(trainer.predict, prediction_type="RawFormulaVal", thread_count=1)
        ours = lambda rows, model=model: model.predict(rows, raw=True, threads=1)  # noqa: E731
        np.testing.assert_array_equal(ours(X), theirs(X))
        line = [name]
        for calls in (list(X) if isinstance(X, np.ndarray) else X.to_numpy().tolist(), batches(X, 1000)):
            # A ready-made Pool leaves out CatBoost's conversion of the input, which is most of a small call.
            pool_of = partial(catboost.Pool, cat_features=trainer.get_cat_feature_indices(), thread_count=1)
            pools = [pool_of(rows if len(rows) == 1000 else [rows]) for rows in calls[:200]]
            rivals = {"ours": (ours, calls), "theirs": (theirs, calls), "pool": (theirs, pools)}
            seconds = race(f"{name}, {len(calls)} calls", rivals, seconds=0.1)
            line += [
                duration(seconds["ours"]),
                *(ratio(seconds[r] / seconds["ours"]) for r in ("theirs", "pool")),
            ]
        lines.append(line)
    against = ["Against CatBoost", "Against a ready `Pool`"]
    publish(
        "docs/catboost.md", "catboost", table(["Model", "One row", *against, "1,000 rows", *against], lines)
    )
