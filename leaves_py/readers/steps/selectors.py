"""Reads the feature selectors. Most store their scores and not their choice, which is made again here."""

import re
from collections.abc import Callable

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.readers.objects import estimators
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.attributes import fitted, numbers_of, refusal, setting
from leaves_py.readers.steps.columns import Columns
from leaves_py.runtime.lazy import importing


def _scores(step: Part) -> Array:
    scores = fitted(step, "scores_")
    found = numbers_of(scores, len(scores.floats()))
    return np.where(np.isnan(found), np.finfo(found.dtype).min, found)


def _highest(scores: Array, count: int) -> Array:
    """Among equal scores, the first."""
    return np.isin(np.arange(len(scores)), np.argsort(-scores, kind="stable")[:count])


def _best(step: Part, k: Part) -> Array:
    scores = _scores(step)
    return _highest(scores[::-1], len(scores) if isinstance(k.value, str) else k.count())[::-1]


def _percentile(step: Part, given: Part) -> Array:
    scores, percentile = _scores(step), given.number()
    if not 0 < percentile < 100 or not len(scores):
        return np.full(len(scores), percentile > 0)
    threshold = np.percentile(scores, 100 - percentile)
    kept: Array = scores > threshold
    kept[np.flatnonzero(scores == threshold)[: int(len(scores) * percentile / 100) - kept.sum()]] = True
    return kept


def _false_discoveries(step: Part, alpha: Part) -> Array:
    chances = fitted(step, "pvalues_").floats()
    ordered = np.sort(chances)
    passed = ordered[ordered <= alpha.number() / max(len(chances), 1) * np.arange(1, len(chances) + 1)]
    return np.asarray(chances <= passed.max(initial=-1))


def _family_wise(step: Part, alpha: Part) -> Array:
    chances = fitted(step, "pvalues_").floats()
    return chances < alpha.number() / max(len(chances), 1)


_MODES: dict[object, Callable[[Part, Part], Array]] = {
    "k_best": _best,
    "percentile": _percentile,
    "fpr": lambda step, alpha: fitted(step, "pvalues_").floats() < alpha.number(),
    "fdr": _false_discoveries,
    "fwe": _family_wise,
}


def _by_test(mode: str, parameter: str) -> Callable[[Part], Array]:
    def support(step: Part) -> Array:
        if (test := _MODES.get(mode or step.field("mode").text())) is None:
            raise step.damaged("has an unknown mode")
        return test(step, step.field(parameter))

    return support


def _from_model(step: Part) -> Array:
    model = step.get("estimator_") or (step.field("estimator") if setting(step, "prefit") else None)
    model = model or fitted(step, "estimator_")
    if setting(step, "importance_getter") not in (None, "auto"):
        raise refusal(step, "has an importance_getter of its own")
    scores = _importances(step, model)
    threshold = setting(step, "threshold")
    if threshold is None:
        ratio = (
            model.get("l1_ratio_", "l1_ratio")
            if model.short_name.startswith(("Elastic", "Logistic"))
            else None
        )
        pure = ratio is not None and np.allclose(ratio.floats(), 1)
        sparing = pure or setting(model, "penalty") == "l1" or "Lasso" in model.short_name
        threshold = 1e-5 if sparing else "mean"
    if isinstance(threshold, str):
        if not (rule := re.fullmatch(r"(?:\s*(\d*\.?\d+(?:e-?\d\d?)?)\s*\*)?\s*(mean|median)\s*", threshold)):
            raise refusal(step, f"has the threshold {threshold!r:.100}, which cannot be read")
        threshold = float(rule[1] or 1) * getattr(np, rule[2])(scores)
    elif not isinstance(threshold, int | float):
        raise step.damaged("has no threshold")
    most = step.get("max_features_", "max_features")
    return _highest(scores, len(scores) if most is None else most.count()) & ~(scores < threshold)


def _importances(step: Part, model: Part) -> Array:
    if (found := model.get("coef_")) is not None:
        weights = found.array("f", max(min(np.ndim(found.value), 2), 1))
        if weights.ndim == 1 or not weights.size:
            return np.abs(weights.ravel())
        return np.asarray(np.linalg.norm(weights, axis=0, ord=step.field("norm_order").number()))
    ensemble = estimators.read(model) if estimators.reader_of(model) else None
    if ensemble is None or not ensemble.is_bare or ensemble.head.trainer == "catboost":
        raise refusal(step, f"ranks features by a {model.short_name}, whose importances cannot be read")
    trainer, n_features = ensemble.head.trainer, ensemble.schema.n_features
    if setting(model, "importance_type") not in (None, "split" if trainer == "lightgbm" else "gain"):
        raise refusal(step, f"ranks features by a {model.short_name} with an importance_type of its own")
    with importing:
        from leaves_py.explaining.importance import as_the_trainer_weighs
        from leaves_py.model.routes import Routes

    weights = as_the_trainer_weighs(Routes(ensemble.link).terms(), n_features, trainer)
    return weights.astype(np.float32) if trainer == "xgboost" else weights


SUPPORTS: dict[str, Callable[[Part], Array]] = {
    "VarianceThreshold": lambda step: fitted(step, "variances_").floats() > step.field("threshold").number(),
    "SelectKBest": _by_test("k_best", "k"),
    "SelectPercentile": _by_test("percentile", "percentile"),
    "SelectFpr": _by_test("fpr", "alpha"),
    "SelectFdr": _by_test("fdr", "alpha"),
    "SelectFwe": _by_test("fwe", "alpha"),
    "GenericUnivariateSelect": _by_test("", "param"),
    "SelectFromModel": _from_model,
    **dict.fromkeys(
        ("RFE", "RFECV", "SequentialFeatureSelector"), lambda step: fitted(step, "support_").array("b", 1)
    ),
}


def read_selector(step: Part, columns: Columns) -> Columns:
    if len(support := SUPPORTS[step.short_name](step)) != len(columns):
        raise step.damaged(f"describes {len(support)} columns, not {len(columns)}")
    return columns.take(np.flatnonzero(support).tolist())
