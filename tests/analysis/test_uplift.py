import pickle
from math import log2

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.stats import ttest_ind
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import leaves_py
from leaves_py import InputError
from leaves_py.analysis.uplift import UpliftTree, criteria, growth, plot_qini, qini_curve, qini_score
from leaves_py.analysis.uplift.experiment import intervals, read_experiment
from leaves_py.analysis.uplift.tree import _growing
from tests.analysis.planted import (
    CONSTANTS,
    NO_DIFFERENCE,
    SHARES,
    UPLIFTS,
    no_difference,
    noise,
    three_groups,
)


def respond(effect, seed=0):
    rng = np.random.default_rng([seed, 1])
    treatment = rng.integers(2, size=len(effect))
    return {"treatment": treatment, "y": rng.random(len(effect)) < 0.4 + treatment * effect}


def sums(counts):
    """From each group's counts of the outcomes 0 and 1."""
    return np.array(counts) @ [[1.0, 0, 0], [1, 1, 1]]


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
    treatment, y = respond(effect).values()
    return frame, treatment, y, effect, UpliftTree().fit(frame, y, treatment=treatment)


@pytest.mark.parametrize("divergence", criteria.DIVERGENCES)
def test_recovers_three_planted_groups(divergence):
    X, treatment, y, group = three_groups(600_000, n_features=4)
    assert y[treatment == 1].mean() < y[treatment == 0].mean()
    tree = UpliftTree(divergence=divergence).fit(X, y, treatment=treatment)
    # Now and then a false sliver survives.
    found = [part for part in tree.subpopulations(confidence=0.99) if part.share > 0.01]
    assert [part.share for part in found] == pytest.approx(SHARES, abs=0.02)
    assert all(part.low < planted < part.high for part, planted in zip(found, UPLIFTS, strict=True))
    assert (tree.apply(X) == group).mean() > 0.97


@pytest.mark.parametrize("divergence", criteria.DIVERGENCES)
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
    left, parent = sums([[30, 10], [5, 15]]) * 10**6, sums([[90, 30], [55, 25]]) * 10**6
    u = (25 / 80 - 30 / 120) * (divergence == "euclidean")
    gain = (
        0.3 * between(15 / 20 - u, 10 / 40) + 0.7 * between(10 / 60 - u, 20 / 80) - between(25 / 80 - u, 0.25)
    )
    penalty = impurity(0.4) * between(1 / 4, 1 / 3) + 0.4 * impurity(1 / 4) + 0.6 * impurity(1 / 3) + 0.5
    assert criteria.gains(left, parent, divergence) == pytest.approx(gain / penalty)


def test_noise_is_pruned_and_intervals_cover_the_truth():
    X = np.random.default_rng(0).random((4000, 3))
    fits = [UpliftTree().fit(X, **respond(np.full(4000, 0.1), seed)).subpopulations() for seed in range(60)]
    assert sum(fit[0].rule == "all rows" for fit in fits) >= 54
    assert np.mean([part.low < 0.1 < part.high for fit in fits for part in fit]) > 0.88


@pytest.mark.parametrize("design", NO_DIFFERENCE)
def test_no_subpopulations_are_invented(design):
    cases = (no_difference(design, seed) for seed in range(40))
    trees = [UpliftTree().fit(X, y, treatment=treatment) for X, y, treatment in cases]
    assert sum(len(tree.subpopulations()) > 1 for tree in trees) <= 2


def test_noise_ids_and_constants_hide_no_split(shop):
    frame, treatment, y, _, tree = shop
    extra = noise(np.random.default_rng(5), len(y), 20, (200, 2000)).assign(id=frame.index.astype(str), one=1)
    noisy = clone(tree).fit(frame.join(extra.assign(nothing=np.nan)), y, treatment=treatment)
    assert noisy.subpopulations() == tree.subpopulations()


@pytest.mark.parametrize("flat", CONSTANTS, ids=repr)
def test_a_constant_column_of_any_type_is_ignored(shop, flat):
    frame, treatment, y, _, tree = shop
    wider = frame.assign(flat=flat)
    predicted = clone(tree).fit(wider, y, treatment=treatment).predict(wider)
    np.testing.assert_array_equal(predicted, tree.predict(frame))


