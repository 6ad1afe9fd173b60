"""Opens the files, parts and objects that the options of `load` name, and applies the options in order."""

import os
from collections.abc import Iterable, Mapping, Set
from typing import Any

from leaves_py.errors import InputError, ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.inputs.options import with_options
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.unpack import containers
from leaves_py.readers.unpack.lists import labels_in
from leaves_py.runtime.lazy import importing


def with_load_options(
    ensemble: Ensemble,
    *,
    preprocess: object = None,
    dummies: object = None,
    feature_names: Any = None,
    target: object = None,
    classes: Any = None,
    categories: Any = None,
    unseen: str | None = None,
    missing: float | None = None,
) -> Ensemble:
    if _is_stored(feature_names):
        feature_names = labels_in(_opened(feature_names, "feature_names"), "feature_names")
    # These describe what the model itself was trained on, so they come before any step.
    ensemble = with_options(
        ensemble, feature_names=feature_names, categories=categories, unseen=unseen, missing=missing
    )
    if preprocess is not None or dummies is not None:
        with importing:
            from leaves_py.readers.steps import with_preprocess

        ensemble = with_preprocess(ensemble, _steps(preprocess), _columns(dummies))
        ensemble = with_options(ensemble, feature_names=None, categories=None, unseen=unseen, missing=None)
    if target is not None or classes is not None:
        with importing:
            from leaves_py.readers.wrappers import with_classes, with_target

        if target is not None:
            named = isinstance(target, str) and (target in ("log", "log1p") or not os.path.exists(target))
            ensemble = with_target(ensemble, str(target) if named else _opened(target, "target"))
        if classes is not None:
            is_list = isinstance(classes, Iterable) and not (
                _is_stored(classes) or isinstance(classes, Set | Mapping)
            )
            part = _opened(list(classes) if is_list else classes, "classes")
            if encoded := part.class_in("sklearn") == "LabelEncoder":
                if (found := part.get("classes_")) is None:
                    raise InputError("the LabelEncoder is not fitted. Call `fit` first.", option="classes")
                part = found
            ensemble = with_classes(ensemble, labels_in(part, "classes"), encoded=encoded)
    return ensemble


def _is_stored(given: object) -> bool:
    return isinstance(given, str | bytes | os.PathLike | Part) or hasattr(type(given), "read")


def _opened(given: object, option: str) -> Part:
    if isinstance(given, str) and option in ("feature_names", "classes") and not os.path.exists(given):
        raise InputError(
            f"{option} must be a list in training order, or a file; there is none at {given!r:.200}",
            option=option,
        )
    try:
        part = containers.part_of(given)
        if option in ("preprocess", "target"):
            containers.require_object(part)
    except ModelError as error:
        where = given if isinstance(given, str | os.PathLike) else option
        raise error.within(f"in {where}") from None
    return part


def _steps(given: object) -> list[Part | dict[str, Part]]:
    """A list, given or stored, stands for its items."""
    steps: list[Part | dict[str, Part]] = []
    for item in [] if given is None else given if isinstance(given, list | tuple) else [given]:
        if isinstance(item, Mapping):
            steps.append({column: _opened(step, "preprocess") for column, step in item.items()})
        elif isinstance((part := _opened(item, "preprocess")).value, list | tuple):
            steps += part.items()
        else:
            steps.append(part)
    return steps


def _columns(given: object) -> list[str]:
    columns = (
        []
        if given is None
        else [given]
        if isinstance(given, str) or not isinstance(given, Iterable)
        else list(given)
    )
    if not all(isinstance(column, str) for column in columns):
        raise InputError(f"dummies must be a list of column names, not {given!r:.100}", option="dummies")
    return list(map(str, columns))
