"""Feature importance, as the trainers count it."""

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.forest.arrays import Array, owners
from leaves_py.forest.forest import Forest
from leaves_py.forest.trees import Trees

KINDS = ("gain", "split", "cover")


def feature_importance(forest: Forest, kind: str) -> Array:
    """float64 (F,): the total gain, the number, or the total cover of each feature's splits."""
    if kind not in KINDS:
        raise InputError(f"kind must be 'gain', 'split' or 'cover', not {kind!r}")
    if forest.linear_model is not None:
        raise ModelError("a linear model has no splits to count; use explain() to weigh its features")
    trees = forest.trees
    features = forest.reading.source_features[trees.feature]
    if (features < 0).any():
        raise ModelError(
            "the model splits on combinations of features, which no one feature can be credited with; "
            "train CatBoost with max_ctr_complexity=1"
        )
    weights = np.ones(len(features)) if kind == "split" else trees.gain if kind == "gain" else _cover(trees)
    if weights is None:
        if len(features):
            raise ModelError(f"the model's file does not hold the {kind} of its splits; use kind='split'")
        weights = np.zeros(0)
    if not forest.counts_idle_splits and trees.gain is not None:
        weights = np.where(trees.gain > 0, weights, 0)
    return np.bincount(features, weights, forest.reading.n_features).astype(np.float64)


def _cover(trees: Trees) -> Array | None:
    if trees.children is None and trees.leaf_cover is not None:
        # Every row meets every split of an oblivious tree.
        totals = np.bincount(owners(trees.leaf_starts), trees.leaf_cover, len(trees))
        return totals[owners(trees.split_starts)]
    return trees.split_cover
