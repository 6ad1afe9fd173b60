"""`Model.explain` as users call it: inputs, shapes, refusals, memory and the `Explanation`."""

import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import lightgbm
import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import shap

import leaves_py
from leaves_py import InputError, Model, ModelError
from leaves_py.explaining import memory
from leaves_py.runtime import threads
from tests import corpus
from tests.shapley import assert_close, random_ensemble, random_rows


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(40, 9, 600), "idle": 0.0, "spend": rng.exponential(size=600)})
    frame["city"] = pd.Categorical(rng.choice(["oslo", "rome", "lima"], 600))
    frame.loc[::9, "age"] = np.nan
    target = frame.spend * (frame.city == "rome") + (frame.age > 40)
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(frame, target), 10)
    return leaves_py.load(booster), frame[:30]


def three_outputs():
    rng = np.random.default_rng(0)
    return Model(random_ensemble(rng, 4, [9] * 6, n_outputs=3)), random_rows(rng, 5, 4)


def test_every_kind_of_input_gives_the_same_values(shop):
    model, frame = shop
    expected, records = model.explain(frame).values, frame.to_dict("records")
    codes = frame.assign(city=frame.city.cat.codes).to_numpy()
    polars = pl.DataFrame(records)
    for X in (frame.iloc[:, ::-1], records, polars, polars.to_arrow(), codes, scipy.sparse.csr_array(codes)):
        np.testing.assert_array_equal(model.explain(X).values, expected)
    for row in (records[9], codes[9], codes[9].tolist()):
        one = model.explain(row)
        assert one.values.shape == (4,)
        assert isinstance(one.base_values, float)
        assert one.feature_names == ("age", "idle", "spend", "city")
        assert_close(one.values, expected[9], 1, np.float64)
    by_name, by_position = (
        model.explain(records[3], background=frame),
        model.explain(codes[3], background=codes),
    )
    np.testing.assert_array_equal(by_name.values, by_position.values)
    assert not model.explain(records[3], background=records[3]).values.any()


@pytest.mark.parametrize("background", [None, np.zeros((2, 4))], ids=["cover", "background"])
@pytest.mark.parametrize(("rows", "axis"), [(slice(None), (5,)), (slice(0), (0,)), (0, ())], ids=str)
def test_shapes(rows, axis, background):
    model, X = three_outputs()
    found = model.explain(X[rows], background=background)
    assert (found.values.shape, found.base_values.shape) == ((*axis, 4, 3), (*axis, 3))
    assert model.explain(X[rows], interactions=True, background=background).values.shape == (*axis, 4, 4, 3)


def test_a_model_without_splits_has_only_a_base():
    model = Model(random_ensemble(np.random.default_rng(0), 3, [0, 0]))
    for options in ({}, {"interactions": True}, {"background": np.ones((2, 3))}):
        found = model.explain(np.zeros((9, 3)), **options)
        assert not found.values.any()
        assert_close(found.base_values, model.predict(np.zeros((9, 3)), raw=True), 1, np.float64)


def test_linear_models_with_background_and_interactions():
    case = corpus.named("xgboost/3.2.0-linear-softprob-inputs-json")
    model, X = case.load(), case.rows[:20]
    raw, found = model.predict(X, raw=True), model.explain(X, background=X[:8])
    assert_close(found.base_values[0], raw[:8].mean(axis=0), raw, np.float32)
    assert_close(found.values.sum(axis=1) + found.base_values, raw, raw, np.float32)
    pairs = model.explain(X, interactions=True).values
    np.testing.assert_array_equal(pairs, model.explain(X).values[:, None] * np.eye(X.shape[1])[..., None])
    with pytest.raises(ModelError, match="no splits"):
        model.feature_importance()


@pytest.mark.parametrize(
    ("cover", "reason"), [(None, "no cover"), (0, "no cover"), (-1, "negative"), (np.nan, "finite")]
)
def test_a_model_without_usable_cover_needs_a_background(cover, reason):
    ensemble, X = random_ensemble(np.random.default_rng(0), 3, [5]), np.eye(3)
    trees = replace(ensemble.forest.trees, leaf_cover=None if cover is None else np.full(6, float(cover)))
    model = Model(ensemble.changed(trees=trees))
    with pytest.raises(ModelError, match=f"{reason}.*background="):
        model.explain(X)
    expected = Model(ensemble).explain(X, background=-X).values
    np.testing.assert_array_equal(model.explain(X, background=-X).values, expected)


