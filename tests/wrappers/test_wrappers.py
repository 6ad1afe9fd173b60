"""Scikit-learn's wrappers against the live objects."""

import pickle

import lightgbm
import numpy as np
import pytest
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, linear_model, metrics, model_selection, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline

import leaves_py
from leaves_py import InputError, ModelError
from tests.wrappers.cases import N_TRAINING, assert_stands_in, encoded, fit, member, table

pytestmark = pytest.mark.filterwarnings("ignore")
TREES = ["xgboost", "lightgbm", "catboost", "forest", "gradient", "histogram", "tree"]


def named(*names, classifies=True):
    return [(name, member(name, classifies)) for name in names]


@pytest.mark.parametrize("target", ["codes", "three codes"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "temperature"])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "forest", "gradient", "ridge"])
def test_calibration(name, method, target):
    assert_stands_in(*fit(CalibratedClassifierCV(member(name), method=method, cv=2), target))


def test_calibration_of_one_fitted_model_keeps_its_raw_score_and_rounds():
    inner, X = fit(member("lightgbm"), "two")
    model = assert_stands_in(*fit(CalibratedClassifierCV(FrozenEstimator(inner)), "two"))
    assert_array_equal(model.predict(X, raw=True), inner.predict(X, raw_score=True))
    assert_array_equal(
        model.predict(X, raw=True, iterations=2), inner.predict(X, raw_score=True, num_iteration=2)
    )
    assert_array_equal(model.explain(X).values, leaves_py.load(inner).explain(X).values)


def test_each_fold_has_its_own_steps():
    assert_stands_in(*fit(CalibratedClassifierCV(encoded(member("xgboost")), cv=3), "codes", labelled=True))


def test_a_class_that_some_members_never_saw():
    X, targets = table()
    y = np.where(np.arange(N_TRAINING) == 3, 4, targets["three"])
    halves = [
        (np.arange(0, N_TRAINING, 2), np.arange(1, N_TRAINING, 2)),
        (np.arange(1, 200), np.arange(200, 240)),
    ]
    assert_stands_in(CalibratedClassifierCV(member("forest"), cv=halves).fit(X[:N_TRAINING], y), X)
    inner = make_pipeline(preprocessing.StandardScaler(), member("tree"))  # which takes no sample weights
    bagging = ensemble.BaggingClassifier(inner, 6, max_samples=0.3, random_state=0).fit(X[:N_TRAINING], y)
    assert {len(one.classes_) for one in bagging.estimators_} == {3, 4}
    assert_stands_in(bagging, X)


@pytest.mark.parametrize("positive", [None, "no", "yes"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("forest", {}),
        ("tree", {"threshold": 0.25}),
        ("ridge", {}),
        ("gradient", {"threshold": 0.1, "response_method": "decision_function"}),
    ],
)
def test_a_fixed_threshold(name, options, positive):
    assert_stands_in(
        *fit(model_selection.FixedThresholdClassifier(member(name), pos_label=positive, **options), "two")
    )


@pytest.mark.parametrize(
    "scoring",
    [
        "balanced_accuracy",
        "f1",
        metrics.make_scorer(metrics.f1_score),
        metrics.make_scorer(metrics.recall_score, pos_label=2),
    ],
)
def test_a_tuned_threshold(scoring):
    X, targets = table()
    tuned = model_selection.TunedThresholdClassifierCV(
        member("lightgbm"), scoring=scoring, cv=2, thresholds=9
    )
    assert_stands_in(tuned.fit(X[:N_TRAINING], targets["codes"] + 1), X)


def gain(y, predicted, pos_label="no"):
    return metrics.f1_score(y, predicted, pos_label=pos_label)


def test_a_threshold_tuned_for_a_users_metric():
    tuned = model_selection.TunedThresholdClassifierCV(
        member("forest"), scoring=metrics.make_scorer(gain), cv=2
    )
    tuned, X = fit(tuned, "two")
    with pytest.raises(ModelError, match="unpickle it and load the estimator"):
        leaves_py.load(pickle.dumps(tuned))
    assert_array_equal(leaves_py.load(tuned).predict_class(X), tuned.predict(X))


