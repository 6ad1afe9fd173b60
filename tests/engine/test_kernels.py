"""Every kernel, on every instruction set, gives the bits of the plain NumPy walk."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from leaves_py import Model
from leaves_py.engine.walk import plan
from tests import reference
from tests.engine.shapes import SHAPES, case, kernels_run, scores
from tests.forests import probing_rows, random_ensemble

SPLITLESS = {"no trees", "stumps only"}
OBLIVIOUS = {shape for shape, options in SHAPES.items() if options.get("growth") == "oblivious"}
WITH_SETS = {shape for shape, options in SHAPES.items() if "set_share" in options}
UNCLIMBED = SPLITLESS | OBLIVIOUS | WITH_SETS | {"NaN by masks", "too wide to scan"}
DECLINED = {
    "walk": set(),
    "sweep": SPLITLESS,
    "scan": SPLITLESS | {"too wide to scan", "oblivious", "oblivious vectors"},
    "ladder": UNCLIMBED | {"too wide a level"},
    "broad ladder": UNCLIMBED,
}


def assert_forced_kernel_ran(route, shape, model):
    kernel = route[1]
    assert kernels_run(model) == {"walk" if shape in DECLINED[kernel] else kernel}


@pytest.mark.parametrize("shape", SHAPES)
def test_scores_and_leaves_at_ragged_sizes(route, shape):
    ensemble, inputs = case(shape)
    model = Model(ensemble)
    for X, raw, leaves in inputs:
        for n in (0, 1, 2, 5, 33, 64, 65, 128, 129, 257, 512, 513, 700):
            assert_array_equal(scores(model, X[:n]), raw[:n], strict=True)
            assert_array_equal(model.predict_leaf(X[:n]), leaves[:n], strict=True)
        for row in range(40):
            assert_array_equal(model.predict(X[row], raw=True), raw[row].squeeze())
    assert_forced_kernel_ran(route, shape, model)


@pytest.mark.parametrize(
    "shape", ["double", "float", "sets", "linear leaves", "forest", "200 columns", "few of many columns"]
)
def test_any_order_and_stride(route, shape):
    ensemble, inputs = case(shape)
    model = Model(ensemble)
    for X, raw, _ in inputs:
        assert_array_equal(scores(model, np.asfortranarray(X)), raw)
        assert_array_equal(scores(model, X[::-1]), raw[::-1])
        assert_array_equal(scores(model, np.repeat(X, 3, axis=1)[::2, ::3]), raw[::2])
        assert_array_equal(scores(model, X[:, ::-1].copy()[:, ::-1]), raw)
        assert_array_equal(scores(model, np.broadcast_to(X[3], X.shape)), np.broadcast_to(raw[3], raw.shape))
        assert_array_equal(scores(model, pd.DataFrame({k: X[:, k].copy() for k in range(X.shape[1])})), raw)
    assert_forced_kernel_ran(route, shape, model)


@pytest.mark.parametrize("n_features", [2, 3, 4, 5, 32, 33, 128])
def test_rows_of_any_width(route, n_features):
    ensemble = random_ensemble(n_features, sizes=(40,) * 3, n_features=n_features, dtype=np.float32)
    model, X = Model(ensemble), probing_rows(ensemble, 300)
    X[::7] = -X[::7]  # NaN of either sign
    with np.errstate(over="ignore"):
        for rows in (X, X.astype(np.float32)):
            assert_array_equal(scores(model, rows), reference.raw_scores(ensemble, X))
    assert kernels_run(model) == {route[1]}


@pytest.mark.parametrize("shape", ["double", "sets", "forest", "few of many columns", "crowded thresholds"])
def test_compressed_rows(route, shape):
    ensemble, ((X, _, _), _) = case(shape)
    model, absent = Model(ensemble), np.random.default_rng(0).random(X.shape) < 0.6
    sparse = scipy.sparse.csr_matrix((X[~absent], np.nonzero(~absent)), X.shape)
    dense = np.where(absent, ensemble.forest.reading.absent, X)
    assert_array_equal(scores(model, sparse), reference.raw_scores(ensemble, dense))
    assert_forced_kernel_ran(route, shape, model)


@pytest.mark.parametrize("shape", ["outputs", "outputs, large trees", "oblivious", "averaged", "level-wise"])
def test_ranges_of_rounds(route, shape):
    ensemble, ((X, _, leaves), _) = case(shape)
    model, n = Model(ensemble), ensemble.forest.n_iterations
    for rounds in (range(1), range(n // 2), range(1, 3), range(n // 2, n), range(n - 1, n)):
        assert_array_equal(scores(model, X, iterations=rounds), reference.raw_scores(ensemble, X, rounds))
        assert_array_equal(model.predict_leaf(X, iterations=rounds), leaves[:, rounds])
    assert_forced_kernel_ran(route, shape, model)


@pytest.mark.parametrize("shape", ["few sets", "few sets, float"])
def test_a_few_sets_in_deep_trees_need_no_bitsets(shape):
    walk = plan.walk_plan(case(shape)[0].forest)
    assert walk.sets is None
    assert len(walk.set_features) > 8


@pytest.mark.parametrize("shape", ["forest", "forest with sets", "crowded thresholds"])
def test_children_too_far_for_a_link(route, shape, monkeypatch):
    monkeypatch.setattr(plan, "LINK_BITS", 10)
    ensemble, inputs = case(shape)
    model = Model(ensemble)
    for X, raw, leaves in inputs:
        assert_array_equal(scores(model, X), raw)
        assert_array_equal(scores(model, X[:1]), raw[:1])
        assert_array_equal(model.predict_leaf(X), leaves)
    assert plan.walk_plan(ensemble.forest).far is not None


@pytest.mark.parametrize("width", [1, 3])
def test_a_forest_lists_each_value_once(route, width):
    ensemble = random_ensemble(0, sizes=(700, 400), n_outputs=width, width=width, average="raw")
    trees = ensemble.forest.trees
    ensemble = ensemble.changed(trees=dataclasses.replace(trees, value=1.0 * (trees.value > 0)))
    X = probing_rows(ensemble, 300)
    assert_array_equal(scores(Model(ensemble), X), reference.raw_scores(ensemble, X))
    assert len(plan.walk_plan(ensemble.forest).values) == 2**width


@pytest.mark.parametrize("shape", ["outputs", "wide levels", "linear leaves"])
def test_calls_of_many_blocks(route, shape):
    ensemble, ((X, raw, _), _) = case(shape)
    model, order = Model(ensemble), np.random.default_rng(0).integers(700, size=4500)
    assert_array_equal(scores(model, X[order], threads=1), raw[order])
    assert_forced_kernel_ran(route, shape, model)
