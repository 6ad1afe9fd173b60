"""Wrappers round one classifier: searches, calibration, thresholds and labels."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.forest.arrays import starts_of
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.head import Head
from leaves_py.forest.heads import Isotonic, Mean, Sigmoid, Temperature, Threshold
from leaves_py.forest.schema import Label
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps import joined
from leaves_py.readers.wrappers.members import Read, decides, described, widened

# The metrics whose `pos_label` is 1 unless it is given.
_FAVOUR_ONE = (
    "f1_score",
    "fbeta_score",
    "precision_score",
    "recall_score",
    "jaccard_score",
    "average_precision_score",
)


def read_search(model: Part, read: Read) -> Ensemble:
    if model.get("cv_results_") and not model.get("best_estimator_"):
        raise ModelError(f"the {model.path} holds no model, as it was fitted with refit=False")
    return read(model.fitted("best_estimator_"))


def read_calibrated(model: Part, read: Read) -> Ensemble:
    folds, classes = model.fitted("calibrated_classifiers_").items(), model.field("classes_").labels()
    estimators = [fold.field("estimator", "base_estimator") for fold in folds]
    schema, members = joined([read(estimator) for estimator in estimators])
    heads = []
    for fold, estimator, member in zip(folds, estimators, members, strict=True):
        among = fold.field("classes", "classes_").labels()
        head = _calibration(fold, member, decides(estimator), model.release() >= (1, 10), classes)
        heads.append(widened(head, among, classes))
    if len(heads) == 1:
        return Ensemble(schema, heads[0])
    return Ensemble(schema, Mean(weights=np.ones(len(heads)), **described(model.short_name, heads, classes)))


def _calibration(
    fold: Part, member: Head, by_decision: bool, recent: bool, classes: tuple[Label, ...]
) -> Head:
    curves, method = fold.field("calibrators", "calibrators_").items(), fold.field("method").text()
    if member.n_answers != len(classes) and (method == "temperature" or member.n_answers <= 2):
        raise ModelError(
            f"{fold.path} saw only {member.n_answers} of the {len(classes)} classes; use fewer folds"
        )
    fields = described(
        "CalibratedClassifierCV", [member], classes if member.n_answers == len(classes) else member.labels
    )
    if recent:  # from 1.10 it prefers probabilities to a decision function
        by_decision = not member.has_probabilities
    fields["response"] = "decision" if by_decision else "probability"
    fields["logits"] = recent and not by_decision and method != "isotonic"
    if not curves or method not in ("sigmoid", "isotonic", "temperature"):
        raise fold.damaged("has no known calibrators")
    if method == "temperature":
        return Temperature(inverse_temperature=float(curves[0].field("beta_").floats().sum()), **fields)
    if method == "sigmoid":
        slopes, intercepts = (np.array([one.field(name).number() for one in curves]) for name in ("a_", "b_"))
        return Sigmoid(slopes=slopes, intercepts=intercepts, **fields)
    scores = [curve.field("X_thresholds_", "_necessary_X_").array("f", 1) for curve in curves]
    return Isotonic(
        starts=starts_of([len(own) for own in scores]),
        scores=np.concatenate(scores),
        probabilities=np.concatenate(
            [curve.field("y_thresholds_", "_necessary_y_").floats() for curve in curves]
        ),
        **fields,
    )


def read_threshold(model: Part, read: Read) -> Ensemble:
    tuned = model.short_name.startswith("Tuned")
    estimator = model.fitted("estimator_") if tuned else model.field("estimator_", "estimator")
    inner, method = read(estimator), model.field("response_method").text()
    by_decision = method == "decision_function" or (method == "auto" and not inner.head.has_probabilities)
    found = model.field("best_threshold_" if tuned else "threshold")
    threshold = (0.0 if by_decision else 0.5) if isinstance(found.value, str) else found.number()
    label = (
        _tuned_for(model.field("_curve_scorer"))
        if tuned
        else (given := model.get("pos_label")) and given.label()
    )
    classes = inner.head.labels
    if label is not None and label not in classes:
        raise model.damaged("has a positive label that is not one of its classes")
    response: Literal["decision", "probability"] = "decision" if by_decision else "probability"
    fields = described(model.short_name, [inner.head], classes)
    positive: Literal[0, 1] = 0 if label == classes[0] else 1
    return Ensemble(
        inner.schema, Threshold(response=response, threshold=threshold, positive=positive, **fields)
    )


def _tuned_for(scorer: Part) -> Any:
    """The label that the metric takes for the positive one, if it names one."""
    if hasattr(scorer.value, "_get_pos_label"):  # a live one
        return scorer.value._get_pos_label()
    if "pos_label" in (options := scorer.field("_kwargs").entries()):
        return options["pos_label"].label()
    if not (name := scorer.field("_score_func").global_name or "a function").startswith("sklearn."):
        raise ModelError(
            f"the threshold was tuned for {name}, whose positive class the file does not hold. "
            "If you trust the file, unpickle it and load the estimator."
        )
    return 1 if name.rpartition(".")[2] in _FAVOUR_ONE else None


def with_classes(ensemble: Ensemble, labels: tuple[Label, ...], *, encoded: bool = False) -> Ensemble:
    """`encoded` says that the labels are a `LabelEncoder`'s, of which training may have seen only some."""
    head = ensemble.head
    if head.task == "regression":
        raise InputError(
            f"classes is for classifiers, but the objective is {head.objective!r}", option="classes"
        )
    own, codes = head.labels, range(len(labels))
    if len(set(labels)) < len(labels):
        raise InputError("classes has a label more than once", option="classes")
    if all(label in codes for label in own) and (encoded or len(labels) == len(set(own))):
        labels = tuple(labels[codes.index(label)] for label in own)  # type: ignore[arg-type]
    elif len(labels) != len(own):
        raise InputError(
            f"classes has {len(labels)} labels, but the model has {len(own)} classes", option="classes"
        )
    elif set(labels) == set(own) and labels != own:
        raise InputError(
            f"classes puts the model's own labels in another order than {own}; leave it out", option="classes"
        )
    return replace(ensemble, head=replace(head, classes=labels))
