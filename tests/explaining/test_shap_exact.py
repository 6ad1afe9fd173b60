"""SHAP values against their definition, on every instruction set."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest

from leaves_py import Model
from tests import reference
from tests.shapley import (
    assert_close,
    by_enumeration,
    expected_score,
    mixed_score,
    random_ensemble,
    random_rows,
)

SHAPES = [
    {"n_features": 1, "sizes": [5, 0]},
    {"n_features": 3, "sizes": [1, 0, 2, 40]},
    {"n_features": 5, "sizes": [25, 3, 12], "n_outputs": 3},
    {"n_features": 4, "sizes": [9, 0, 20], "n_outputs": 3, "width": 2},
    {"n_features": 6, "sizes": [45], "chain": True},
]


@cache
def solved(number, dtype, n_background):
    rng = np.random.default_rng(number)
    ensemble = random_ensemble(rng, dtype=dtype, **SHAPES[number])
    n_features = ensemble.schema.n_features
    X, background = random_rows(rng, 150, n_features), random_rows(rng, n_background, n_features)
    if not n_background:
        return ensemble, X, None, by_enumeration(partial(expected_score, ensemble, X), n_features)
    X = X[:70]
    return (
        ensemble,
        X,
        background,
        by_enumeration(lambda s: mixed_score(ensemble, X, s, background), n_features),
    )


@pytest.mark.parametrize("n_background", [0, 1, 67])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("number", range(len(SHAPES)))
def test_values_and_interactions_equal_enumeration(instruction_set, number, dtype, n_background):
    ensemble, X, background, (values, pairs, base) = solved(number, dtype, n_background)
    model, scale = Model(ensemble), reference.raw_scores(ensemble, X)
    for n_rows in (1, 2, 9, 33, len(X)):
        for interactions, expected in ((False, values), (True, pairs)):
            found = model.explain(X[:n_rows], interactions=interactions, background=background)
            assert found.values.dtype == found.base_values.dtype == dtype
            assert_close(found.values, expected[:n_rows], scale, dtype)
            assert_close(found.base_values, base[:n_rows], scale, dtype)


def chain_of_ands(depth, dtype):
    """A tree worth 1 where all its features are at least 0. Each split sends 0.99 of its cover on."""
    ensemble = random_ensemble(np.random.default_rng(0), depth, [depth], dtype=dtype)
    children = np.stack([~np.arange(depth), np.r_[1:depth, ~depth]], axis=1).astype(np.int32)
    trees = replace(
        ensemble.forest.trees,
        feature=np.arange(depth, dtype=np.int32),
        threshold=np.zeros(depth),
        children=children,
        set_split=np.zeros(0, np.int64),
        set_starts=np.zeros(1, np.int64),
        set_bounds=np.zeros(0),
        value=(np.arange(depth + 1) == depth).astype(dtype)[:, None],
        leaf_cover=np.r_[0.01 * 0.99 ** np.arange(depth), 0.99**depth],
    )
    return ensemble.changed(trees=trees, base=np.zeros(1, dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("depth", [17, 63, 64, 150, 1100])
def test_deep_paths_of_distinct_features(instruction_set, depth, dtype):
    model, X = Model(chain_of_ands(depth, dtype)), np.ones((20, depth))
    background = np.ones((3, depth))
    background[0, [0, -1]] = background[1, -3:] = -1
    shares = np.zeros(depth)
    shares[[0, -1]] += 1 / 2 / 3
    shares[-3:] += 1 / 3 / 3
    for rows in (X[:1], X):
        assert_close(model.explain(rows).values, rows * (1 - 0.99**depth) / depth, 1, dtype)
        assert_close(model.explain(rows, background=background).values, rows * shares, 1, dtype)
        # A row that fails the last feature never mixes with the two background rows that fail it too.
        failing = np.where(np.arange(depth) == depth - 1, -rows, rows)
        assert_close(model.explain(failing, background=background).values, (failing < 0) / -3, 1, dtype)


@pytest.mark.parametrize("seed", range(3))
def test_kernels_agree_on_deep_random_trees(instruction_set, seed):
    rng = np.random.default_rng(seed)
    ensemble = random_ensemble(rng, 90, [150, 30], chain=True)
    model, X = Model(ensemble), random_rows(rng, 40, 90)
    raw = reference.raw_scores(ensemble, X)[:, 0]
    # Rows close to the background reach deep leaves together.
    for background in (None, np.where(rng.random((40, 90)) < 0.95, X, X[::-1])):
        pairs = model.explain(X, background=background, interactions=True)
        values = model.explain(X, background=background).values
        assert_close(pairs.values.sum(axis=2), values, raw, np.float64)
        assert_close(values.sum(axis=1) + pairs.base_values, raw, raw, np.float64)
        alone = model.explain(X[7], background=background, interactions=True)
        assert_close(alone.values, pairs.values[7], raw, np.float64)


@pytest.mark.parametrize(
    "fields", [{}, {"average": "raw"}, {"average": "prediction"}, {"base_last": True, "scale": -0.3}], ids=str
)
@pytest.mark.parametrize("rounds", [range(5), range(2), range(1, 4)], ids=str)
def test_values_sum_to_the_raw_score_of_any_rounds(fields, rounds):
    rng = np.random.default_rng(1)
    ensemble = random_ensemble(rng, 6, [9, 0, 14, 3, 0], n_outputs=2, **fields)
    model, X = Model(ensemble), random_rows(rng, 20, 6)
    model.explain(X)
    raw = reference.raw_scores(ensemble, X, rounds)
    for background in (None, X[:5]):
        found = model.explain(X, iterations=rounds, background=background)
        assert_close(found.values.sum(axis=1) + found.base_values, raw, raw, np.float64)


@pytest.mark.parametrize("n_rows", [3, 20, 700])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_thread_count_changes_no_bit(instruction_set, n_rows, dtype):
    rng = np.random.default_rng(2)
    model, X = Model(random_ensemble(rng, 20, [60] * 50, dtype=dtype)), random_rows(rng, n_rows, 20)
    for options in ({}, {"interactions": True}, {"background": random_rows(rng, 90, 20)}):
        one, many = (model.explain(X, threads=threads, **options) for threads in (1, 7))
        np.testing.assert_array_equal(one.values, many.values)
        np.testing.assert_array_equal(one.base_values, many.base_values)
