"""The named parts of pipelines and wrappers."""

from typing import Any

from leaves_py.readers.objects.parts import Part

_NAMED = ("steps", "transformers_", "transformer_list")  # lists of (name, estimator, ...)
# The first of these groups that a wrapper has: in later ones, the same names are unfitted templates.
_ATTRIBUTES = (
    ("best_estimator_",),
    ("regressor_", "transformer_"),
    ("calibrated_classifiers_",),
    ("estimators_", "final_estimator_"),
    ("boosters",),
    ("estimator_",),
    ("estimator",),
    ("base_estimator",),
)
_LISTS = ("calibrated_classifiers_", "estimators_", "boosters")  # whose members go by position


def is_pipeline(part: Part) -> bool:
    return "Pipeline" in (part.class_in("sklearn"), part.class_in("imblearn"))


def is_sampler(part: Part) -> bool:
    """One of imbalanced-learn's steps that act only in training."""
    return bool(part.class_in("imblearn")) and not part.short_name.endswith(("Pipeline", "Classifier"))


def members(part: Part) -> dict[Any, Part]:
    """The steps of a pipeline, or the fitted estimators of a wrapper. Anything else has none."""
    if not (
        part.class_in("sklearn") or part.class_in("imblearn") or part.class_in("lightgbm") == "CVBooster"
    ):
        return {}
    if named := part.get(*_NAMED):
        return {name.text(): member for name, member, *_ in (pair.several(2, 3) for pair in named.items())}
    for group in _ATTRIBUTES:
        found: dict[Any, Part] = {}
        for name in group:
            if (member := part.get(name)) is None:
                continue
            if name not in _LISTS:
                found[name.rstrip("_")] = member
            elif by_name := part.get("named_estimators_"):
                found |= by_name.entries()
            else:
                found |= enumerate(map(_uncalibrated, member.items()))
        if found:
            return found
    return {}


def _uncalibrated(member: Part) -> Part:
    is_fold = member.short_name == "_CalibratedClassifier"
    return member.field("estimator", "base_estimator") if is_fold else member
