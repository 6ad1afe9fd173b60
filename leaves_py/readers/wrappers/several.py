"""Wrappers round several models."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.head import Head
from leaves_py.forest.heads import Mean, Median, OneVsRest, Response, Stack, Targets, Vote
from leaves_py.forest.link import Link
from leaves_py.forest.schema import Label, Schema
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps import joined, selected
from leaves_py.readers.wrappers.linear import linear_forest
from leaves_py.readers.wrappers.members import Read, decides, described, names_of, widened

_RESPONSES: dict[str, Response] = {"predict_proba": "probability", "decision_function": "decision"}


def _estimators(model: Part) -> list[Part]:
    if not (found := [part for part in model.fitted("estimators_").items() if not _is_dropped(part)]):
        raise model.damaged("has no members")
    return found


def _is_dropped(part: Part) -> bool:
    return part.value is None or isinstance(part.value, str)


def _classes(model: Part) -> tuple[Label, ...] | None:
    return model.field("classes_").labels() if model.short_name.endswith("Classifier") else None


def _joined(model: Part, ensembles: list[Ensemble]) -> tuple[Schema, tuple[Head, ...]]:
    """A wrapper that hands arrays to its members is the only one to know the names."""
    schema, heads = joined(ensembles)
    return replace(schema, feature_names=schema.feature_names or names_of(model)), heads


def averaged(ensembles: Sequence[Ensemble], weights: Array, objective: str = "average") -> Ensemble:
    first = ensembles[0].head
    kinds = [(h.task == "regression", h.n_answers, h.n_targets) for h in (one.head for one in ensembles)]
    for number, one in enumerate(ensembles):
        if kinds[number] != kinds[0] or one.head.labels != first.labels:
            raise InputError(
                f"model {number} predicts {_told(one.head)}, but model 0 predicts {_told(first)}"
            )
    schema, heads = joined(list(ensembles))
    classes = None if first.task == "regression" else first.labels
    return Ensemble(schema, Mean(weights=weights, **described(objective, heads, classes)))


def _told(head: Head) -> str:
    if head.task == "regression":
        return f"{head.n_outputs} number{'s' * (head.n_outputs > 1)}"
    return f"the classes {head.labels}" + f" for {head.n_targets} targets" * (head.n_targets > 1)


def read_cv_booster(model: Part, read: Read) -> Ensemble:
    """LightGBM gives a list with each fold's predictions; this gives their mean."""
    if not (folds := [read(booster) for booster in model.field("boosters").items()]):
        raise ModelError("the CVBooster holds no boosters")
    return averaged(folds, np.ones(len(folds)), "CVBooster")


def read_voting(model: Part, read: Read) -> Ensemble:
    schema, heads = _joined(model, [read(part) for part in _estimators(model)])
    weights = np.ones(len(heads))
    if given := model.get("weights"):
        kept = [not _is_dropped(pair.several(2)[1]) for pair in model.field("estimators").items()]
        weights = np.array([w for w, keep in zip(given.floats(), kept, strict=False) if keep], np.float64)
    fields = described(model.short_name, heads, _classes(model))
    hard = fields["classes"] is not None and model.field("voting").text() == "hard"
    return Ensemble(schema, Vote(weights=weights, **fields) if hard else Mean(weights=weights, **fields))


def read_bagging(model: Part, read: Read) -> Ensemble:
    parts, subsets = _estimators(model), model.field("estimators_features_").items()
    n_features, names = model.field("n_features_in_", "n_features_").count(), names_of(model)
    model.budget.spend(n_features * (64 + 8 * len(parts)))
    if len(subsets) != len(parts):
        raise model.damaged("does not have one list of features for each member")
    schema, heads = joined(
        [
            selected(read(part), own.array("i", 1), n_features, names)
            for part, own in zip(parts, subsets, strict=True)
        ]
    )
    classes, weights = _classes(model), np.ones(len(heads))
    members = heads if classes is None else [widened(head, range(len(classes)), classes) for head in heads]
    fields = described(model.short_name, members, classes)
    kind = Mean if heads[0].has_probabilities else Vote
    return Ensemble(schema, kind(weights=weights, decides=classes is not None and decides(model), **fields))