def test_searches():
    grid = {"xgbclassifier__max_depth": [1, 3]}
    assert_stands_in(
        *fit(model_selection.GridSearchCV(encoded(member("xgboost")), grid, cv=2), "codes", True)
    )
    search = model_selection.RandomizedSearchCV(member("tree", False), {"max_depth": [1, 2]}, n_iter=2, cv=2)
    assert_stands_in(*fit(search, "amount"))
    with pytest.raises(ModelError, match="refit=False"):
        leaves_py.load(fit(model_selection.GridSearchCV(member("tree"), {}, cv=2, refit=False), "two")[0])


TARGET_STEPS = [
    {},
    {"func": np.log1p, "inverse_func": np.expm1},
    {"func": np.sqrt, "inverse_func": np.square},
    {"func": np.log10, "inverse_func": scipy.special.exp10},
    *(
        {"transformer": transformer}
        for transformer in (
            preprocessing.StandardScaler(),
            preprocessing.StandardScaler(with_mean=False),
            preprocessing.RobustScaler(),
            preprocessing.MinMaxScaler((-1, 2)),
            preprocessing.MaxAbsScaler(),
            preprocessing.PowerTransformer(),
            preprocessing.PowerTransformer("box-cox", standardize=False),
            preprocessing.QuantileTransformer(n_quantiles=30),
            preprocessing.QuantileTransformer(n_quantiles=30, output_distribution="normal"),
            make_pipeline(preprocessing.FunctionTransformer(np.log, np.exp), preprocessing.MinMaxScaler()),
        )
    ),
]


@pytest.mark.parametrize("name", ["xgboost", "tree"])
@pytest.mark.parametrize("options", TARGET_STEPS)
def test_a_transformed_target(name, options):
    assert_stands_in(*fit(TransformedTargetRegressor(member(name, False), **options), "amount"))


def test_a_target_restored_by_a_users_function():
    wrapper, X = fit(
        TransformedTargetRegressor(member("tree", False), func=double, inverse_func=half), "amount"
    )
    for source in wrapper, pickle.dumps(wrapper):
        with pytest.raises(ModelError, match=r"half.*unpack\(source\)\['regressor'\]"):
            leaves_py.load(source)
        assert_array_equal(
            half(leaves_py.load(leaves_py.unpack(source)["regressor"]).predict(X)), wrapper.predict(X)
        )


def double(y):
    return 2 * y


def half(y):
    return y / 2


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "forest", "linear"])
def test_a_member_for_each_target(name):
    wrapper, X = fit(MultiOutputRegressor(member(name, False)), "amounts")
    model = assert_stands_in(wrapper, X)
    members = [leaves_py.load(one) for one in wrapper.estimators_]
    assert_array_equal(model.predict(X, raw=True), np.column_stack([one.predict(X) for one in members]))
    assert_array_equal(model.explain(X).values, np.stack([one.explain(X).values for one in members], -1))
    for target in "labels", "mixed":
        assert_stands_in(*fit(MultiOutputClassifier(member(name)), target))


@pytest.mark.parametrize("target", ["two", "three", "labels"])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "tree", "gradient", "linear"])
def test_one_against_the_rest(name, target):
    wrapper, X = fit(OneVsRestClassifier(member(name)), target)
    raw = [leaves_py.load(one).predict(X, raw=True) for one in wrapper.estimators_]
    assert_array_equal(assert_stands_in(wrapper, X).predict(X, raw=True), np.column_stack(raw).squeeze())


def test_a_label_that_never_varies():
    X, targets = table()
    y = np.c_[np.zeros(N_TRAINING, int), targets["labels"], np.ones(N_TRAINING, int)]
    for name, labels in ("linear", y), ("linear", y[:, 1:]), ("forest", y[:, 1:]):
        assert_stands_in(OneVsRestClassifier(member(name)).fit(X[:N_TRAINING], labels), X)


@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.parametrize("voting", ["soft", "hard"])
@pytest.mark.parametrize("weights", [None, [2, 9, 1, 0.5, 1, 1]])
def test_votes_of_classifiers(voting, weights, target):
    third = "catboost" if voting == "soft" else "tree"  # scikit-learn cannot count CatBoost's hard votes
    members = [*named("xgboost"), ("none", "drop"), *named("lightgbm", third, "forest", "linear")]
    assert_stands_in(*fit(ensemble.VotingClassifier(members, voting=voting, weights=weights), target))


