"""XGBoost models: JSON, UBJSON, the legacy binary, and the memory snapshots inside pickles."""

import re
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest, LinearModel
from leaves_py.forest.limits import MAX_FEATURES, MAX_LEAVES, MAX_OUTPUTS
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.forest.trees import Trees, no_trees
from leaves_py.readers import NotAModel
from leaves_py.readers.objects.classes import with_wrapper_classes
from leaves_py.readers.parsing import _json, _ubjson
from leaves_py.readers.parsing._numbers import to_float32
from leaves_py.readers.parsing._table import Table
from leaves_py.readers.parsing.fields import count, damaged, even_rounds, member
from leaves_py.readers.xgboost import binary
from leaves_py.readers.xgboost.labels import read_schema
from leaves_py.readers.xgboost.objectives import Version, base_margin, objective_of
from leaves_py.readers.xgboost.trees import NodeLists, build_trees, new_table, read_table

UBJSON = re.compile(rb"\{[LlIUi$#]")
ARRAYS = {
    **dict.fromkeys(("weights", "weight_drop"), "f4"),
    **dict.fromkeys(("tree_info", "iteration_indptr", "feature_segments", "offsets", "sorted_idx"), "i4"),
}


def read(data: bytes | BinaryIO, wrapper: Mapping[str, Any] | None = None) -> Ensemble:
    """Read a model in any of XGBoost's formats. Only UBJSON may be an open file.

    `wrapper` holds the attributes of the scikit-learn wrapper that owns the model, or nothing for a bare
    Booster. By default the file says which of the two saved it.
    """
    is_json = isinstance(data, bytes) and not UBJSON.match(data)
    parse: Callable[..., Any] = _json.parse if is_json else _ubjson.parse
    if isinstance(data, bytes) and binary.recognises(data):
        document = binary.parse(data)
    else:
        document = parse(data, {**ARRAYS, "trees": new_table()})
    if not isinstance(document, dict):
        raise damaged("the document is not an object")
    document = member(document, "Model", dict, document)
    ensemble = _read_document(document, lambda table: parse(data, {"trees": table}))

    attributes = member(document["learner"], "attributes", dict, {})
    if wrapper is None and "scikit_learn" in attributes:
        wrapper = _json.parse(member(attributes, "scikit_learn", str).encode(errors="replace"))
        if not isinstance(wrapper, dict):
            raise damaged("the attribute 'scikit_learn' is not an object")
    elif not wrapper:
        wrapper = None
    version = tuple(document["version"])
    try:
        noted = _noted_rounds(attributes, version)
    except ModelError:
        if wrapper is not None:
            raise
        noted = 0  # a Booster predicts without its attributes, which users may set to anything
    # Up to 1.3 a wrapper keeps its own limit, whatever an earlier fit has left in the Booster.
    best = 0 if wrapper is None else noted if version >= (1, 4) else _limit(wrapper)
    n_rounds = ensemble.forest.n_iterations  # a model that was sliced can name a round that it no longer has
    if 0 < best < n_rounds:
        ensemble = ensemble.changed(best_iterations=best)
    elif "best_score" in attributes and 0 < noted <= n_rounds:  # 1.4 to 1.7 note the last round of any fit
        ensemble = ensemble.changed(noted_iterations=noted)
    return ensemble if wrapper is None else _with_wrapper(ensemble, wrapper)


def _noted_rounds(attributes: dict[str, Any], version: Version) -> int:
    """The rounds up to the best one, or 0."""
    if version < (1, 6) and (limit := _limit(attributes)):
        return limit
    if "best_iteration" in attributes or "best_score" in attributes:
        return count(attributes, "best_iteration", MAX_LEAVES) + 1
    return 0


def _limit(owner: Mapping[str, Any]) -> int:
    """Before 1.6 each parallel tree counts as a round, as it does in this limit."""
    return 0 if owner.get("best_ntree_limit") is None else count(dict(owner), "best_ntree_limit", MAX_LEAVES)


def _with_wrapper(ensemble: Ensemble, state: Mapping[str, Any]) -> Ensemble:
    missing = state.get("missing")
    if not isinstance(missing, int | float | None):
        raise ModelError("the XGBoost wrapper's 'missing' is not a number")
    if missing is not None and missing == missing:
        ensemble = ensemble.changed(missing=float(missing))
    classifies = "n_classes_" in state or state.get("_estimator_type") == "classifier"
    if classifies and ensemble.head.task == "regression":
        ensemble = ensemble.changed(task="binary")
    # The wrapper compares whatever the objective gives with 0.5, even a raw score.
    return with_wrapper_classes(ensemble.changed(class_rule="probability"), state.get("classes_"))