def read_adaboost(model: Part, read: Read) -> Ensemble:
    schema, heads = _joined(model, [read(part) for part in _estimators(model)])
    weights = model.field("estimator_weights_").floats()
    fields = described(model.short_name, heads, _classes(model))
    if fields["classes"] is None:
        return Ensemble(schema, Median(weights=weights[: len(heads)], **fields))
    real = (algorithm := model.get("algorithm")) is not None and algorithm.text() == "SAMME.R"
    if not real and model.release() < (0, 22):
        raise ModelError("the probabilities of AdaBoost's SAMME before scikit-learn 0.22 are not supported")
    vote = Vote(
        rule="SAMME.R" if real else "SAMME",
        weights=weights[: len(heads)],
        against=model.version() >= (1, 3, 1),
        **fields,
    )
    return Ensemble(schema, vote)


def read_multi_output(model: Part, read: Read) -> Ensemble:
    schema, heads = _joined(model, [read(part) for part in _estimators(model)])
    fields = described(model.short_name, heads, None)
    if model.short_name.endswith("Classifier"):
        each = [head.labels for head in heads]
        shared = len(set(each)) == 1 and len(each[0]) == 2
        fields |= {
            "task": "binary" if shared else "multiclass",
            "classes": each[0] if shared else tuple(chain(*each)),
        }
    return Ensemble(schema, Targets(**fields))


def read_one_vs_rest(model: Part, read: Read) -> Ensemble:
    parts = _estimators(model)
    constants = {i: part for i, part in enumerate(parts) if part.short_name == "_ConstantPredictor"}
    if not (trained := [part for i, part in enumerate(parts) if i not in constants]):
        raise ModelError(f"the {model.path} was fitted on labels that never vary")
    schema, found = _joined(model, [read(part) for part in trained])
    heads = list(found)
    for place, part in constants.items():  # for a label that every row has, or none
        empty = linear_forest(np.zeros((schema.n_features, 1)), np.zeros(1))
        forest = replace(empty, linear_model=None, base=part.field("y_").floats()[:1])
        heads.insert(
            place, Link(forest=forest, task="binary", trainer=heads[0].trainer, objective="constant")
        )
    several = model.field("label_binarizer_").field("y_type_").text().startswith("multilabel")
    head = OneVsRest(
        response="decision" if decides(trained[0]) else "probability",
        threshold=0.0 if decides(parts[0]) else 0.5,  # by the first member, even if that is a constant
        last_wins=model.release() < (1, 8),
        **described(model.short_name, heads, (0, 1) if several else _classes(model)),
    )
    return Ensemble(schema, head)


def read_stacking(model: Part, read: Read) -> Ensemble:
    encoder = model.get("_label_encoder")
    if encoder and isinstance(encoder.value, list):
        raise ModelError(
            f"the {model.path} has several targets; wrap one for each in a MultiOutputClassifier"
        )
    ensembles, final = [read(part) for part in _estimators(model)], read(model.field("final_estimator_"))
    methods = [
        method.text()
        for method in model.field("stack_method_").items()
        if method.label() not in (None, "drop")
    ]
    responses = tuple(
        _RESPONSES.get(method) or ("prediction" if one.head.task == "regression" else "class")
        for method, one in zip(methods, ensembles, strict=False)
    )
    if passes := bool((found := model.get("passthrough")) and found.integer()):
        first = ensembles[0].schema
        columns = linear_forest(np.zeros((first.n_features, 1)), np.zeros(1))
        numbers = Schema(n_features=first.n_features, feature_names=first.feature_names)
        ensembles.append(
            Ensemble(numbers, Link(forest=columns, trainer=final.head.trainer, objective="passthrough"))
        )
    if final.schema.categories and final.schema.labels_by_position:
        raise ModelError(f"the final estimator of the {model.path} reads labels, which is not supported")
    schema, heads = _joined(model, ensembles)
    fields = described(model.short_name, heads, _classes(model))
    return Ensemble(
        schema,
        Stack(
            responses=responses, final=final.head, n_columns=final.schema.n_features, passes=passes, **fields
        ),
    )
