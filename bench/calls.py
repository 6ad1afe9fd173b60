"""Calls beside the grid's: other array layouts, outputs and kinds of leaf, and the transform's share."""

from functools import partial
from typing import Any

import numpy as np
import xgboost

import leaves_py
from bench import answers, engine, peers, zoo
from bench.report import PAGE, Publish, duration, ratio, table
from bench.timing import Race


def test_layouts(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    lines = []
    for entry in pick(
        "xgb_default", "lgb_default", "lgb_wide50", "xgb_wide150", "lgb_wide400", "xgb_depth12"
    ):
        model, singles, doubles = engine.prepared(entry), entry.rows(), entry.rows(np.float64)
        layouts = {
            "float32, C": singles,
            "float32, Fortran": np.asfortranarray(singles),
            "float64, C": doubles,
            "float64, Fortran": np.asfortranarray(doubles),
        }
        for rows in layouts.values():
            sample = rows[:1_000]
            np.testing.assert_array_equal(model.predict(sample, raw=True), answers.raw_scores(entry, sample))
        rivals = {name: partial(model.predict, rows, threads=1) for name, rows in layouts.items()}
        first, *others = race(entry.name, rivals).values()
        costs = [ratio(seconds / first) for seconds in others]
        lines.append([f"`{entry.name}`", duration(first / len(singles)), *costs])
    publish(PAGE, "layouts", table(["Model", *layouts], lines))


def test_methods(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    lines, methods = [], ("predict", "predict_proba", "predict_class", "predict_leaf")
    for entry in pick():
        if (model := leaves_py.load(entry.path)).task == "regression":
            continue
        rows = list(entry.rows()[:500])
        rivals = {name: (getattr(model.prepare(), name), rows) for name in methods}
        first, *others = race(entry.name, rivals, seconds=0.1).values()
        lines.append([f"`{entry.name}`", duration(first), *(ratio(seconds / first) for seconds in others)])
    publish(PAGE, "methods", table(["Model", *(f"`{name}`" for name in methods)], lines), credit=False)


def _trainer_calls(entry: zoo.Entry, rows: Any, rounds: range) -> dict[str, Any]:
    booster, whole = entry.booster(), partial(peers.trainer(entry), rows)
    if entry.trainer == "XGBoost":
        matrix = xgboost.DMatrix(rows, nthread=1)  # made outside the clock
        leaves = partial(booster.predict, matrix, pred_leaf=True, validate_features=False)
        span = (rounds.start, rounds.stop)
        part = partial(booster.inplace_predict, rows, iteration_range=span, validate_features=False)
    else:
        leaves = partial(booster.predict, rows, pred_leaf=True, num_threads=1)
        part = partial(booster.predict, rows, rounds.start, len(rounds), num_threads=1)
    return {"predict": whole, "predict_leaf": leaves, "iterations": part}


def test_against_the_trainer(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    usual = ["xgb_default", "lgb_default", "xgb_depth12", "lgb_leaves255"]
    cases = [
        *(("`predict_leaf`", name, "predict_leaf") for name in usual),
        *(("The middle half of the iterations", name, "iterations") for name in usual),
        ("Linear leaves", "lgb_linear", "predict"),
        ("Vector leaves, 8 outputs", "xgb_vector", "predict"),
        ("100 classes", "xgb_classes100", "predict"),
    ]
    chosen = {entry.name: entry for entry in pick(*(name for _, name, _ in cases))}
    lines = []
    for title, name, call in cases:
        if not (entry := chosen.get(name)):
            continue
        model, rows = engine.prepared(entry), entry.rows()
        rounds = range(model.n_iterations // 4, model.n_iterations * 3 // 4)
        ours = {
            "predict": partial(model.predict, rows, threads=1),
            "predict_leaf": partial(model.predict_leaf, rows, threads=1),
            "iterations": partial(model.predict, rows, iterations=rounds, threads=1),
        }[call]
        theirs = _trainer_calls(entry, rows, rounds)[call]
        np.testing.assert_allclose(ours(), theirs(), rtol=1e-6, err_msg=f"{title}, {name}")
        seconds = race(f"{title}, {name}", {"leaves_py": ours, entry.trainer: theirs})
        lead = ratio(seconds[entry.trainer] / seconds["leaves_py"])
        lines.append([title, f"`{name}`", *(duration(each / len(rows)) for each in seconds.values()), lead])
    publish(PAGE, "trainer", table(["Call", "Model", "leaves_py", "Trainer", "Lead"], lines), credit=False)


def test_transform(race: Race, publish: Publish, pick: zoo.Pick) -> None:
    lines = []
    for entry in pick("lgb_default", "xgb_28x500", "xgb_multiclass", "lgb_41x1200", "xgb_classes100"):
        model = engine.prepared(entry)
        whole = partial(model.predict, entry.rows(), threads=1)
        seconds = race(entry.name, {"raw": partial(whole, raw=True), "transformed": whole}, seconds=0.4)
        share = 1 - seconds["raw"] / seconds["transformed"]
        times = [duration(each / zoo.HELD_OUT) for each in seconds.values()]
        lines.append([f"`{entry.name}`", entry.params["objective"], *times, f"{share:.1%}"])
    header = ["Model", "Objective", "Raw", "Transformed", "The transform's share"]
    publish(PAGE, "transform", table(header, lines), credit=False)