@pytest.mark.parametrize(
    ("edges", "low"),
    [
        ([0, 9, 10, 50, 100], "[(0, 9], (9, 10], (10, 50]]"),
        ([-np.inf, 50, np.inf], "[(-inf, 50.0]]"),
        (pd.to_datetime([0, 50, 100], unit="D"), "[(1970-01-01, 1970-02-20]]"),
    ],
)
def test_bins_as_labels(edges, low, tmp_path):
    age = np.random.default_rng(0).integers(1, 100, 4000)
    values = pd.to_datetime(age, unit="D") if isinstance(edges, pd.Index) else age
    frame, effect = pd.DataFrame({"age": pd.cut(values, edges)}), 0.5 * (age > 50)
    tree = UpliftTree().fit(frame, **respond(effect))
    assert tree.subpopulations()[0].rule == f"age in {low}"
    tree.to_model().save(tmp_path / "bins.leaves")
    np.testing.assert_allclose(leaves_py.load(tmp_path / "bins.leaves").predict(frame), effect, atol=0.1)


@pytest.mark.parametrize("n_responding", [1, 25])
def test_a_real_effect_among_many_labels_is_found(n_responding):
    state = np.random.default_rng(0).integers(50, size=20_000)
    effect, X = 0.3 * (state < n_responding), pd.DataFrame({"state": state.astype(str)})
    assert np.corrcoef(UpliftTree().fit(X, **respond(effect)).predict(X), effect)[0, 1] > 0.9


def test_without_a_split_every_row_estimates():
    X, (treatment, y) = np.random.default_rng(0).random((602, 5)), respond(np.full(602, -0.1)).values()
    for seed in range(5):
        (part,) = UpliftTree(random_state=seed).fit(X, y, treatment=treatment).subpopulations()
        assert part.uplift == pytest.approx(y[treatment == 1].mean() - y[treatment == 0].mean())
        assert part.n_treated + part.n_control == 602


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-9)])
def test_amounts(offset, unit):
    rng, n = np.random.default_rng(0), 30_000
    X, treatment = rng.integers(10, size=(n, 3)), rng.random(n) < 0.7
    y = offset + unit * (rng.random(n) < 0.3) * rng.lognormal(2 + 0.7 * treatment * (X[:, 1] >= 6))
    tree = UpliftTree().fit(X, y, treatment=treatment)
    flat, lifted = tree.subpopulations(0.99)
    assert (flat.rule, flat.low < 0 < flat.high) == ("x1 < 6", True)
    assert lifted.low < unit * 0.3 * np.exp(2.5) * np.expm1(0.7) < lifted.high
    assert tree.score(X, y, treatment=treatment) > 0.3 * unit
    (whole,) = UpliftTree(max_depth=0).fit(X, y, treatment=treatment).subpopulations()
    welch = ttest_ind(y[treatment], y[~treatment], equal_var=False).confidence_interval()
    assert (whole.low, whole.high) == pytest.approx(tuple(welch), rel=1e-4, abs=0)
    with pytest.raises(InputError, match="euclidean"):
        UpliftTree(divergence="kl").fit(X, y, treatment=treatment)


def test_several_treatments(shop, tmp_path):
    frame, rng = shop[0], np.random.default_rng(3)
    group = rng.choice(["none", "$a^^$", "_b"], len(frame))
    effects = np.column_stack([0.3 * frame.member, -0.3 * (frame.city == "oslo")])
    y = rng.random(len(frame)) < 0.4 + (effects * (group[:, None] == ["$a^^$", "_b"])).sum(axis=1)
    tree = UpliftTree(control="none").fit(frame, y, treatment=group)
    assert tree.treatments_ == list(tree.subpopulations()[0].uplift) == ["$a^^$", "_b"]
    np.testing.assert_allclose(tree.predict(frame), effects, atol=0.12)
    parts = tree.subpopulations()
    assert tree.predict(frame)[:, 1].tolist() == [parts[leaf].uplift["_b"] for leaf in tree.apply(frame)]
    tree.to_model().save(tmp_path / "uplift.leaves")
    model = leaves_py.load(tmp_path / "uplift.leaves")
    why = model.explain(frame[:9])
    np.testing.assert_allclose(why.values.sum(axis=1) + why.base_values, tree.predict(frame[:9]), atol=1e-6)
    pairs = [np.isin(group, ["none", name]) for name in tree.treatments_]
    each = [
        qini_score(model.predict(frame)[r, k], group[r], y[r], control="none") for k, r in enumerate(pairs)
    ]
    assert tree.score(frame, y, treatment=group) == pytest.approx(np.mean(each))
    ax = plot_qini(tree.predict(frame), group, y, control="none")
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == tree.treatments_
    for drawn in (ax, tree.plot()):
        drawn.figure.canvas.draw()