def _read_document(document: dict[str, Any], reread: Callable[[Table], object]) -> Ensemble:
    learner = member(document, "learner", dict)
    if "learner_train_param" in learner:
        raise NotAModel("this is the output of save_config, which holds no trees; use booster.save_model")
    version = tuple(member(document, "version", list))
    if len(version) != 3 or not all(isinstance(part, int | float) for part in version):
        raise damaged("'version' is not three numbers")
    parameters = member(learner, "learner_model_param", dict)
    n_features = count(parameters, "num_feature", MAX_FEATURES)
    n_classes = count(parameters, "num_class", MAX_OUTPUTS)
    n_outputs = max(n_classes, count(parameters, "num_target", MAX_OUTPUTS, 1), 1)

    settings = member(learner, "objective", dict)
    name = member(settings, "name", str)
    objective = objective_of(name, version)
    stated = count(
        member(settings, "softmax_multiclass_param", dict, {}), "num_class", MAX_OUTPUTS, n_classes
    )
    if objective.task == "multiclass" and max(stated, 1) != n_outputs:
        raise damaged(f"the objective has {stated} classes, but the model has {n_outputs} outputs")
    base = base_margin(_base_score(parameters, n_outputs), objective, version)

    booster = member(learner, "gradient_booster", dict)
    kind = member(booster, "name", str)
    if kind not in ("gbtree", "dart", "gblinear"):
        raise ModelError(f"the XGBoost booster {kind[:60]!r} is not supported")
    model = member(member(booster, "gbtree", dict) if kind == "dart" else booster, "model", dict)
    if kind == "gblinear":
        linear, trees, rounds = (
            _read_linear(model, n_features, n_outputs),
            no_trees(np.float32),
            np.zeros(1, np.int64),
        )
        base = np.full_like(base, base[0])  # XGBoost gives every output the first margin
    else:
        linear, trees = None, _read_trees(booster, model, n_outputs, version, reread)
        rounds = _read_rounds(model, trees, n_outputs)
    schema = read_schema(learner, model, trees, n_features, version)
    forest = Forest(
        reading=Reading(n_features=n_features, precision="float32", codes_can_be_missing=True, absent=np.nan),
        trees=trees,
        linear_model=linear,
        base=base,
        base_last=linear is None and version < ((1, 4) if kind == "dart" else (1, 3)),
        iteration_starts=rounds,
    )
    link = Link(
        forest=forest,
        transform=objective.transform,
        task=objective.task,
        class_rule="score" if name.endswith("binary:logitraw") else "probability",
        trainer="xgboost",
        objective=name,
    )
    return Ensemble(schema, link)


def _base_score(parameters: dict[str, Any], n_outputs: int) -> Array:
    text = member(parameters, "base_score", str).encode(errors="replace")
    scores = [to_float32(part.strip()) for part in text.strip(b"[]").split(b",", n_outputs)]
    if None in scores or len(scores) not in (1, n_outputs):
        raise damaged(f"'base_score' does not give a number for each of the {n_outputs} outputs")
    return np.full(n_outputs, scores, np.float32)


def _read_linear(model: dict[str, Any], n_features: int, n_outputs: int) -> LinearModel:
    weights = member(model, "weights", np.ndarray)
    if len(weights) != (n_features + 1) * n_outputs or np.isnan(weights).any():
        raise damaged(f"'weights' does not give a number for {n_features} features and {n_outputs} outputs")
    weights = weights.reshape(-1, n_outputs)
    return LinearModel(weights=weights[:-1], bias=weights[-1])


def _read_trees(
    booster: dict[str, Any],
    model: dict[str, Any],
    n_outputs: int,
    version: Version,
    reread: Callable[[Table], object],
) -> Trees:
    nodes = model.get("trees")
    if not isinstance(nodes, NodeLists):
        nodes = read_table(member(model, "trees", Table), n_outputs, reread)
    n_trees = len(nodes.starts) - 1
    stated = count(member(model, "gbtree_model_param", dict), "num_trees", MAX_LEAVES)
    if stated != n_trees:
        raise damaged(f"the file announces {stated} trees, but holds {n_trees}")

    # From 3.3 dart is named gbtree, and from 3.4 its weights are inside the model.
    holder = model if "weight_drop" in model else booster
    weights = None
    if booster["name"] == "dart" or "weight_drop" in holder:
        weights = member(holder, "weight_drop", np.ndarray)
    output = member(model, "tree_info", np.ndarray)
    for key, values in (("tree_info", output), ("weight_drop", weights)):
        if values is not None and len(values) != n_trees:
            raise damaged(f"{key!r} has {len(values)} entries for {n_trees} trees")
    if n_trees and nodes.leaf_vectors is None:
        inside = output.min() >= 0 and output.max() < n_outputs
        if not inside or np.ptp(np.bincount(output, minlength=n_outputs)):
            raise damaged(f"'tree_info' does not share the trees evenly among {n_outputs} outputs")
    return build_trees(nodes, output, weights, version)


def _read_rounds(model: dict[str, Any], trees: Trees, n_outputs: int) -> Array:
    parallel = count(model["gbtree_model_param"], "num_parallel_tree", MAX_LEAVES, 1)
    per_output = n_outputs // trees.value.shape[1]
    if "iteration_indptr" not in model:
        # The setting is the last that was used, and earlier rounds may have had another.
        whole = parallel and len(trees) % (per_output * parallel) == 0
        return even_rounds(len(trees), per_output * parallel if whole else per_output)
    starts = member(model, "iteration_indptr", np.ndarray).astype(np.int64)
    sizes = np.diff(
        starts[1:]
    )  # only the first round is likely to differ on purpose, as a forest to boost from
    if len(sizes) > 1 and sizes[sizes != per_output * parallel].tolist() == [2 * per_output * parallel]:
        raise damaged("'iteration_indptr' has lost an entry")
    return starts