@pytest.mark.parametrize("target", ["two", "three"])
@pytest.mark.parametrize("passthrough", [False, True])
@pytest.mark.parametrize("final", ["linear", "forest", "xgboost"])
def test_stacks_of_classifiers(final, passthrough, target):
    members = [*named("lightgbm", "tree"), ("none", "drop"), *named("ridge")]
    assert_stands_in(
        *fit(ensemble.StackingClassifier(members, member(final), cv=2, passthrough=passthrough), target)
    )


def test_stacks_of_labels_and_of_regressors():
    assert_stands_in(
        *fit(ensemble.StackingClassifier(named("tree", "forest"), stack_method="predict", cv=2), "three")
    )
    members = [(name, encoded(one)) for name, one in named("xgboost", "linear", classifies=False)]
    assert_stands_in(*fit(ensemble.StackingRegressor(members, cv=2), "amount", labelled=True))
    inner = ensemble.StackingRegressor(named("lightgbm", "ridge", classifies=False), cv=2, passthrough=True)
    assert_stands_in(*fit(encoded(inner), "amount", labelled=True))


@pytest.mark.parametrize("target", ["amount", "two", "three"])
@pytest.mark.parametrize("options", [{}, {"max_features": 3}, {"bootstrap_features": True}])
@pytest.mark.parametrize("name", ["tree", "histogram", "ridge"])
def test_bagging(name, options, target):
    kind = ensemble.BaggingRegressor if target == "amount" else ensemble.BaggingClassifier
    assert_stands_in(*fit(kind(member(name, target != "amount"), 6, random_state=0, **options), target))


@pytest.mark.parametrize("target", ["amount", "two", "three"])
@pytest.mark.parametrize("name", [None, "forest"])
def test_adaboost(name, target):
    kind = ensemble.AdaBoostRegressor if target == "amount" else ensemble.AdaBoostClassifier
    inner = name and member(name, target != "amount")
    assert_stands_in(*fit(kind(inner, n_estimators=12 if name is None else 3, random_state=0), target))


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (linear_model.LinearRegression(), "amounts"),
        (linear_model.LinearRegression(fit_intercept=False), "amount"),
        (linear_model.RidgeCV(), "amount"),
        (linear_model.ElasticNet(0.01), "amount"),
        (linear_model.LogisticRegression(), "three"),
        (linear_model.LogisticRegression(solver="liblinear"), "two"),
        (linear_model.RidgeClassifierCV(), "three"),
    ],
)
def test_linear_models_take_no_missing_value(estimator, target):
    model = assert_stands_in(*fit(estimator, target))
    with pytest.raises(InputError, match="'b'"):
        model.predict(np.array([0, np.nan, 0, 0]))


def random_wrapper(rng, classifies, depth):
    if not depth:
        return member(rng.choice([*TREES, "linear"]), classifies)
    inner = [(f"m{i}", random_wrapper(rng, classifies, depth - 1 - (i and depth > 1))) for i in range(2)]
    choices = [
        ensemble.VotingRegressor(inner, weights=rng.random(2)),
        ensemble.StackingRegressor(inner, member("ridge", False), cv=2),
        TransformedTargetRegressor(inner[0][1], transformer=preprocessing.StandardScaler()),
    ]
    if classifies:
        choices = [
            ensemble.VotingClassifier(inner, voting="soft", weights=rng.random(2)),
            ensemble.StackingClassifier(inner, member("linear"), cv=2),
            CalibratedClassifierCV(inner[0][1], cv=2),
            OneVsRestClassifier(inner[0][1]),
        ]
    chosen = choices[rng.integers(len(choices))]
    return make_pipeline(preprocessing.MinMaxScaler(), chosen) if rng.random() < 0.3 else chosen


@pytest.mark.parametrize("seed", range(12))
def test_random_nests(seed):
    target = ["amount", "codes", "three codes"][seed % 3]
    wrapper = random_wrapper(np.random.default_rng(seed), target != "amount", 2)
    assert_stands_in(*fit(encoded(wrapper), target, labelled=True))


def test_each_member_reads_sparse_rows_as_its_trainer_does():
    X, targets = table()
    rows = scipy.sparse.csr_matrix(X.where(X.abs() > 0.5, 0).to_numpy())
    vote = ensemble.VotingRegressor(named("xgboost", "lightgbm", "forest", "ridge", classifies=False))
    vote.fit(rows[:N_TRAINING], targets["amount"])
    assert_allclose(leaves_py.load(vote).predict(rows), vote.predict(rows))


