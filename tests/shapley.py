"""The plain definition of SHAP values, by enumeration of subsets, and random forests to try it on."""

import itertools
import math

import numpy as np

from leaves_py.forest.arrays import starts_of
from leaves_py.forest.trees import Trees
from tests import reference
from tests.forests import ensemble_of

GRID = np.array([-np.inf, -2.0, -1.0, -0.1, 0.0, 1e-42, 0.1, 1.0, 2.0, 3.0, np.inf, np.nan])


def random_rows(rng, n_rows, n_features):
    """Values on and beside the boundaries that `random_ensemble` uses."""
    near = np.concatenate([GRID, np.nextafter(GRID[1:-2], 9), np.nextafter(GRID[1:-2], -9), GRID[1:-2] + 0.5])
    return rng.choice(near, (n_rows, n_features))


def random_children(rng, n_splits, chain):
    children, open_links = np.zeros((n_splits, 2), np.int32), [(0, 0), (0, 1)] if n_splits else []
    for split in range(1, n_splits):
        children[open_links.pop(-1 - rng.integers(2 if chain else len(open_links)))] = split
        open_links += [(split, 0), (split, 1)]
    for leaf, link in enumerate(open_links):
        children[link] = ~leaf
    return children


def random_ensemble(rng, n_features, sizes, *, dtype=np.float64, n_outputs=1, width=1, chain=False, **fields):
    """Trees with `sizes` splits, among them sets, odd thresholds and leaves without cover."""
    n_splits, n_leaves = sum(sizes), sum(sizes) + len(sizes)
    set_split = np.flatnonzero(rng.random(n_splits) < 0.25)
    sets = [np.sort(rng.choice(GRID[:-1], rng.integers(6), replace=False)) for _ in set_split]
    trees = Trees(
        split_starts=starts_of(sizes),
        leaf_starts=starts_of(np.add(sizes, 1)),
        output=rng.integers(n_outputs - width + 1, size=len(sizes), dtype=np.int32),
        feature=rng.integers(n_features, size=n_splits, dtype=np.int32),
        threshold=rng.choice(GRID, n_splits),
        default_left=rng.random(n_splits) < 0.5,
        children=np.concatenate([random_children(rng, size, chain) for size in sizes]),
        set_split=set_split,
        set_starts=starts_of([len(bounds) for bounds in sets]),
        set_bounds=np.concatenate([[], *sets]),
        value=rng.normal(size=(n_leaves, width)).astype(dtype),
        leaf_cover=rng.choice([0.0, 1.0, 3.0, 20.0, 1e4], n_leaves),
    )
    return ensemble_of(trees, n_features, rng.normal(size=n_outputs).astype(dtype), **fields)


def expected_score(ensemble, X, known):
    """(n, outputs): the trees' sum where rows follow their `known` features, and else spread by cover."""
    trees, X = ensemble.forest.trees, reference.read_values(ensemble.forest.reading, X)
    sums = np.zeros((len(X), ensemble.forest.n_outputs))

    def below(tree, child):
        if child < 0:
            leaf = trees.leaf_starts[tree] + ~child
            return trees.value[leaf].astype(np.float64), trees.leaf_cover[leaf]
        split = trees.split_starts[tree] + child
        (left, left_cover), (right, right_cover) = (below(tree, node) for node in trees.children[split])
        cover = left_cover + right_cover
        if trees.feature[split] in known:
            return np.where(reference.goes_right(trees, split, X)[:, None], right, left), cover
        return left + (right - left) * (right_cover / cover if cover else 0.5), cover

    for tree, output in enumerate(trees.output):
        root = 0 if trees.split_starts[tree + 1] > trees.split_starts[tree] else ~0
        sums[:, output : output + trees.value.shape[1]] += below(tree, root)[0]
    return sums + ensemble.forest.base


def mixed_score(ensemble, X, known, background):
    """(n, outputs): the mean score where the features that are not `known` come from the background."""
    mixes = np.where(np.isin(np.arange(X.shape[1]), list(known)), X[:, None], background)
    scores = reference.raw_scores(ensemble, mixes.reshape(-1, X.shape[1]))
    return scores.reshape(len(X), len(background), -1).mean(axis=1, dtype=np.float64)


def by_enumeration(worth, n_features):
    """Values (n, F, K), interactions (n, F, F, K) and base (n, K) of the game `worth(subset)`."""
    features = range(n_features)
    subsets = [frozenset(s) for size in range(n_features + 1) for s in itertools.combinations(features, size)]
    game = {subset: worth(subset) for subset in subsets}
    base = game[frozenset()]
    values = np.zeros((len(base), n_features, base.shape[1]))
    pairs = np.zeros((len(base), n_features, n_features, base.shape[1]))
    for subset in subsets:
        others = set(features) - subset
        for i in others:
            gain = game[subset | {i}] - game[subset]
            values[:, i] += gain / (n_features * math.comb(n_features - 1, len(subset)))
            for j in others - {i}:
                excess = game[subset | {i, j}] - game[subset | {j}] - gain
                pairs[:, i, j] += excess / (2 * (n_features - 1) * math.comb(n_features - 2, len(subset)))
    pairs[:, features, features] = values - pairs.sum(axis=2)
    return values, pairs, base


def assert_close(found, expected, scale, dtype):
    """Within the documented share of the score's scale."""
    tolerance = (1e-5 if dtype == np.float32 else 1e-9) * np.abs(scale).max()
    np.testing.assert_allclose(found, np.reshape(expected, np.shape(found)), rtol=0, atol=tolerance)
