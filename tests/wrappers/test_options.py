"""`average`, and the options of `load` that put a head over a model."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import LabelEncoder, StandardScaler

import leaves_py
from leaves_py import InputError
from tests.wrappers.cases import N_TRAINING, encoded, fit, member, table


def loaded(name, target, /, **options):
    return leaves_py.load(fit(member(name, target != "amount"), target)[0], **options)


@pytest.mark.parametrize("target", ["amount", "codes", "three codes"])
def test_an_average_of_several_trainers(target):
    models, X = [loaded(name, target) for name in ("xgboost", "lightgbm", "catboost", "forest")], table()[0]
    for weights in None, np.array([3, 1, 0, 2]):
        mean = pickle.loads(pickle.dumps(leaves_py.average(iter(models), weights)))
        want = np.average([model.predict(X) for model in models], axis=0, weights=weights)
        assert_allclose(mean.predict(X), want, atol=1e-7)
    assert (mean.task, mean.n_trees) == (models[0].task, sum(model.n_trees for model in models))
    assert_array_equal(mean.predict_leaf(X), np.hstack([model.predict_leaf(X) for model in models]))


def test_members_may_read_different_features_and_labels():
    X, targets = table(labelled=True)
    y, seen = targets["amount"], X[:N_TRAINING]
    towns = X.astype({"town": "category"})
    few = seen.town != "lima"
    trainers = [
        (
            member("lightgbm", False).fit(seen[few][["town", "c"]].astype({"town": "category"}), y[few]),
            towns[["town", "c"]],
        ),
        (member("xgboost", False).set_params(enable_categorical=True).fit(towns[:N_TRAINING], y), towns),
        (member("catboost", False).set_params(cat_features=["town"]).fit(seen, y), X),
        (encoded(member("forest", False)).fit(seen, y), X),
    ]
    for chosen in trainers[:2], trainers[::-1]:
        mean = leaves_py.average([leaves_py.load(trainer) for trainer, _ in chosen])
        assert_allclose(mean.predict(X), np.mean([trainer.predict(rows) for trainer, rows in chosen], axis=0))
        why = mean.explain(X[:9])
        assert_allclose(why.values.sum(1) + why.base_values, mean.predict(X[:9]), atol=1e-6)


@pytest.mark.parametrize(
    ("targets", "weights", "message"),
    [
        ([], None, "one or more models"),
        (
            ["amount", "two"],
            None,
            r"model 1 predicts the classes \('no', 'yes'\), but model 0 predicts 1 number",
        ),
        (["codes", "two"], None, "model 1 predicts the classes"),
        (["two", "two"], [1], "a number for each of the 2"),
        (["two", "two"], "12", "a number for each"),
        (["two", "two"], [0, 0], "one above 0"),
        (["two", "two"], [2, -1], "not negative"),
        (["two", "two"], [1, np.nan], "finite"),
    ],
)
def test_what_cannot_be_averaged(targets, weights, message):
    with pytest.raises(InputError, match=message):
        leaves_py.average([loaded("tree", target) for target in targets], weights)


@pytest.mark.parametrize(
    ("width", "fitting", "limit"), [(1, 64, "deeper than the limit"), (40, 2, "100,000")]
)
def test_the_limits_of_nesting_and_of_members(width, fitting, limit):
    model = first = loaded("tree", "amount")
    for _ in range(fitting):
        model = leaves_py.average([model] * width)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(table()[0]), first.predict(table()[0]))
    with pytest.raises(leaves_py.ModelError, match=limit):
        leaves_py.average([model] * 2 * width)


def test_a_target_is_restored(tmp_path):
    (X, targets), plain = table(), loaded("xgboost", "amount")
    scaler = StandardScaler().fit(targets["amount"][:, None])
    (tmp_path / "scaler.pkl").write_bytes(pickle.dumps(scaler))
    restored = scaler.inverse_transform(plain.predict(X)[:, None])[:, 0]
    for target, want in [
        ("log", np.exp(plain.predict(X))),
        ("log1p", np.expm1(plain.predict(X))),
        (scaler, restored),
        (tmp_path / "scaler.pkl", restored),
    ]:
        model = loaded("xgboost", "amount", target=target)
        assert_allclose(found := model.predict(X), want, rtol=1e-6)
        assert (found.shape, found.dtype) == (want.shape, want.dtype)
        assert model.predict(dict(X.iloc[3])) == model.predict(X)[3]
        options = {"raw": True, "iterations": 2, "base_margin": X.a}
        assert_array_equal(model.predict(X, **options), plain.predict(X, **options), strict=True)
    with pytest.raises(InputError, match="1 outputs"):
        loaded("tree", "amount", target=StandardScaler().fit(X))
    with pytest.raises(InputError, match="target is for regressors"):
        loaded("tree", "two", target="log")


def test_classes_name_a_classifiers_answers():
    X, names = table()[0], np.array(["low", "mid", "top"])
    want = names[loaded("xgboost", "three codes").predict_class(X)]
    for classes in list(names), LabelEncoder().fit(names):
        assert_array_equal(loaded("xgboost", "three codes", classes=classes).predict_class(X), want)
    assert loaded("tree", "three", classes=LabelEncoder().fit(list("abcdefgh"))).classes == ("d", "f", "h")
    for target, classes, message in [
        ("codes", names, "3 labels, but the model has 2"),
        ("two", ["yes", "no"], "another order"),
        ("two", ["a", "a"], "more than once"),
        ("amount", names, "for classifiers"),
    ]:
        with pytest.raises(InputError, match=message):
            loaded("tree", target, classes=classes)
