"""Seeded data and small fitted estimators that the scikit-learn and pickle tests share."""

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble import IsolationForest

from tests.fused import assert_same_sums, fused


def data(seed=0, n_rows=300, holes=0.0):
    """Rows whose columns 1 and 3 take few values, and a score that depends on all five."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 5))
    X[:, 1] = random.choice([-7, 0.1, 10, 35.5, 2**24 + 1, 2**24], n_rows)
    X[:, 3] = random.integers(0, 40, n_rows)
    score = X[:, 0] + X[:, 2] * X[:, 4] + 2 * np.isin(X[:, 1], [0.1, 2**24]) - X[:, 3] % 3
    X[random.random(X.shape) < holes] = np.nan
    return X, score + random.normal(size=n_rows)


def target(score, kind):
    return {
        "score": score,
        "positive": np.exp(score / 3),
        "scores": np.c_[score, score**2, -score],
        "two": np.where(score > 0, "yes", "no"),
        "rare": score > 2,
        "four": np.array([7, -1, 30, 12])[np.digitize(score, [-1, 0, 1])],
        "flags": np.c_[score > 0, score > 1, score < -1].astype(int),
    }[kind]


def assert_same_answers(model, estimator, X):
    """Sums are exact. What passes through `exp` is within a few ulp, or of 1 where it is 1 - p."""
    scaled = type(estimator).__name__.startswith("GradientBoosting")  # adds learning_rate * leaf
    slack = fused(np.float64, scaled)
    if isinstance(estimator, IsolationForest):
        np.testing.assert_array_max_ulp(model.predict(X), estimator.score_samples(X), 4)
    elif scaled and not is_classifier(estimator):
        assert_same_sums(model.predict(X), estimator.predict(X), scaled)
    elif not is_classifier(estimator):
        ulps = 4 if model.objective in ("poisson", "gamma") else 0
        np.testing.assert_array_max_ulp(model.predict(X), estimator.predict(X), ulps)
    elif hasattr(estimator, "decision_function"):
        assert_same_sums(model.predict(X, raw=True), estimator.decision_function(X), scaled)
        np.testing.assert_allclose(
            model.predict_proba(X), estimator.predict_proba(X), rtol=0, atol=1e-15 + slack
        )
    else:
        np.testing.assert_array_equal(model.predict_proba(X), estimator.predict_proba(X))
    if is_classifier(estimator):
        np.testing.assert_array_equal(model.predict_class(X), estimator.predict(X))
