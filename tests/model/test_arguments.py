"""The arguments that the methods of `Model` share, the shapes of results, and the memory a call takes."""

import copy
import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import leaves_py
from leaves_py import InputError, Model, ModelError
from leaves_py.runtime import cpu, threads
from tests import reference
from tests.forests import probing_rows, random_ensemble

NAMES = tuple("abcdefg")
BINARY = random_ensemble(0, feature_names=NAMES, transform="sigmoid", task="binary", classes=("no", "yes"))
THREE = random_ensemble(
    2, feature_names=NAMES, n_outputs=3, dtype=np.float32, transform="softmax", task="multiclass"
)
X = probing_rows(BINARY, 1300)
METHODS = ("predict", "predict_proba", "predict_class", "predict_leaf")

each_ensemble = pytest.mark.parametrize("ensemble", [BINARY, THREE], ids=["binary", "three classes"])


@each_ensemble
@pytest.mark.parametrize("method", METHODS)
def test_one_row_has_no_row_axis_and_no_rows_keep_their_shape(ensemble, method):
    score = getattr(Model(ensemble), method)
    expected = score(X)
    named = dict(zip(NAMES, X[5].tolist(), strict=True))
    for row in (X[5], X[5].tolist(), tuple(X[5]), X[5].astype(object), named, pd.Series(named)):
        found = score(row)
        if expected.ndim == 1:
            assert found == expected[5]
            assert type(found) is type(expected[5].item())
        else:
            assert_array_equal(found, expected[5], strict=True)
    for rows in (X[5:6], [named], pd.DataFrame([named])):
        assert_array_equal(score(rows), expected[5:6], strict=True)
    for rows in (X[:0], [], pd.DataFrame(X[:0], columns=NAMES), scipy.sparse.csr_array(X[:0])):
        assert_array_equal(score(rows), expected[:0], strict=True)


@each_ensemble
@pytest.mark.parametrize("count", [1, 3])
def test_out_of_any_strides(ensemble, count):
    model = Model(ensemble)
    expected = model.predict(X)
    spaced = np.zeros((2 * len(X), *expected.shape[1:]), expected.dtype)
    unaligned = np.zeros(expected.nbytes + 1, np.uint8)[1:].view(expected.dtype).reshape(expected.shape)
    for rows in (X, pd.DataFrame(X, columns=NAMES)):
        for out in (expected.copy(), expected.copy("F"), expected.copy()[::-1], spaced[::2], unaligned):
            out[...] = -1
            assert model.predict(rows, out=out, threads=count) is out
            assert_array_equal(out, expected)
    assert not spaced[1::2].any()
    assert_array_equal(model.predict(X[4], out=np.zeros_like(expected[4])), expected[4])
    assert model.predict(X[:0], out=expected[:0]).shape == expected[:0].shape


@pytest.mark.parametrize("wrap", [np.asarray, lambda rows: pd.DataFrame(rows, columns=NAMES, copy=False)])
@pytest.mark.parametrize("place", [lambda rows: rows[::-1, 3], lambda rows: rows.ravel()[-len(rows) :]])
def test_out_may_overlap_the_input(wrap, place):
    model, rows = Model(BINARY), X.copy()
    assert_array_equal(model.predict(wrap(rows), out=place(rows), threads=2), model.predict(X))


@pytest.mark.parametrize("step", [1, -1])
def test_out_may_be_the_margin(step):
    model, margin = Model(BINARY.changed(base_last=True)), np.linspace(-1, 1, len(X))
    expected = model.predict(X, base_margin=margin)
    assert_array_equal(model.predict(X, base_margin=margin, out=margin[::step], threads=2), expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros(9), r"out is float64 \(9,\), but the result is float64 \(10,\)"),
        (np.zeros((10, 1)), r"out is float64 \(10, 1\)"),
        (np.zeros(10, np.float32), "out is float32"),
        (np.zeros(10, ">f8"), "out is >f8"),
        (np.broadcast_to(0.0, 10), "read-only"),
        ([0.0] * 10, "must be a NumPy array, not list"),
    ],
)
def test_an_out_that_does_not_fit_is_left_alone(out, message):
    with pytest.raises(InputError, match=message):
        Model(BINARY).predict(X[:10], out=out)
    assert not np.any(out)


