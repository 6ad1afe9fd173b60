"""Applies the options of `load` to a model."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from leaves_py.errors import InputError, brief, brief_list
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.schema import Labels, Schema
from leaves_py.inputs.names import Names
from leaves_py.inputs.values import BadValue, as_label
from leaves_py.runtime.lazy import importing


def with_options(
    ensemble: Ensemble,
    *,
    feature_names: Iterable[str] | None,
    categories: Mapping[Any, Iterable[Any]] | None,
    unseen: str | None,
    missing: float | None,
) -> Ensemble:
    schema = ensemble.schema
    if feature_names is not None:
        schema = replace(schema, feature_names=_names(schema, feature_names))
    if categories is not None:
        schema = replace(schema, categories=_categories(schema, categories))
    if unseen == "error":
        schema = replace(schema, unseen="error", coded_unseen=())
    elif unseen == "missing":
        schema = replace(schema, unseen="missing")
    elif unseen is not None:
        raise InputError(f"unseen must be 'missing' or 'error', not {brief(unseen)}", option="unseen")
    if missing is not None:
        ensemble = _with_missing(ensemble, missing)
    return ensemble if schema is ensemble.schema else replace(ensemble, schema=schema)


def _with_missing(ensemble: Ensemble, missing: object) -> Ensemble:
    schema = ensemble.schema
    if not isinstance(missing, Real) or isinstance(missing, bool):
        raise InputError(f"missing must be a number, not {brief(missing)}", option="missing")
    if missing == missing and any(schema.categories.get(feature) is None for feature in schema.complete):
        raise InputError("missing is given, but the model cannot take missing values", option="missing")
    if ensemble.is_bare:
        return ensemble.changed(missing=float(missing))
    with importing:
        from leaves_py.forest.steps.fold import replacing

    numeric = [feature for feature in range(schema.n_features) if feature not in schema.categories]
    marking = replacing(schema.n_features, numeric, float(missing), float(missing), math.nan)
    return replace(ensemble, head=replace(ensemble.head, steps=marking + ensemble.head.steps))


def _in_order(items: Any, option: str, what: str) -> list[Any]:
    if isinstance(items, str | bytes | set | frozenset) or not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list in training order, not {brief(items)}", option=option)
    return list(items)


def _check_distinct(items: Iterable[Any], option: str, what: str) -> None:
    if repeated := [item for item, count in Counter(items).items() if count > 1]:
        raise InputError(f"{what} has {brief_list(repeated)} more than once", option=option)


def _names(schema: Schema, given: Iterable[str]) -> tuple[str, ...]:
    option, own = "feature_names", schema.feature_names
    names = _in_order(given, option, option)
    if others := [name for name in names if not isinstance(name, str)]:
        raise InputError(f"{option} must be strings, not {brief_list(others)}", option=option)
    if len(names) != schema.n_features:
        cause = f"{option} has {len(names)} names, but the model has {schema.n_features} features"
        raise InputError(cause, option=option)
    _check_distinct(names, option, option)
    places = [] if own is None else Names(schema).matches(names)
    if all(places) and sorted(places) != places:
        raise InputError(
            f"{option} puts the model's own names in another order than training's, {brief_list(own or ())}. "
            "Leave it out: frames and dicts are matched by name",
            option=option,
        )
    return tuple(map(str, names))


def _categories(schema: Schema, given: Any) -> dict[int, Labels]:
    option, names = "categories", schema.feature_names
    if not isinstance(given, Mapping):
        cause = f"{option} must map feature names to lists of labels, not {brief(given)}"
        raise InputError(cause, option=option)
    matches = Names(schema).matches(list(given)) if names else []
    features = {at: feature for feature, places in enumerate(matches) for at in places}
    found = dict(schema.categories)
    for at, (key, labels) in enumerate(given.items()):
        is_number = isinstance(key, Integral) and 0 <= int(key) < schema.n_features
        if (feature := features.get(at, int(key) if is_number else None)) is None:
            known = f"its features are {brief_list(names)}" if names else "give its names too, or use numbers"
            cause = f"{option} names {brief(key)}, which is no feature of the model: {known}"
            raise InputError(cause, option=option)
        if found.get(feature) == "hashed":
            cause = f"{option} names {brief(key)}, but CatBoost takes its labels as they are"
            raise InputError(cause, feature=key, option=option)
        found[feature] = _labels(labels, f"{option}[{key!r}]")
    return found


def _labels(given: Any, what: str) -> Labels:
    if isinstance(given, range) and given.start == 0 and given.step == 1:
        return "codes"
    labels = []
    for item in _in_order(given, "categories", what):
        try:
            label = as_label(item)
        except BadValue:
            label = None
        if label is None or label != label:
            cause = f"{what} has {brief(item)}, but a label is a string, a number, a time or an interval"
            raise InputError(cause, option="categories")
        labels.append(label)
    _check_distinct(labels, "categories", what)
    return tuple(labels)
