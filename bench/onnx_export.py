"""Writes a scikit-learn model for ONNX Runtime at its fastest: one tree operator with one target."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from leaves_py.forest.arrays import owners
from leaves_py.loading import read_ensemble


def from_sklearn(estimator: Any, takes_nan: bool) -> Any:
    head = read_ensemble(estimator).link.predicted()
    forest = head.forest
    trees = forest.trees
    split_tree, leaf_tree = owners(trees.split_starts), owners(trees.leaf_starts)
    n_splits = np.diff(trees.split_starts)
    split_id = np.arange(len(split_tree)) - trees.split_starts[split_tree]
    leaf_id = np.arange(len(leaf_tree)) - trees.leaf_starts[leaf_tree] + n_splits[leaf_tree]
    child = np.where(trees.children < 0, ~trees.children + n_splits[split_tree, None], trees.children)
    order = np.argsort(np.r_[split_tree, leaf_tree], kind="stable")
    limit = np.nextafter(np.nan_to_num(trees.threshold, nan=np.inf), -np.inf).clip(-3e38, 3e38)
    nearest = limit.astype(np.float32)

    def nodes(splits: Any, leaves: Any = 0) -> Any:
        return np.r_[splits, np.broadcast_to(leaves, leaf_id.shape)][order].tolist()

    operator = helper.make_node(
        "TreeEnsembleRegressor",
        ["rows"],
        ["raw"],
        domain="ai.onnx.ml",
        n_targets=1,
        aggregate_function="AVERAGE" if forest.average == "raw" else "SUM",
        base_values=forest.base.tolist(),
        nodes_treeids=nodes(split_tree, leaf_tree),
        nodes_nodeids=nodes(split_id, leaf_id),
        nodes_modes=["BRANCH_LEQ" if is_split else "LEAF" for is_split in order < len(split_id)],
        nodes_featureids=nodes(trees.feature),
        nodes_values=nodes(np.where(nearest > limit, np.nextafter(nearest, -np.inf), nearest)),
        nodes_truenodeids=nodes(child[:, 0]),
        nodes_falsenodeids=nodes(child[:, 1]),
        nodes_missing_value_tracks_true=nodes(trees.default_left & takes_nan),
        target_treeids=leaf_tree.tolist(),
        target_nodeids=leaf_id.tolist(),
        target_ids=[0] * len(leaf_id),
        target_weights=trees.value[:, 0].tolist(),
    )
    link = helper.make_node("Sigmoid" if head.transform == "sigmoid" else "Identity", ["raw"], ["scores"])
    rows = helper.make_tensor_value_info("rows", TensorProto.FLOAT, [None, estimator.n_features_in_])
    scores = helper.make_tensor_value_info("scores", TensorProto.FLOAT, [None, 1])
    graph = helper.make_graph([operator, link], "trees", [rows], [scores])
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=versions, ir_version=8)