@each_ensemble
@pytest.mark.parametrize("base_last", [False, True])
def test_a_margin_replaces_the_base_score_row_by_row(route, ensemble, base_last):
    ensemble = ensemble.changed(base_last=base_last)
    bases = np.random.default_rng(0).integers(-3, 4, (4, ensemble.forest.n_outputs))
    margin, model = np.resize(bases, (len(X), ensemble.forest.n_outputs)), Model(ensemble)
    others = [Model(ensemble.changed(base=base.astype(ensemble.forest.base.dtype))) for base in bases]
    forms = margin, margin.astype("f4", order="F"), margin.ravel(), margin.tolist(), pd.DataFrame(margin)
    for method in METHODS[:3]:
        for given in forms:
            found = getattr(model, method)(X, base_margin=given, threads=2)
            for first, other in enumerate(others):
                assert_array_equal(found[first::4], getattr(other, method)(X[first::4]), strict=True)
        assert_array_equal(getattr(model, method)(X[1], base_margin=margin[1].squeeze()), found[1])
        assert_array_equal(getattr(model, method)(X[:0], base_margin=[]), found[:0], strict=True)


@pytest.mark.parametrize(
    ("margin", "message"),
    [
        (np.zeros(2), r"has shape \(2,\), but the raw scores have \(2, 3\)"),
        (np.zeros((3, 2)), r"has shape \(3, 2\)"),
        (0.5, r"has shape \(\)"),
        ([[0, 0, 0], [0]], "not an array of numbers"),
        (["0"] * 6, "must hold numbers"),
        ([[0, 0, 0], [0, np.nan, 0]], r"missing \(NaN\) in row 1"),
    ],
)
def test_a_margin_that_does_not_fit(margin, message):
    with pytest.raises(InputError, match=message):
        Model(THREE).predict(X[:2], base_margin=margin)


@pytest.mark.parametrize("average", ["raw", "prediction"])
def test_a_forest_that_averages_takes_no_margin(average):
    with pytest.raises(InputError, match="averages its trees"):
        Model(BINARY.changed(average=average)).predict(X[:2], base_margin=[0, 1])


@pytest.mark.parametrize("method", METHODS)
def test_iterations_default_to_the_best_round(method):
    whole, stopped = (getattr(Model(THREE.changed(best_iterations=best)), method) for best in (None, 4))
    for rows in (X, X[0], X[:600].tolist()):
        for four in (4, np.int32(4), range(4)):
            assert_array_equal(whole(rows, iterations=four), stopped(rows))
        assert_array_equal(stopped(rows, iterations=THREE.forest.n_iterations), whole(rows))
    assert not np.array_equal(whole(X), stopped(X))


@pytest.mark.parametrize(
    "iterations",
    [0, -1, 9, range(2, 2), range(-1, 2), range(9), range(0, 4, 2), 2.0, True, (0, 2), np.arange(2)],
)
@pytest.mark.parametrize("method", [*METHODS, "explain"])
def test_iterations_that_do_not_fit(method, iterations):
    with pytest.raises(InputError, match=r"iterations (is|must)"):
        getattr(Model(BINARY), method)(X[0], iterations=iterations)


def test_a_base_that_belongs_to_the_first_round():
    ensemble = THREE.changed(base_last=True, base_in_first_round=True, base=np.float32([1, -np.inf, 2]))
    model, later = Model(ensemble), ensemble.changed(base=np.float32([0, -np.inf, 0]))
    for rounds, like in ((range(3), ensemble), (range(1, 5), later)):
        expected = reference.raw_scores(like, X, rounds)
        assert_array_equal(model.predict(X, raw=True, iterations=rounds), expected)
        assert_array_equal(model.predict(X[0], raw=True, iterations=rounds), expected[0])
        assert_array_equal(model.predict_class(X, iterations=rounds), expected.argmax(1))
        explained = model.explain(X[:3], background=X[3:6], iterations=rounds)
        assert isinstance(explained, leaves_py.Explanation)
        np.testing.assert_allclose(explained.values.sum(1) + explained.base_values, expected[:3], atol=1e-5)


