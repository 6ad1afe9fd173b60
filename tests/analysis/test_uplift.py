import pickle
from math import log2

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import leaves_py
from leaves_py import InputError
from leaves_py.analysis.uplift import UpliftTree, growth, plot_qini, qini_curve, qini_score
from leaves_py.analysis.uplift.experiment import interval
from leaves_py.analysis.uplift.tree import _share_out
from tests.analysis.planted import SHARES, UPLIFTS, three_groups


def respond(effect, seed=0):
    rng = np.random.default_rng([seed, 1])
    treatment = rng.integers(2, size=len(effect))
    return treatment, rng.random(len(effect)) < 0.4 + treatment * effect


@pytest.fixture(scope="module")
def shop():
    rng, n = np.random.default_rng(0), 20_000
    frame = pd.DataFrame(
        {
            "city": rng.choice(np.array(["bern", "oslo", "$r^^ome$", None]), n),
            "age": np.where(rng.random(n) < 0.2, np.nan, rng.integers(18, 70, n)),
            "member": rng.random(n) < 0.5,
        }
    )
    effect = np.where(frame.city == "oslo", 0.5, np.where(frame.age < 40, -0.3, 0.1))
    treatment, y = respond(effect)
    return frame, treatment, y, effect, UpliftTree().fit(frame, treatment, y)


@pytest.mark.parametrize("divergence", growth.DIVERGENCES)
def test_recovers_three_planted_groups(divergence):
    X, treatment, y, group = three_groups(1_000_000, n_features=4)
    assert y[treatment == 1].mean() < y[treatment == 0].mean()
    tree = UpliftTree(divergence=divergence).fit(X, treatment, y)
    # Pruning is a test at 1%, so now and then a sliver survives it.
    found = [part for part in tree.subpopulations(confidence=0.99) if part.share > 0.01]
    assert [part.share for part in found] == pytest.approx(SHARES, abs=0.02)
    assert all(part.low < planted < part.high for part, planted in zip(found, UPLIFTS, strict=True))
    assert (tree.apply(X) == group).mean() > 0.97


@pytest.mark.parametrize("divergence", growth.DIVERGENCES)
def test_gain_follows_the_formula(divergence):
    def between(p, q):
        term = {
            "euclidean": lambda a, b: (a - b) ** 2,
            "kl": lambda a, b: a * log2(a / b),
            "chi2": lambda a, b: (a - b) ** 2 / b,
        }[divergence]
        return term(p, q) + term(1 - p, 1 - q)

    def impurity(p):
        return -p * log2(p) - (1 - p) * log2(1 - p) if divergence == "kl" else 1 - p**2 - (1 - p) ** 2

    # Millions of rows, so that Laplace's correction vanishes.
    left, parent = np.array([[30, 10], [5, 15]]) * 10**6, np.array([[90, 30], [55, 25]]) * 10**6
    gain = 0.3 * between(15 / 20, 10 / 40) + 0.7 * between(10 / 60, 20 / 80) - between(25 / 80, 30 / 120)
    penalty = impurity(0.4) * between(1 / 4, 1 / 3) + 0.4 * impurity(1 / 4) + 0.6 * impurity(1 / 3) + 0.5
    assert growth.gains(left, parent, divergence) == pytest.approx(gain / penalty)


def test_noise_is_pruned_and_intervals_cover_the_truth():
    X = np.random.default_rng(0).random((4000, 3))
    fits = [UpliftTree().fit(X, *respond(np.full(4000, 0.1), seed)).subpopulations() for seed in range(60)]
    assert sum(fit[0].rule == "all rows" for fit in fits) >= 54
    assert np.mean([part.low < 0.1 < part.high for fit in fits for part in fit]) > 0.88


def test_estimating_rows_do_not_choose_splits(shop):
    frame, treatment, y, _, tree = shop
    estimating = _share_out(treatment == 1, np.random.RandomState(0))[2]
    flipped = y.copy()
    flipped[estimating] ^= True
    for a, b in zip(
        tree.subpopulations(), clone(tree).fit(frame, treatment, flipped).subpopulations(), strict=True
    ):
        assert (a.rule, a.uplift) == (b.rule, pytest.approx(-b.uplift))


def test_interval_matches_newcombes_example():
    assert interval(np.array([[32, 48], [14, 56]]), 0.95) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_labels_and_missing_values(shop):
    frame, _, _, effect, tree = shop
    others = "(city in ['$r^^ome$', 'bern'] or missing)"
    assert [part.rule for part in tree.subpopulations()] == [
        f"{others} and age < 40",
        f"{others} and (age >= 40 or missing)",
        "city in ['oslo']",
    ]
    np.testing.assert_allclose(tree.predict(frame[["member", "age", "city"]]), effect, atol=0.05)
    assert tree.apply({"city": "unseen", "age": 20, "member": True}) == 0


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.table,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"city": "category"}),
    ],
)
def test_every_kind_of_frame_gives_the_same_tree(shop, convert):
    frame, treatment, y, _, tree = shop
    other = UpliftTree(control="old").fit(convert(frame), np.where(treatment, "new", "old"), y)
    assert other.subpopulations() == tree.subpopulations()
    np.testing.assert_array_equal(other.predict(convert(frame)), tree.predict(frame))


