"""Every kernel, on every instruction set, gives the bits of the plain NumPy walk."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from leaves_py import Model
from leaves_py.engine.walk.plan import walk_plan
from tests import reference
from tests.engine.shapes import SHAPES, case, kernels_run, scores
from tests.forests import probing_rows, random_ensemble

SPLITLESS = {"no trees", "stumps only"}
DECLINED = {
    "walk": set(),
    "sweep": SPLITLESS,
    "scan": SPLITLESS | {"too wide to scan", "oblivious", "oblivious vectors"},
}
OVER_128_COLUMNS = {"NaN by masks", "NaN by masks, and sets"}


def assert_forced_kernel_ran(route, shape, model):
    instruction_set, kernel = route
    declines = shape in DECLINED[kernel]
    declines |= kernel == "scan" and instruction_set != "avx512" and shape in OVER_128_COLUMNS
    assert kernels_run(model) == {"walk" if declines else kernel}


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


@pytest.mark.parametrize("shape", ["double", "sets", "forest", "few of many columns"])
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
    plan = walk_plan(case(shape)[0].forest)
    assert plan.sets is None
    assert len(plan.set_features) > 8
