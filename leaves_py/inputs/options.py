"""Applies the options of `load` to a model."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from leaves_py.errors import InputError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.schema import Labels, Schema
from leaves_py.inputs.values import BadValue, as_scalar, brief, listed


def with_options(
    ensemble: Ensemble,
    *,
    feature_names: Iterable[str] | None,
    categories: Mapping[Any, Iterable[Any]] | None,
    unseen: str | None,
    missing: float | None,
) -> Ensemble:
    schema = ensemble.schema
    changes: dict[str, Any] = {}
    if feature_names is not None:
        changes["feature_names"] = _names(schema, feature_names)
    if categories is not None:
        changes["categories"] = _categories(
            schema, changes.get("feature_names", schema.feature_names), categories
        )
    if unseen is not None:
        if unseen not in ("missing", "error"):
            raise InputError(f"unseen must be 'missing' or 'error', not {brief(unseen)}")
        changes["unseen"] = unseen
    if missing is not None:
        if not isinstance(missing, Real) or isinstance(missing, bool):
            raise InputError(f"missing must be a number, not {brief(missing)}")
        ensemble = ensemble.changed(missing=float(missing))
    return replace(ensemble, schema=replace(schema, **changes)) if changes else ensemble


def _in_order(items: Any, what: str) -> list[Any]:
    if isinstance(items, str | bytes | set | frozenset) or not isinstance(items, Iterable):
        raise InputError(f"{what} must be a list in training order, not {brief(items)}")
    return list(items)


def _check_distinct(items: Iterable[Any], what: str) -> None:
    if repeated := [item for item, count in Counter(items).items() if count > 1]:
        raise InputError(f"{what} has {listed(repeated)} more than once")


def _names(schema: Schema, given: Iterable[str]) -> tuple[str, ...]:
    names = _in_order(given, "feature_names")
    if others := [name for name in names if not isinstance(name, str)]:
        raise InputError(f"feature_names must be strings, not {listed(others)}")
    if len(names) != schema.n_features:
        raise InputError(
            f"feature_names has {len(names)} names, but the model has {schema.n_features} features"
        )
    _check_distinct(names, "feature_names")
    own = schema.feature_names
    if own is not None and tuple(names) != own and set(names) == set(own):
        raise InputError(
            f"feature_names puts the model's own names in another order than training's, {listed(own)}. "
            "Leave it out: frames and dicts are matched by name"
        )
    return tuple(map(str, names))


def _categories(schema: Schema, names: tuple[str, ...] | None, given: Any) -> dict[int, Labels]:
    if not isinstance(given, Mapping):
        raise InputError(f"categories must map feature names to lists of labels, not {brief(given)}")
    numbers = {name: feature for feature, name in enumerate(names or ())}
    found = dict(schema.categories)
    for key, labels in given.items():
        if isinstance(key, Integral) and 0 <= int(key) < schema.n_features:
            feature = int(key)
        elif (feature := numbers.get(key, numbers.get(str(key).replace(" ", "_"), -1))) < 0:
            known = (
                f"its features are {listed(names)}" if names else "give feature_names= too, or use numbers"
            )
            raise InputError(f"categories names {brief(key)}, which is no feature of the model: {known}")
        if found.get(feature) == "hashed":
            raise InputError(f"categories names {brief(key)}, but CatBoost takes its labels as they are")
        found[feature] = _labels(labels, f"categories[{key!r}]")
    return found


def _labels(given: Any, what: str) -> Labels:
    if isinstance(given, range) and given.start == 0 and given.step == 1:
        return "codes"
    labels = []
    for position, item in enumerate(_in_order(given, what)):
        try:
            label = as_scalar(item, position)
        except BadValue:
            label = None
        if label is None or label != label:
            raise InputError(f"{what} has {brief(item)}, but a label is a string or a number")
        labels.append(next(kind for kind in (bool, int, float, str) if isinstance(label, kind))(label))
    _check_distinct(labels, what)
    return tuple(labels)
