"""What each kind of input costs, beside the same rows as an array."""

import json
from functools import cache, partial
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xgboost
from scipy import sparse

import leaves_py
from bench import zoo
from bench.datasets import synthetic
from bench.report import PAGE, Publish, duration, ratio, table
from bench.timing import Race, batches

TRAINERS = ("XGBoost", "LightGBM")
LEVELS = (3, 12, 50, 1000)


def trained(trainer: str, name: str, X: Any, y: Any) -> Any:
    """A booster with the trainer's default settings and 100 rounds, kept in the cache."""
    path = zoo.CACHE / f"inputs-{name}-{trainer}.json"
    if not path.exists():
        zoo.CACHE.mkdir(parents=True, exist_ok=True)
        if trainer == "XGBoost":
            xgboost.train({}, xgboost.DMatrix(X, y, enable_categorical=True), 100).save_model(path)
        else:
            lightgbm.train({"verbose": -1}, lightgbm.Dataset(X, y), 100).save_model(path)
    if trainer == "XGBoost":
        return xgboost.Booster({"nthread": 1}, model_file=path)
    return lightgbm.Booster(model_file=path)


def theirs(booster: Any) -> Any:
    if isinstance(booster, xgboost.Booster):
        return booster.inplace_predict
    return partial(booster.predict, num_threads=1)


def ours(source: Any, **options: Any) -> Any:
    model = leaves_py.load(source, **options)
    return lambda rows: model.predict(rows, threads=1)


@cache
def labelled(trainer: str) -> tuple[Any, pd.DataFrame, Any]:
    """A booster on 20 features, four of them strings of 4 to 24 letters; its held-out frame, and as codes."""
    data, rng = synthetic(2 * zoo.HELD_OUT, 20, levels=LEVELS), np.random.default_rng(0)
    frame = pd.DataFrame(data.rows).add_prefix("feature_")
    for name, n_levels in zip(frame, LEVELS, strict=False):
        labels = ["".join(map(chr, rng.integers(97, 123, rng.integers(4, 25)))) for _ in range(n_levels)]
        frame[name] = pd.Categorical.from_codes(frame[name].astype(int), list(map(str, labels)))
    booster = trained(trainer, "labelled", frame[zoo.HELD_OUT :], data.target[zoo.HELD_OUT :])
    return booster, frame[: zoo.HELD_OUT].copy(), data.rows[: zoo.HELD_OUT]


def relative(race: Race, label: str, predict: Any, inputs: dict[str, Any]) -> list[str]:
    """The time for the first input, then each other's time as a multiple of it."""
    results = [predict(rows) for rows in inputs.values()]
    for result in results:
        np.testing.assert_array_equal(result, results[0])
    first, *others = race(label, {name: (predict, [X]) for name, X in inputs.items()}, seconds=0.05).values()
    return [label, duration(first), *(f"{seconds / first:.2f}x" for seconds in others)]


def test_numeric_columns(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    lines, inputs = [], {}
    for entry in pick("xgb_default", "lgb_default", "xgb_depth8", "lgb_137x500"):
        rows = entry.rows()
        frame = pd.DataFrame(rows.astype(np.float64)).rename(columns=str)
        whole = frame.astype({name: "int64" for name, x in frame.items() if (x % 1 == 0).all()})
        inputs = {
            "float32 array": rows,
            "float64": rows.astype(np.float64),
            "Fortran order": np.asfortranarray(rows),
            "pandas": whole,
            "Polars": pl.from_pandas(whole),
            "Arrow": pa.Table.from_pandas(whole),
        }
        lines.append(relative(race, entry.name, ours(entry.path, feature_names=list(frame)), inputs))
    publish(PAGE, "numeric-columns", table(["Model", *inputs], lines))


def test_string_columns(race: Race, publish: Publish) -> None:
    lines = []
    for trainer in TRAINERS:
        booster, frame, codes = labelled(trainer)
        names = frame.columns[: len(LEVELS)]
        strings = frame.astype(dict.fromkeys(names, "str"))
        inputs = {
            "Array of codes": codes.astype(np.float32),
            "pandas `category`": frame,
            "pandas `str`": strings,
            "pandas `object`": strings.astype(dict.fromkeys(names, object)),
            "Polars `String`": pl.from_pandas(strings),
            "Polars `Categorical`": pl.from_pandas(frame),
            "Arrow `string`": pa.Table.from_pandas(strings),
        }
        predict = ours(booster)
        np.testing.assert_array_equal(predict(frame), theirs(booster)(frame))
        lines.append(relative(race, trainer, predict, inputs))
    publish(PAGE, "string-columns", table(["Model", *inputs], lines))


def test_small_calls(race: Race, publish: Publish) -> None:
    lines = []
    for trainer in TRAINERS:
        booster, frame, codes = labelled(trainer)
        predict, frame, codes = ours(booster), frame[:1000], codes[:1000]
        # Each request is parsed on its own, as in a service, so no two share a key or a label.
        dicts = [json.loads(json.dumps(row)) for row in frame.to_dict("records")]
        strings = pd.DataFrame(dicts)
        types = frame.dtypes[: len(LEVELS)].to_dict()

        def through_pandas(rows: Any, booster: Any = booster, types: Any = types) -> Any:
            return theirs(booster)(pd.DataFrame([rows] if isinstance(rows, dict) else rows).astype(types))

        assert predict(dicts[0]) == through_pandas(dicts[0])[0]
        for size in (1, 100):
            requests = dicts if size == 1 else batches(dicts, size)
            rivals = {
                "Array": (predict, list(codes) if size == 1 else batches(codes, size)),
                "Dicts": (predict, requests),
                "pandas": (predict, batches(strings, size)[:50]),
                "Polars": (predict, batches(pl.from_pandas(strings), size)[:50]),
                "Arrow": (predict, batches(pa.Table.from_pandas(strings), size)[:50]),
                "Trainer, dicts through pandas": (through_pandas, requests),
            }
            seconds = race(f"{trainer}, {size}", rivals, seconds=0.08)
            *_, slow = seconds.values()
            lines.append(
                [trainer, str(size), *map(duration, seconds.values()), ratio(slow / seconds["Dicts"])]
            )
    publish(PAGE, "small-calls", table(["Model", "Rows", *rivals, "Dicts against the trainer"], lines))


def test_sparse(race: Race, publish: Publish) -> None:
    rng = np.random.default_rng(0)
    X = sparse.csr_matrix(
        sparse.random_array((zoo.HELD_OUT, 10_000), density=0.01, dtype=np.float32, rng=rng)
    )
    y = X @ (rng.normal(size=10_000) * np.arange(1, 10_001) ** -0.4)
    lines = []
    for trainer in TRAINERS:
        booster = trained(trainer, "sparse", X, y)
        rivals = {"ours": (ours(booster), [X]), "theirs": (theirs(booster), [X])}
        np.testing.assert_array_equal(*(predict(X) for predict, _ in rivals.values()))
        seconds = race(trainer, rivals)
        lines.append([trainer, *map(duration, seconds.values()), ratio(seconds["theirs"] / seconds["ours"])])
    publish(PAGE, "sparse", table(["Model", "leaves_py", "Trainer", "Faster by"], lines))
