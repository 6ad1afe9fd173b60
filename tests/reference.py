"""The plain definition of a score, which every kernel must match bit for bit."""

import numpy as np


def read_values(reading, X, flush=True):
    """Rows as the trees see them: rounded, with the missing value and the flush applied."""
    with np.errstate(over="ignore"):
        X = np.array(X, reading.precision)
        X[np.array(reading.missing, reading.precision) == X] = np.nan
    X = X.astype(np.float64)
    if flush:
        X[np.abs(X) <= reading.flush] = 0.0
    return X


def goes_right(trees, split, X):
    x = X[:, trees.feature[split]]
    bounds = trees.threshold[split : split + 1]
    for j in np.flatnonzero(trees.set_split == split):
        bounds = trees.set_bounds[trees.set_starts[j] : trees.set_starts[j + 1]]
    odd = (x[:, None] >= bounds).sum(axis=1) % 2 == 1
    return np.where(np.isnan(x), not trees.default_left[split], odd)


def leaves_of(trees, tree, X):
    """Each row's leaf, as a position within the tree."""
    first, end = trees.split_starts[tree : tree + 2]
    if trees.children is None:
        bits = (goes_right(trees, split, X) << (split - first) for split in range(first, end))
        return sum(bits, np.zeros(len(X), np.int64))
    node = np.full(len(X), 0 if end > first else ~0)
    for split in range(first, end):  # children come after their parents
        here = node == split - first
        node[here] = trees.children[split, goes_right(trees, split, X[here]).astype(int)]
    return ~node


def linear_value(linear, leaf, x, plain):
    terms = slice(linear.starts[leaf], linear.starts[leaf + 1])
    total = linear.constant[leaf]
    for feature, coefficient in zip(linear.feature[terms], linear.coefficient[terms], strict=True):
        total = total + coefficient * x[feature]
    return plain if np.isnan(x[linear.feature[terms]]).any() else total


def leaf_numbers(ensemble, X):
    """(n, trees), in the trainer's numbering."""
    forest = ensemble.forest
    trees, X = forest.trees, read_values(forest.reading, X)
    found = np.zeros((len(X), len(trees)), np.int32)
    for tree in range(len(trees)):
        leaf = leaves_of(trees, tree, X)
        found[:, tree] = leaf if trees.leaf_id is None else trees.leaf_id[trees.leaf_starts[tree] + leaf]
    return found


@np.errstate(over="ignore", invalid="ignore")
def raw_scores(ensemble, X, rounds=None, flush=True):
    """(n, outputs), over a range of rounds (all by default)."""
    forest = ensemble.forest
    trees, X = forest.trees, read_values(forest.reading, X, flush)
    rounds = range(forest.n_iterations) if rounds is None else rounds
    sums = np.tile(np.zeros_like(forest.base) if forest.base_last else forest.base, (len(X), 1))
    if forest.linear_model is not None:
        sums += forest.linear_model.bias
        for x, weights in zip(X.T.astype(np.float32), forest.linear_model.weights, strict=True):
            sums[~np.isnan(x)] += x[~np.isnan(x), None] * weights
    for tree in range(forest.iteration_starts[rounds.start], forest.iteration_starts[rounds.stop]):
        leaf = trees.leaf_starts[tree] + leaves_of(trees, tree, X)
        values = trees.value[leaf]
        if forest.linear_leaves is not None:
            for row in range(len(X)):
                values[row] = linear_value(forest.linear_leaves, leaf[row], X[row], values[row, 0])
        sums[:, trees.output[tree] : trees.output[tree] + values.shape[1]] += values
    if forest.base_last:
        sums = sums * sums.dtype.type(forest.scale) + forest.base
    return sums / len(rounds) if forest.average == "raw" else sums