def test_an_explained_dict_row_outlives_later_calls():
    model, rows = Model(BINARY), [dict(zip(NAMES, row, strict=True)) for row in X[:2].tolist()]
    explained, expected = (model.explain(row, background=X[5:9]) for row in (rows[0], X[0]))
    model.predict(rows[1])
    assert_array_equal(explained.values, expected.values, strict=True)
    assert_array_equal(explained.to_shap().data, expected.to_shap().data)


def test_a_file_without_its_objective_gives_raw_scores_only():
    model = Model(random_ensemble(0, transform="unknown"))
    assert_array_equal(model.predict(X, raw=True), Model(random_ensemble(0)).predict(X))
    for method in METHODS[:3]:
        with pytest.raises(ModelError, match="raw=True"):
            getattr(model, method)(X[0])


@each_ensemble
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model.prepare()))])
def test_a_copy_answers_alike(ensemble, clone):
    model = Model(ensemble.changed(best_iterations=5))
    other = clone(model)
    for method in METHODS:
        assert_array_equal(getattr(other, method)(X), getattr(model, method)(X), strict=True)
    assert (repr(other), other.classes, other.feature_names) == (repr(model), model.classes, NAMES)


def test_attributes_describe_the_model_and_cannot_be_set():
    model = Model(THREE)
    expected = {"n_features": 7, "n_outputs": 3, "n_trees": 8, "n_leaves": 183, "n_iterations": 8}
    expected |= {"used_features": (1, 2, 3, 4, 5, 6), "classes": None, "task": "multiclass", "categories": {}}
    for name, value in expected.items():
        assert getattr(model, name) == value
        with pytest.raises(AttributeError):
            setattr(model, name, value)
    assert repr(model) == "<leaves_py.Model test 'test': n_trees=8, n_features=7, n_outputs=3>"


CALLS = {
    "array": lambda model, rows, out: model.predict(rows),
    "integers": lambda model, rows, out: model.predict(rows.view(np.int32)),
    "frame": lambda model, rows, out: model.predict(pd.DataFrame(rows, columns=NAMES, copy=False)),
    "margin": lambda model, rows, out: model.predict(rows, base_margin=out),
    "strided out": lambda model, rows, out: model.predict(rows, out=out[::-1])[:0],
    "probabilities": lambda model, rows, out: model.predict_proba(rows, threads=1),
    "labels": lambda model, rows, out: model.predict_class(rows, threads=1),
    "labels on threads": lambda model, rows, out: model.predict_class(rows, threads=2),
}


@each_ensemble
@pytest.mark.parametrize("call", CALLS)
def test_memory_beyond_the_result_does_not_grow_with_the_rows(monkeypatch, ensemble, call):
    monkeypatch.setattr(threads, "BYTES_PER_RANGE", 1 << 16)
    monkeypatch.setattr(threads, "SECONDS_PER_RANGE", 1e-3)
    monkeypatch.setattr(threads, "cgroup_cpus", lambda: 2)
    model, rows = Model(ensemble), np.ones((400_000, 7), np.float32)
    out = model.predict(rows, threads=2)
    tracemalloc.start()
    try:
        result = CALLS[call](model, rows, out)
        beyond = tracemalloc.get_traced_memory()[1] - result.nbytes
    finally:
        tracemalloc.stop()
    assert beyond < 2 * len(rows)


def kernel_under(name):
    command = [sys.executable, "-c", "import leaves_py; print(leaves_py.kernel())"]
    return subprocess.run(
        command, env=os.environ | {"LEAVES_PY_KERNEL": name}, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", ["", " Portable ", *cpu.SUPPORTED])
def test_the_environment_chooses_the_instruction_set(name):
    assert kernel_under(name).stdout.strip() == (name.strip().lower() or cpu.SUPPORTED[0])


def test_an_instruction_set_that_cannot_run_fails_the_import():
    assert (
        "ImportError: LEAVES_PY_KERNEL is 'mmx', but this processor runs only" in kernel_under("mmx").stderr
    )


def test_a_model_runs_the_build_that_is_named(instruction_set):
    suffix = "" if instruction_set == "portable" else f"_{instruction_set}"
    assert leaves_py.kernel() == instruction_set
    assert type(Model(BINARY)._routes.scorer).__module__.endswith(f"_kernels{suffix}")
