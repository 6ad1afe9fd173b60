"""Single trees, and the forests that average them."""

import math
from typing import Any

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest
from leaves_py.forest.head import Task
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.forest.trees import Nodes
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.sklearn.features import known_codes, read_schema
from leaves_py.readers.sklearn.nodes import NodeList, read_trees


def read_regressor(model: Part) -> Ensemble:
    nodes, values = read_trees(_members(model), model.budget)
    return _average(model, nodes, values[:, :, 0], objective=model.field("criterion").text())


def read_classifier(model: Part) -> Ensemble:
    nodes, values = read_trees(_members(model), model.budget)
    if model.release() < (1, 4):  # the leaves hold weighted counts
        totals = values.sum(axis=2, keepdims=True)
        values /= np.where(totals == 0, 1.0, totals)
    task: Task
    predicted = None
    if values.shape[1] == 1:
        classes, value = model.field("classes_").labels(), values[:, 0]
        task, predicted = ("binary", 1) if values.shape[2] == 2 else ("multiclass", None)
    else:
        per_target = {target.labels() for target in model.field("classes_").items()}
        if len(per_target) != 1 or values.shape[2] != 2:
            raise ModelError(
                f"the {model.path} predicts several targets, which do not all have the same two classes. "
                "Train one model for each target."
            )
        classes, value, task = per_target.pop(), values[:, :, 1], "binary"
    criterion = model.field("criterion").text()
    return _average(
        model, nodes, value, task=task, predicted_output=predicted, classes=classes, objective=criterion
    )


def read_isolation(model: Part) -> Ensemble:
    nodes, _ = read_trees(_members(model), model.budget)
    nodes.gain = None  # the trees are grown on random targets
    release, n_features = model.release(), read_schema(model, "float32").n_features
    if release >= (0, 19) and model.field("_max_features").count() != n_features:
        _map_subsets(model.field("estimators_features_"), nodes)
    n_samples = nodes.tables.column("n_node_samples", np.float64)[nodes.links.leaves]
    path, below = _path_nodes(nodes.links), _expected_depth(n_samples, release)
    length = path + below - 1.0 if release >= (0, 21) else path - 1.0 + below
    scale = float(_expected_depth(model.field("_max_samples", "max_samples_").floats(), release).sum())
    if scale == 0:  # with one sample a tree, every score is -0.5
        length, scale = np.ones_like(length), 1.0
    return _average(
        model,
        nodes,
        length[:, None],
        transform="isolation",
        transform_scale=scale,
        objective="isolation",
        class_threshold=_outlier_score(model),
    )


def _outlier_score(model: Part) -> float:
    """The score below which a row is an outlier. Before 0.22 it could be kept as a shifted threshold."""
    if model.release() < (0, 20):  # which counts a row at the threshold too
        return math.nextafter(model.field("threshold_").number() - 0.5, math.inf)
    is_old = (behaviour := model.get("behaviour")) is not None and behaviour.text() == "old"
    return model.field("offset_").number() + (model.field("_threshold_").number() if is_old else 0.0)


def _members(model: Part) -> list[Part]:
    if model.get("tree_"):
        return [model]
    if not (members := model.field("estimators_").items()):
        raise model.damaged("has no trees")
    return members


def _average(model: Part, nodes: NodeList, value: Array, **outputs: Any) -> Ensemble:
    schema = read_schema(model, "float32")
    trees = nodes.trees(value, known_codes(model, schema))
    forest = Forest(
        reading=Reading(n_features=schema.n_features, precision="float32"),
        trees=trees,
        base=np.zeros(value.shape[1]),
        average="raw",
        iteration_starts=np.arange(len(trees) + 1),
    )
    return Ensemble(schema, Link(forest=forest, trainer="scikit-learn", **outputs))


def _map_subsets(found: Part, nodes: NodeList) -> None:
    subsets = [subset.array("i", 1) for subset in found.items()]
    if len(subsets) != len(nodes.links.split_starts) - 1:
        raise found.damaged("does not have one list of features for each tree")
    starts = starts_of([len(subset) for subset in subsets])
    nodes.map_features(np.concatenate(subsets), starts[:-1], starts[1:])


def _path_nodes(links: Nodes) -> Array:
    """For each leaf, the number of nodes from the root to it, both included."""
    n_splits, n_nodes = len(links.splits), len(links.splits) + len(links.leaves)
    tree, children = owners(links.split_starts)[:, None], links.children
    child = np.where(
        children < 0, n_splits + links.leaf_starts[tree] + ~children, links.split_starts[tree] + children
    )
    # Splits, then leaves, then one node above all roots. Each round doubles the reach of `up`.
    up = np.full(n_nodes + 1, n_nodes)
    up[child] = np.arange(n_splits)[:, None]
    distance = np.append(np.ones(n_nodes), 0.0)
    while (up != n_nodes).any():
        distance, up = distance + distance[up], up[up]
    return distance[n_splits:-1]


def _expected_depth(n: Array, release: tuple[int, int]) -> Array:
    """The mean depth of a failed search in a binary search tree of n items, as that release reckons it."""
    harmonic = np.log(n - 1.0) + np.euler_gamma if release >= (0, 19) else np.log(n) + 0.5772156649
    depth = 2.0 * harmonic - 2.0 * (n - 1.0) / n
    if release < (0, 21):
        return np.where(n <= 1, 1.0, depth)
    return np.select([n <= 1, n == 2], [0.0, 1.0], depth)