def test_in_a_pipeline_in_a_search():
    X = np.random.default_rng(0).random((4000, 2))
    search = GridSearchCV(make_pipeline(StandardScaler(), UpliftTree()), {"uplifttree__max_depth": [0, 2]})
    with config_context(enable_metadata_routing=True):
        search.fit(X, **respond(0.4 * (X[:, 0] > 0.5)))
    assert (search.best_params_, search.best_score_ > 0.03) == ({"uplifttree__max_depth": 2}, True)


@pytest.mark.parametrize("method", ["fit", "score"])
def test_treatment_cannot_be_given_by_position(shop, method):
    frame, treatment, y, _, tree = shop
    for arguments in ((frame, treatment, y), (frame, y)):
        with pytest.raises(TypeError, match=rf"{method}\(X, y, treatment=treatment\)"):
            getattr(tree, method)(*arguments)


def test_estimating_rows_do_not_choose_splits(shop):
    frame, treatment, y, _, tree = shop
    estimating = ~_growing(read_experiment(treatment, y, len(y), None), np.random.RandomState(0))
    flipped = y.copy()
    flipped[estimating] ^= True
    for a, b in zip(
        tree.subpopulations(),
        clone(tree).fit(frame, flipped, treatment=treatment).subpopulations(),
        strict=True,
    ):
        assert (a.rule, a.uplift) == (b.rule, pytest.approx(-b.uplift))


def test_interval_matches_newcombes_example():
    assert intervals(sums([[32, 48], [14, 56]]), 0.95, True)[:, 0] == pytest.approx(
        (0.0524, 0.3339), abs=1e-4
    )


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
    other = UpliftTree(control="old").fit(convert(frame), y, treatment=np.where(treatment, "new", "old"))
    assert other.subpopulations() == tree.subpopulations()
    np.testing.assert_array_equal(other.predict(convert(frame)), tree.predict(frame))


@pytest.mark.parametrize("seed", range(12))
def test_the_engine_routes_rows_as_the_fit_did(seed, monkeypatch):
    monkeypatch.setattr(growth, "FALSE_SPLITS", 1e9)  # keep the whole tree
    rng, n = np.random.default_rng(seed), 3000
    X = np.column_stack([rng.normal(size=n) * 10.0**seed, rng.integers(30, size=n) / 10, np.ones(n)])
    X = np.where(rng.random(X.shape) < 0.2, np.nan, X).astype(np.float32 if seed % 2 else np.float64)
    if seed % 3 == 0:
        X = pd.DataFrame(X, columns=list("abc")).assign(d=rng.zipf(1.5, n).astype(str))
    tree = UpliftTree(min_samples_leaf=40).fit(X, **respond(np.zeros(n), seed))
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
        ({"y": np.where(HALVES, "yes", "no")}, "0 or 1, or an amount"),
        ({"y": np.where(HALVES, 1, np.nan)}, "y has missing"),
        ({"y": HALVES[1:]}, "each of 60 rows"),
        ({"treatment": np.ones(60)}, "group is empty"),
        ({"treatment": np.arange(60) / 7}, "is it the outcome"),
        ({"treatment": np.arange(60) < 3}, "True of treatment has 3 rows"),
        ({"treatment": np.where(HALVES, "a", "b")}, "control="),
        ({"treatment": pd.array([True, None] * 30)}, "treatment has missing"),
        ({"X": np.array([[1, "a"]] * 60, object)}, "column 1 must hold numbers"),
        ({"X": X + np.array([np.inf, 0])}, "infinity in column 0"),
        ({"X": X[:, 0]}, "rows and columns"),
        ({"X": X[:0]}, "0 sample"),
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
        UpliftTree(**{name: value}).fit(X, THIRDS == 0, treatment=HALVES)


def test_unfitted():
    with pytest.raises(NotFittedError):
        UpliftTree().predict(X)
