"""What the readers of wrappers share."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.head import Head
from leaves_py.forest.heads import Widened
from leaves_py.forest.schema import Label
from leaves_py.readers.objects.parts import Part

Read: TypeAlias = Callable[[Part], Ensemble]

SEARCHES = ("GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV")
_DECIDERS = ("GradientBoosting", "HistGradientBoosting", "AdaBoost", "LogisticRegression", "RidgeClassifier")
# The attribute that holds the estimator whose `decision_function` a wrapper has.
_DELEGATES = {
    **dict.fromkeys(SEARCHES, ("best_estimator_",)),
    **dict.fromkeys(
        ("FrozenEstimator", "FixedThresholdClassifier", "TunedThresholdClassifierCV"),
        ("estimator_", "estimator"),
    ),
    **dict.fromkeys(("BaggingClassifier", "OneVsRestClassifier"), ("estimators_",)),
    "StackingClassifier": ("final_estimator_",),
    "Pipeline": ("steps",),
}


def decides(model: Part) -> bool:
    """Whether a classifier has a `decision_function`, which wrappers use in place of its probabilities."""
    while (inner := model.get(*_DELEGATES.get(model.short_name, ()))) is not None:
        while isinstance(inner.value, list | tuple) and inner.value:
            inner = inner.items()[-1]
        model = inner
    if model.class_in("lightgbm"):  # the method and this attribute both came with 4.7
        return model.get("_fitted_with_feature_names") is not None
    return model.class_in("sklearn").startswith(_DECIDERS)


def names_of(model: Part) -> tuple[str, ...] | None:
    return None if (names := model.get("feature_names_in_")) is None else names.texts()


def described(objective: str, members: Sequence[Head], classes: tuple[Label, ...] | None) -> dict[str, Any]:
    """The fields that every head over other members has."""
    trainers = dict.fromkeys(link.trainer for member in members for link in member.links())
    return {
        "members": tuple(members),
        "task": "regression" if classes is None else "binary" if len(classes) == 2 else "multiclass",
        "classes": classes,
        "trainer": "+".join(trainers),
        "objective": objective,
    }


def widened(member: Head, among: Sequence[Label], classes: tuple[Label, ...]) -> Head:
    """A member that may lack some of the `classes`. It calls them by the labels that it is `among`."""
    if member.n_answers == len(classes) == len(set(member.labels)):
        return member
    places = np.array([among.index(own) if own in among else -1 for own in member.labels], np.int64)
    return Widened(places=places, **described(member.objective, [member], classes))