def test_other_refusals():
    linear = corpus.named("lightgbm/4.7.0-linear")
    with pytest.raises(ModelError, match="linear leaves"):
        linear.load().explain(linear.rows)
    model, X = three_outputs()
    with pytest.raises(InputError, match="background has no rows"):
        model.explain(X, background=X[:0])
    with pytest.raises(InputError, match="threads"):
        model.explain(X[0], threads=0)
    with pytest.raises(InputError, match="kind must be"):
        model.feature_importance("weight")
    with pytest.raises(ModelError, match="does not hold the gain"):
        model.feature_importance("gain")


def test_a_result_too_large_for_memory_is_refused(monkeypatch, tmp_path):
    model = Model(random_ensemble(np.random.default_rng(0), 2000, [5]))
    X = np.broadcast_to(np.zeros(2000), (10**7, 2000))
    with pytest.raises(InputError, match=r"320,000\.\d GB.*fewer rows"):
        model.explain(X, interactions=True)
    (tmp_path / "memory.max").write_text("100000000\n")
    monkeypatch.setattr(memory.cgroups, "ROOT", tmp_path)
    with pytest.raises(InputError, match=r"0\.1 GB is available"):
        model.explain(X[:10_000])
    with pytest.raises(InputError, match="use a sample"):
        model.explain(X[:1], background=X)


