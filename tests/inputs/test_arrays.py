"""Arrays and sparse matrices: by position, and cast as the trainer casts them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import leaves_py
from leaves_py import InputError
from tests.inputs import shop

both = pytest.mark.parametrize("trainer", shop.TRAINERS)
NAN = np.nan


@both
@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", "i4", ">i8", "u8", "f2", "f4", ">f4", "f8", ">f8", "g", "O"]
)
def test_any_dtype_order_and_stride(trainer, dtype):
    X = np.nan_to_num(shop.codes(shop.frame()))[:600].astype(dtype)
    exact = np.dtype(dtype).str[1:] == "f8" and np.dtype(dtype).char == "d"
    expected = shop.scores(shop.booster(trainer), X.astype(float if exact else np.float32))
    model = shop.model(trainer)
    for same in (
        X,
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        X.view(np.matrix),
    ):
        assert_array_equal(model.predict(same, raw=True), expected)
    assert model.predict(X[7], raw=True) == expected[7]
    assert model.predict(X[:0]).shape == (0,)


def test_unaligned_masked_and_object_arrays():
    X, model = shop.codes(shop.frame()), shop.model("xgboost")
    unaligned = np.frombuffer(b" " + X.tobytes(), offset=1).reshape(X.shape)
    masked = np.ma.array(np.nan_to_num(X), mask=np.isnan(X))
    for same in (unaligned, masked, masked.astype(object), np.where(np.isnan(X), None, X)):
        assert_array_equal(model.predict(same, raw=True), shop.expected("xgboost"))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros((5, 3)), "3 columns.* 4 features"),
        (np.zeros(5), "5 columns.* 4 features"),
        (sparse.csr_array((2, 3)), "3 columns.* 4 features"),
        (np.zeros((2, 2, 4)), r"shape \(2, 2, 4\)"),
        (np.array(1.0), r"shape \(\)"),
        (np.zeros((1, 4), complex), "not a number"),
        (np.zeros((1, 4), "M8[ns]"), "1970-01-01 .* needs a number"),
        (np.ones((1, 4), str), "'age' is '1'"),
        (sparse.csr_array((2, 4), dtype=complex), "complex128"),
    ],
)
def test_faults_are_named(X, message):
    with pytest.raises(InputError, match=message):
        shop.model("lightgbm").predict(X)


def test_nan_is_not_category_zero():
    model = shop.one_tree("lightgbm", [0, 1, 2], [10, 5, 5], categorical=[0])
    assert_allclose(model.predict([[NAN], [0], [-1], [99]]), [5, 10, 5, 5], rtol=1e-6)


def test_nan_never_seen_in_training():
    assert shop.one_tree("lightgbm", [-1, 0, 1], [1, 2, 3]).predict([NAN]) == pytest.approx(2)


def test_only_integer_arrays_are_narrowed_for_lightgbm():
    model, X = shop.one_tree("lightgbm", [2**24, 2**24 + 1], [0, 1]), [[2**24], [2**24 + 1]]
    for exact in (X, np.array(X, float), pd.DataFrame(X)):
        assert model.predict(exact).tolist() == [0, 1]
    assert model.predict(np.array(X)).tolist() == [0, 0]


def test_input_is_narrowed_for_xgboost():
    model = shop.one_tree("xgboost", [0, 0.1], [0, 1])
    assert (
        model.predict([0.1]) == model.predict(np.array([0.1])) == model.predict(pd.DataFrame([0.1]))[0] == 1
    )


@pytest.mark.parametrize(("trainer", "absent"), [("xgboost", 3), ("lightgbm", 1)])
def test_absent_sparse_entry(trainer, absent):
    model = shop.one_tree(trainer, [0, 1, NAN], [1, 2, 3])
    assert model.predict([0]) == pytest.approx(1)
    assert model.predict(sparse.csr_array((1, 1)))[0] == pytest.approx(absent)


@both
def test_sparse_formats(trainer):
    X = sparse.csr_matrix(np.random.default_rng(0).poisson(0.3, (700, 12)).astype(float))
    booster = shop.train(trainer, X, X @ np.arange(12))
    model, expected = leaves_py.load(booster), shop.scores(booster, X)
    wide = sparse.csr_array(X)
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    halves = sparse.csr_array((np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), X.indptr * 2), X.shape)
    unsorted = X[:, ::-1][:, np.arange(12)[::-1]]
    formats = [X.asformat(name) for name in ("csr", "csc", "coo", "lil", "dok")]
    for same in (*formats, wide, halves, unsorted, X.astype("f4"), X.astype("i2")):
        assert_array_equal(model.predict(same, threads=2), expected)
    assert halves.nnz == 2 * X.nnz
    assert model.predict(wide[5]) == expected[5]
    assert model.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("field", "position", "value"),
    [("indices", 0, 4), ("indices", 5, -1), ("indptr", 1, 99), ("indptr", 2, 99), ("indptr", 0, -3)],
)
def test_a_damaged_sparse_matrix_is_refused(field, position, value):
    X = sparse.csr_array(np.ones((2, 4)))
    getattr(X, field)[position] = value
    with pytest.raises(InputError, match="damaged"):
        shop.model("lightgbm").predict(X)


def test_a_million_columns_are_never_made_dense():
    rng, n = np.random.default_rng(0), 2000
    columns = np.sort(rng.choice([3, 500_000, 999_999], n))
    X = sparse.csr_matrix((rng.normal(size=n), columns, np.arange(n + 1)), (n, 1_000_000))
    booster = shop.train("xgboost", X, X.data, rounds=2, tree_method="exact", max_depth=3)
    model = leaves_py.load(booster)
    tracemalloc.start()
    found, peak = model.predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(found[:50], shop.scores(booster, X[:50]))
    assert peak < 50e6