@pytest.mark.parametrize("seed", range(12))
def test_the_engine_routes_rows_as_the_fit_did(seed, monkeypatch):
    monkeypatch.setattr(growth, "SPLIT_COST", -1)  # keep the whole tree
    rng, n = np.random.default_rng(seed), 3000
    X = np.column_stack([rng.normal(size=n) * 10.0**seed, rng.integers(30, size=n) / 10, np.ones(n)])
    X = np.where(rng.random(X.shape) < 0.2, np.nan, X).astype(np.float32 if seed % 2 else np.float64)
    if seed % 3 == 0:
        X = pd.DataFrame(X, columns=list("abc")).assign(d=rng.zipf(1.5, n).astype(str))
    tree = UpliftTree(min_samples_leaf=40).fit(X, *respond(np.zeros(n), seed))
    parts, leaf = tree.subpopulations(), tree.apply(X)
    assert len(parts) > 4
    assert (np.bincount(leaf) / n).tolist() == [part.share for part in parts]
    assert tree.predict(X).tolist() == [parts[number].uplift for number in leaf]


def test_model_is_saved_and_explained(shop, tmp_path):
    frame, *_, tree = shop
    tree.to_model().save(tmp_path / "uplift.leaves")
    model = leaves_py.load(tmp_path / "uplift.leaves")
    np.testing.assert_array_equal(model.predict(frame), tree.predict(frame))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tree)).predict(frame), tree.predict(frame))
    why = model.explain(frame[:50])
    np.testing.assert_allclose(why.values.sum(axis=1) + why.base_values, tree.predict(frame[:50]), atol=1e-6)
    assert (model.feature_importance() > 0).tolist() == [True, True, False]


def test_pairs(shop):
    frame, treatment, y, _, tree = shop
    leaf, pairs = tree.apply(frame), tree.pairs(frame, treatment)
    assert treatment[pairs.treated].all()
    assert not treatment[pairs.control].any()
    assert (leaf[pairs.treated] == leaf[pairs.control]).all()
    assert len({*pairs.treated, *pairs.control}) == 2 * len(pairs.treated) > 0.95 * len(frame)
    some = tree.pairs(frame, treatment, subpopulation=2, n_pairs=2000)
    assert some.subpopulation.tolist() == [2] * 2000
    assert y[some.treated].mean() - y[some.control].mean() == pytest.approx(0.5, abs=0.05)
    with pytest.raises(InputError, match="n_pairs"):
        tree.pairs(frame, treatment, n_pairs=len(frame))
    with pytest.raises(InputError, match="from 0 to 2"):
        tree.pairs(frame, treatment, subpopulation=3)


def test_qini():
    experiment = [1, 1, 0, 0, 1, 1, 0, 0], [1, 1, 0, 0, 0, 1, 1, 1]
    share, gained = qini_curve([5] * 4 + [-5] * 4, *experiment)
    assert (share.tolist(), gained.tolist()) == ([0, 0.5, 1], [0, 0.5, 0.25])
    assert qini_score([5] * 4 + [-5] * 4, *experiment) == 0.1875
    assert qini_score([3] * 8, *experiment) == 0


def test_plots_keep_labels_as_text(shop):
    frame, treatment, y, _, tree = shop
    ax = tree.plot()
    ax.figure.canvas.draw()
    assert sum(text.get_text().startswith("subpopulation") for text in ax.texts) == 3
    assert plot_qini(tree.predict(frame), treatment, y).lines[0].get_xdata()[-1] == 100


X, HALVES, THIRDS = np.arange(120.0).reshape(60, 2), np.arange(60) % 2, np.arange(60) % 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.ones(60)}, "one class"),
        ({"y": THIRDS}, "0 or 1"),
        ({"y": np.where(HALVES, 1, np.nan)}, "y has missing"),
        ({"y": HALVES[1:]}, "each of 60 rows"),
        ({"treatment": np.ones(60)}, "group is empty"),
        ({"treatment": THIRDS}, "two at a time"),
        ({"treatment": np.arange(60) < 3}, "treated group has 3 rows"),
        ({"treatment": np.where(HALVES, "a", "b")}, "control="),
        ({"treatment": pd.array([True, None] * 30)}, "treatment has missing"),
        ({"X": X * [1, 0]}, "constant value in column 1"),
        ({"X": X + np.array([np.inf, 0])}, "infinity in column 0"),
        ({"X": X[:, 0]}, "rows and columns"),
        ({"X": X[:0]}, "at least 2 rows"),
        ({"X": pd.DataFrame({"day": pd.date_range("2020", periods=60)})}, "'day'"),
    ],
)
def test_bad_data(change, message):
    with pytest.raises(InputError, match=message):
        UpliftTree().fit(**{"X": X, "treatment": HALVES, "y": THIRDS == 0, **change})


@pytest.mark.parametrize(
    ("name", "value"), [("max_depth", -1), ("min_samples_leaf", 0.5), ("divergence", "gini")]
)
def test_bad_settings(name, value):
    with pytest.raises(InputError, match=name):
        UpliftTree(**{name: value}).fit(X, HALVES, THIRDS == 0)


def test_unfitted():
    with pytest.raises(NotFittedError):
        UpliftTree().predict(X)