def test_raw_scores_of_members_that_share_a_link():
    members = [(name, encoded(one)) for name, one in named("xgboost", "lightgbm", "linear")]
    vote, X = fit(ensemble.VotingClassifier(members, voting="soft", weights=[1, 2, 5]), "two", labelled=True)
    model = leaves_py.load(vote)
    raw = np.average([leaves_py.load(one).predict(X, raw=True) for one in vote.estimators_], 0, [1, 2, 5])
    assert_allclose(model.predict(X, raw=True), raw, atol=1e-6)
    for options in {}, {"background": X[:20]}, {"interactions": True}:
        why = model.explain(X, **options)
        assert why.values.shape[1] == X.shape[1]
        assert_allclose(why.values.reshape(len(X), -1).sum(1) + why.base_values, raw, atol=1e-5)
    assert model.feature_importance("split").sum() == model.n_leaves - model.n_trees
    for option in {"iterations": 1}, {"base_margin": np.zeros(len(X))}:
        with pytest.raises(InputError, match="several members") as refusal:
            model.predict(X, **option)
        assert refusal.value.option in option


@pytest.mark.parametrize(
    "wrapper",
    [
        ensemble.VotingClassifier(named("xgboost", "forest"), voting="soft"),
        ensemble.VotingClassifier(named("xgboost", "lightgbm")),
        ensemble.StackingClassifier(named("xgboost", "lightgbm"), cv=2),
        ensemble.AdaBoostClassifier(n_estimators=5),
    ],
)
def test_members_that_add_up_to_no_raw_score(wrapper):
    wrapper, X = fit(wrapper, "two")
    model = leaves_py.load(wrapper)
    for refused in lambda: model.predict(X, raw=True), lambda: model.explain(X):
        with pytest.raises(InputError, match=r"no raw scores.*unpack"):
            refused()
    first = leaves_py.load(next(iter(leaves_py.unpack(pickle.dumps(wrapper)).values())))
    assert_array_equal(first.explain(X).values, leaves_py.load(wrapper.estimators_[0]).explain(X).values)


def test_many_rows_in_pieces_and_on_threads(monkeypatch):
    monkeypatch.setattr("leaves_py.model.combined.PIECE_BYTES", 1 << 14)
    wrapper, X = fit(ensemble.BaggingClassifier(n_estimators=9, random_state=0), "three")
    rows, model = np.tile(X, (20, 1)), leaves_py.load(wrapper).prepare()
    for given in rows, scipy.sparse.csr_array(rows), X.iloc[np.arange(len(rows)) % len(X)]:
        assert_array_equal(model.predict_proba(given, threads=2), wrapper.predict_proba(rows))
    assert_array_equal(
        model.predict_leaf(rows), np.column_stack([t.apply(rows) for t in wrapper.estimators_])
    )


def test_lightgbms_folds_are_averaged():
    X, targets = table()
    data = lightgbm.Dataset(X[:N_TRAINING], targets["codes"])
    options = {"objective": "binary", "verbose": -1, "learning_rate": 0.9, "early_stopping_round": 2}
    folds = lightgbm.cv(options, data, 30, nfold=3, return_cvbooster=True)["cvbooster"]
    assert folds.best_iteration < folds.boosters[0].current_iteration()
    assert_allclose(leaves_py.load(folds).predict(X), np.mean(folds.predict(X), axis=0))
    stored = pickle.dumps(folds)
    assert_allclose(leaves_py.load(stored).predict(X), np.mean(pickle.loads(stored).predict(X), axis=0))


@pytest.mark.parametrize(
    "wrapper",
    [
        ensemble.VotingClassifier(named("tree")),
        ensemble.BaggingRegressor(),
        CalibratedClassifierCV(member("tree")),
        model_selection.GridSearchCV(member("tree"), {}),
        model_selection.FixedThresholdClassifier(member("tree")),
        TransformedTargetRegressor(),
        linear_model.Ridge(),
    ],
)
def test_a_wrapper_that_was_never_fitted(wrapper):
    with pytest.raises(ModelError, match="not fitted"):
        leaves_py.load(wrapper)
