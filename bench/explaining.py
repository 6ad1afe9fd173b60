"""SHAP values on one thread, beside the trainers, shap and Woodelf."""

import math
import statistics
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import shap
import xgboost
from woodelf import WoodelfExplainer
from woodelf.core.trees.parse_models import load_decision_tree_ensemble_model

import leaves_py
from bench import zoo
from bench.report import PAGE, Publish, duration, ratio, table
from bench.timing import SLOW_CALL, Race, batches, latencies
from leaves_py.runtime import cpu

Explain = Callable[[Any], Any]

# The models that every peer explains; Woodelf takes neither categories nor several classes.
PLAIN = ("xgb_default", "lgb_default", "xgb_depth8")
ALL = (*PLAIN, "lgb_leaves255", "xgb_depth12", "xgb_multiclass", "xgb_categorical", "lgb_categorical")
KERNELS = [name for name in cpu.SUPPORTED if name != "portable"] or ["portable"]


class Job(NamedTuple):
    n_rows: int
    models: tuple[str, ...]
    peers: tuple[str, ...]
    interactions: bool = False
    n_background: int = 0

    def background(self, entry: zoo.Entry) -> Any:
        return entry.rows()[-self.n_background :] if self.n_background else None


JOBS = {
    "one-row": Job(1, ALL, ("trainer", "shap")),
    "1000-rows": Job(1000, ALL, ("trainer",)),
    "20000-rows": Job(20_000, PLAIN, ("trainer", "shap", "Woodelf")),
    "interactions": Job(1000, PLAIN, ("trainer", "shap", "Woodelf"), interactions=True),
    "interactions-one-row": Job(1, PLAIN, ("trainer", "shap"), interactions=True),
    "background": Job(20_000, PLAIN, ("shap", "Woodelf"), n_background=100),
    "background-one-row": Job(1, PLAIN, ("shap",), n_background=100),
}


@cache
def booster_of(entry: zoo.Entry) -> Any:
    return entry.booster()


def ours(entry: zoo.Entry, job: Job, kernel: str) -> Explain:
    with mock.patch.object(cpu, "active", kernel):
        model = leaves_py.load(entry.path)
        model.explain(entry.rows()[0])
    options = {"interactions": job.interactions, "background": job.background(entry), "threads": 1}
    return lambda rows: model.explain(rows, **options).values


def trainer(entry: zoo.Entry, job: Job) -> Explain:
    booster = booster_of(entry)

    def by_xgboost(rows: Any) -> Any:
        matrix = xgboost.DMatrix(rows, feature_types=kinds, enable_categorical=True, nthread=1)
        found = booster.predict(matrix, strict_shape=True, validate_features=False, **{wanted: True})
        return np.moveaxis(found[..., :-1, :-1] if job.interactions else found[..., :-1], 1, -1)

    def by_lightgbm(rows: Any) -> Any:
        found = booster.predict(rows, pred_contrib=True, num_threads=1)
        return found.reshape(len(rows), -1, rows.shape[1] + 1)[..., :-1].swapaxes(1, 2)

    if entry.trainer == "XGBoost":
        kinds, wanted = booster.feature_types, "pred_interactions" if job.interactions else "pred_contribs"
        return by_xgboost
    if job.interactions:
        raise NotImplementedError("LightGBM has no interaction values")
    return by_lightgbm


def shap_package(entry: zoo.Entry, job: Job) -> Explain:
    explainer = shap.TreeExplainer(booster_of(entry), job.background(entry))
    if job.interactions:
        return lambda rows: explainer.shap_interaction_values(rows)
    return lambda rows: explainer.shap_values(rows, check_additivity=False)


def woodelf(entry: zoo.Entry, job: Job) -> Explain:
    names = [f"f{feature}" for feature in range(entry.rows().shape[1])]
    background = pd.DataFrame(job.background(entry), columns=names) if job.n_background else None
    explainer = WoodelfExplainer(load_decision_tree_ensemble_model(booster_of(entry), names), background)
    explain = explainer.shap_interaction_values if job.interactions else explainer.shap_values
    return lambda rows: explain(pd.DataFrame(rows, columns=names), verbose=False)


PEERS = {"trainer": trainer, "shap": shap_package, "Woodelf": woodelf}


def time_peer(name: str, entry: zoo.Entry, job: Job, oracle: Explain, race: Race) -> float | str:
    """Seconds a row, or why there is no figure.

    Woodelf gains from more rows and gets them all. The others take the same time for each row, so they get
    as many as fill a slow call.
    """
    rows, found = entry.rows(), []
    sample = rows[: job.n_rows if name == "Woodelf" else min(job.n_rows, 16)]
    try:
        explain = PEERS[name](entry, job)
        seconds = latencies(lambda some: found.append(explain(some)), [sample])[0]
    except Exception as error:
        print(f"{name} refuses {entry.name}: {error!r:.150}")
        return "-"
    theirs, expected = np.ravel(found[0][:16]), oracle(sample[:16]).ravel()
    if theirs.shape != expected.shape or np.abs(theirs - expected).max() > 1e-3 * np.abs(expected).max():
        print(f"{name} gives other values for {entry.name}")
        return "differs"
    if job.n_rows == 1:
        return race(entry.name, {name: (explain, batches(rows[:500], 1))}, seconds=0.1)[name]
    if name != "Woodelf":
        sample = rows[: min(job.n_rows, len(sample) * math.ceil(SLOW_CALL / seconds))]
        seconds = latencies(explain, [sample])[0]
    return float(seconds / len(sample))


@pytest.mark.parametrize("name", JOBS)
def test_explaining(name: str, race: Race, publish: Publish, pick: zoo.Pick) -> None:
    warnings.simplefilter("ignore")
    job, lines, ratios = JOBS[name], [], []
    for entry in pick(*job.models):
        rivals = {kernel: ours(entry, job, kernel) for kernel in KERNELS}
        calls = batches(entry.rows(), job.n_rows)
        seconds = race(entry.name, {kernel: (rivals[kernel], calls) for kernel in KERNELS}, seconds=0.1)
        own = [seconds[kernel] / job.n_rows for kernel in KERNELS]
        theirs = [time_peer(peer, entry, job, rivals[KERNELS[0]], race) for peer in job.peers]
        cells = [duration(time) for time in own]
        if figures := [time for time in theirs if not isinstance(time, str)]:
            ratios.append([min(figures) / time for time in own])
            cells = [f"{cell} ({ratio(gain)})" for cell, gain in zip(cells, ratios[-1], strict=True)]
        lines.append([entry.name, *(t if isinstance(t, str) else duration(t) for t in theirs), *cells])
    means = [f"**{ratio(statistics.geometric_mean(column))}**" for column in zip(*ratios, strict=True)]
    lines.append(["Geometric mean", *[""] * len(job.peers), *(means or [""] * len(KERNELS))])
    header = ["Model", *job.peers, *(f"leaves_py, {kernel}" for kernel in KERNELS)]
    publish(PAGE, f"shap-{name}", table(header, lines), credit=name == list(JOBS)[-1])
