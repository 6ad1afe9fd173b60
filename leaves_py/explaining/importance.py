"""Feature importance, as the trainers count it."""

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.explaining.players import Players
from leaves_py.explaining.term import Term
from leaves_py.forest.arrays import Array, owners
from leaves_py.forest.forest import Forest

KINDS = ("gain", "split", "cover")


def feature_importance(terms: list[Term], n_features: int, kind: str) -> Array:
    """float64 (F,): the total gain, the number, or the total cover of each feature's splits."""
    if kind not in KINDS:
        raise InputError(f"kind must be 'gain', 'split' or 'cover', not {kind!r}", option="kind")
    return _credited([(term, _weights(term.forest, kind)) for term in _with_trees(terms)], n_features)


def as_the_trainer_weighs(terms: list[Term], n_features: int, trainer: str) -> Array:
    """What the trainers' estimators call `feature_importances_`."""
    terms = _with_trees(terms)
    if trainer == "lightgbm":
        return feature_importance(terms, n_features, "split")
    kind = "split" if any(term.forest.trees.gain is None for term in terms) else "gain"
    weighed = [(term, _weights(term.forest, kind)) for term in terms]
    for term, weights in weighed:
        if term.forest.average == "raw":  # each tree counts alike
            tree = owners(term.forest.trees.split_starts)
            weights /= np.maximum(np.bincount(tree, weights), np.finfo(float).tiny)[tree]
    found = _credited(weighed, n_features)
    if trainer == "xgboost":  # the mean gain of a split
        found /= np.maximum(feature_importance(terms, n_features, "split"), 1)
    return np.asarray(found / (found.sum() or 1))


def _with_trees(terms: list[Term]) -> list[Term]:
    if not (found := [term for term in terms if term.forest.linear_model is None]):
        raise ModelError("a linear model has no splits to count; use explain() to weigh its features")
    return found


def _credited(weighed: list[tuple[Term, Array]], n_features: int) -> Array:
    total = np.zeros(n_features)
    for term, weights in weighed:
        forest, players = term.forest, Players(term.forest, n_features, term.sources)
        player = players.of_used[forest.used_numbers[forest.trees.feature] - 1]
        total += players.shared(np.bincount(player, weights, players.count), 0)
    return total


def _weights(forest: Forest, kind: str) -> Array:
    """A new float64 array, with a number for each split."""
    trees = forest.trees
    weights = trees.gain if kind == "gain" else trees.split_cover
    if kind == "split" or not len(trees.feature):
        weights = np.ones(len(trees.feature))
    elif kind == "cover" and trees.children is None and trees.leaf_cover is not None:
        # Every row meets every split of an oblivious tree.
        weights = np.bincount(owners(trees.leaf_starts), trees.leaf_cover, len(trees))[
            owners(trees.split_starts)
        ]
    if weights is None:
        raise ModelError(f"the model's file does not hold the {kind} of its splits; use kind='split'")
    if not forest.counts_idle_splits and trees.gain is not None:
        weights = np.where(trees.gain > 0, weights, 0)
    return weights.astype(np.float64)