@pytest.mark.parametrize("options", [{}, {"background": np.zeros((3, 12))}], ids=["cover", "background"])
def test_memory_beyond_the_result_is_flat(options):
    model = Model(random_ensemble(np.random.default_rng(0), 12, [40]))
    X = np.broadcast_to(np.zeros(12, np.float32), (600_000, 12))
    tracemalloc.start()
    found = model.explain(X, threads=1, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    kept = found.values.nbytes + found.base_values.nbytes + 8 * X.size  # the last is what the plots show
    assert peak - kept < found.values.nbytes / 2


def test_threads_share_a_model():
    rng = np.random.default_rng(0)
    model, X = Model(random_ensemble(rng, 8, [50] * 20)), random_rows(rng, 64, 8)

    def explain(n):
        found = model.explain(X[:n], iterations=n % 20 + 1)
        return np.c_[found.values, found.base_values]

    with ThreadPoolExecutor(8) as pool:
        for n, found in enumerate(pool.map(explain, range(64))):
            np.testing.assert_array_equal(found, explain(n))


def test_top_reasons(shop):
    model, frame = shop
    found = model.explain(frame)
    reasons = dict(zip(found.feature_names, found.values[4], strict=True))
    expected = sorted((item for item in reasons.items() if item[0] != "idle"), key=lambda item: -abs(item[1]))
    assert found.top(row=4) == expected
    assert found.top(2, row=4 - len(frame)) == expected[:2]
    assert dict(model.explain(dict(frame.iloc[4]), interactions=True).top()) == pytest.approx(dict(expected))
    with pytest.raises(InputError, match="30 rows; choose one with row="):
        found.top()
    with pytest.raises(InputError, match="no row 30"):
        found.top(row=30)

    model, X = three_outputs()
    one = model.explain(X[0])
    best = np.abs(one.values[:, 2]).argmax()
    assert one.top(1, output=2) == [(f"f{best}", one.values[best, 2])]
    with pytest.raises(InputError, match="output="):
        one.top()


@pytest.mark.parametrize("backend", ["pandas", "polars", "pyarrow"])
@pytest.mark.parametrize("interactions", [False, True])
def test_frames_sum_to_the_raw_score(shop, backend, interactions):
    model, frame = shop
    found = model.explain(frame, interactions=interactions).to_frame(backend)
    assert type(found).__module__.startswith(backend)
    found = found if backend == "pandas" else found.to_pandas()
    assert [*found.columns[:4], found.columns[-1]] == [*frame.columns, "base_value"]
    assert ("spend:city" in found) == interactions
    assert_close(found.sum(axis=1), model.predict(frame, raw=True), 1, np.float64)


def test_frames_of_several_outputs():
    model, X = three_outputs()
    found = model.explain(X)
    np.testing.assert_array_equal(found.to_frame()["f1[2]"], found.values[:, 1, 2])
    np.testing.assert_array_equal(
        found.to_frame(output=1), np.c_[found.values[..., 1], found.base_values[:, 1]]
    )
    assert model.explain(X[0]).to_frame().shape == (1, 15)


@pytest.mark.filterwarnings("ignore:All-NaN slice")  # of the feature that no tree uses
def test_shap_draws_the_explanation(shop):
    matplotlib.use("agg")
    model, frame = shop
    found = model.explain(frame).to_shap()
    np.testing.assert_array_equal(found[:, "age"].data, frame.age)
    for one in (found[3], model.explain(dict(frame.iloc[3])).to_shap()):
        axes = shap.plots.waterfall(one, show=False).figure.axes[0]
        assert f"{frame.city[3]} = city" in [label.get_text() for label in axes.get_yticklabels()]
        matplotlib.pyplot.close("all")
    assert shap.plots.beeswarm(found, show=False).get_yticklabels()[0].get_text() == "idle"
    matplotlib.pyplot.close("all")
    assert model.explain(frame).to_shap(frame).data[3, 1] == 0
    with pytest.raises(InputError, match="shape"):
        model.explain(frame).to_shap(frame[:2])

    model, X = three_outputs()
    assert model.explain(X).to_shap()[0, :, 2].values.shape == (4,)


def test_pickle_and_repr(shop):
    model, frame = shop
    found = model.explain(frame)
    assert pickle.loads(pickle.dumps(found)).top(row=1) == found.top(row=1)
    assert repr(found) == "<Explanation: 30 rows, 4 features>"
    assert (
        repr(model.explain(frame[:1], interactions=True)) == "<Explanation: 1 row, 4 features, interactions>"
    )


def test_plots_show_the_rows_as_they_were_explained(shop):
    model, frame = shop
    rows = frame.assign(city=frame.city.cat.codes).to_numpy(copy=True)
    records = frame.to_dict("records")
    explained = [model.explain(X) for X in (rows, records)]
    rows[:] = 0
    for record in records:
        record["age"] = 0
    for found in explained:
        np.testing.assert_array_equal(found.to_shap()[:, "age"].data, frame.age)


@pytest.mark.parametrize("interactions", [False, True])
def test_rows_of_an_explanation(shop, interactions):
    model, frame = shop
    frame = frame.set_axis([f"id{i}" for i in range(len(frame))])
    found = model.explain(frame, interactions=interactions)
    assert found.to_frame().index.equals(frame.index)
    assert found[-2].top() == found.top(row=28)
    assert found[3].to_frame().equals(found.to_frame().iloc[3:4])
    assert found[20:2:-3][1:].to_frame().equals(found.to_frame().iloc[17:2:-3])
    np.testing.assert_array_equal(found[::-1][:4][2].to_shap().data[0], frame.age.iloc[27])
    assert len(list(found)) == len(frame)
    with pytest.raises(IndexError):
        found[3][0]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("count", [0, 2, 6])
def test_reasons_in_one_direction(shop, sign, count):
    model, frame = shop
    found = model.explain(frame)
    features, values = found.reasons(count, sign)
    assert features.shape == values.shape == (len(frame), count)
    for row in range(len(frame)):
        expected = [pair for pair in found.top(row=row) if sign * pair[1] > 0] + [(None, 0)] * count
        assert list(zip(features[row], values[row], strict=True)) == expected[:count]
    assert found[4].reasons(count, sign).features.tolist() == features[4].tolist()
    with pytest.raises(InputError, match="sign"):
        found.reasons(sign=0)


def test_a_stop_ends_long_work_on_every_thread(monkeypatch):
    """The stop comes once both threads are in the kernel, on ranges that would take minutes."""
    rng = np.random.default_rng(0)
    model, X = Model(random_ensemble(rng, 30, [2000] * 200)), rng.normal(size=(40_000, 30))
    stop, calls, check = threads.Stop(), set(), threads.check_stop

    def counted():
        calls.add(threading.get_ident())
        check()
        if len(calls) == 2:
            stop.set()

    monkeypatch.setattr(threads, "check_stop", counted)
    with stop, pytest.raises(threads.Stopped):
        model.explain(X, background=X[:20_000], threads=2)


def test_ctrl_c_stops_the_helpers():
    helping = threading.Event()

    def work(start, stop):
        if threading.current_thread() is threading.main_thread():
            helping.wait()
            raise KeyboardInterrupt
        helping.set()
        while True:
            threads.check_stop()

    with pytest.raises(KeyboardInterrupt):
        threads.over_rows(work, 2, threads=2, seconds_per_row=1)
