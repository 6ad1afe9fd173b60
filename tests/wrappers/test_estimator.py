"""`Model.as_estimator` in the hands of scikit-learn's tools."""

import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import base, calibration, ensemble, inspection, metrics

import leaves_py
from tests.shipping.samples import CHURN, ROW
from tests.wrappers.cases import N_TRAINING, assert_stands_in, encoded, fit, member, table

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("target", ["amount", "codes", "three codes"])
@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "forest", "gradient", "tree"])
def test_methods_and_attributes(name, target):
    theirs, X = fit(member(name, target != "amount"), target)
    ours = pickle.loads(pickle.dumps(assert_stands_in(theirs, X).as_estimator()))
    rows, y, weights = X[:N_TRAINING], table()[1][target], np.arange(N_TRAINING)
    assert ours.score(rows, y, weights) == pytest.approx(theirs.score(rows, y, weights))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-6)
    assert (ours.n_features_in_, list(ours.feature_names_in_)) == (4, list(X))
    assert base.is_classifier(ours) == base.is_classifier(theirs) != base.is_regressor(ours)
    assert hasattr(ours, "predict_proba") == hasattr(ours, "classes_") == (target != "amount")
    assert_array_equal(getattr(ours, "classes_", ()), getattr(theirs, "classes_", ()))


def test_a_forest_of_several_targets_gives_a_list():
    assert_stands_in(*fit(member("forest"), "labels"))


@pytest.mark.parametrize("contamination", ["auto", 0.2])
def test_an_isolation_forest_marks_outliers(contamination):
    X = table()[0]
    theirs = ensemble.IsolationForest(n_estimators=9, contamination=contamination, random_state=0).fit(
        X[:200]
    )
    ours = leaves_py.load(pickle.dumps(theirs)).as_estimator()
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-14)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X))
    assert base.is_outlier_detector(ours)


@pytest.mark.parametrize("name", ["forest", "histogram"])
def test_scorers_inspection_and_displays(name):
    matplotlib.use("agg")
    theirs, X = fit(encoded(member(name)), "two", labelled=True)
    ours, X, y = leaves_py.load(theirs).as_estimator(), X[:N_TRAINING], table(True)[1]["two"]
    tools = [
        *(
            lambda one, name=name: metrics.get_scorer(name)(one, X, y)
            for name in ("accuracy", "roc_auc", "neg_log_loss")
        ),
        lambda one: inspection.permutation_importance(one, X, y, n_repeats=1, random_state=0).importances,
        lambda one: inspection.partial_dependence(one, X, ["a"], grid_resolution=4).average,
        lambda one: (
            inspection.PartialDependenceDisplay.from_estimator(one, X, ["c"], grid_resolution=3)
            .pd_results[0]
            .average
        ),
        lambda one: metrics.RocCurveDisplay.from_estimator(one, X, y).roc_auc,
        lambda one: metrics.PrecisionRecallDisplay.from_estimator(one, X, y).average_precision,
        lambda one: metrics.ConfusionMatrixDisplay.from_estimator(one, X, y).confusion_matrix,
        lambda one: calibration.CalibrationDisplay.from_estimator(one, X, y).prob_true,
    ]
    for tool in tools:
        assert_allclose(tool(ours), tool(theirs))
    matplotlib.pyplot.close("all")
    with pytest.raises(leaves_py.InputError, match="cannot be fitted again"):
        base.clone(ours).fit(X, y)


def test_it_needs_no_scikit_learn():
    script = (
        f"import sys, leaves_py; one = leaves_py.load(sys.argv[1]).as_estimator(); one.score([{ROW}], [1]); "
    )
    script += "one.feature_importances_; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, CHURN]).returncode == 0
