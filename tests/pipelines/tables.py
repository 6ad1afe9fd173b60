"""A seeded table with every kind of column, and the comparison of a model with its live pipeline."""

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.base import is_classifier

import leaves_py

NUMBERS = ["age", "income", "score", "visits"]  # whole; `income` is positive, and `visits` has many zeros
HOLED = ["weight", "debt"]
LABELS = ["city", "plan", "level", "rate", "member"]  # text, text, integers, floats and truth values
HOLED_LABELS = ["job"]


def table(seed=0, n_rows=300):
    """Rows, and a target that depends on every column."""
    random = np.random.default_rng(seed)

    def skewed(labels):
        weights = 1 / np.arange(1, len(labels) + 1) ** 1.5
        return np.array(labels, object)[random.choice(len(labels), n_rows, p=weights / weights.sum())]

    rows = pd.DataFrame(
        {
            "age": random.integers(18, 80, n_rows),
            "city": skewed(["rome", "new york", "oslo", "lima", "são paulo", "pune", "kyiv"]),
            "income": random.lognormal(3, 1, n_rows).round(2),
            "weight": random.normal(70, 20, n_rows).round(1),
            "plan": skewed(["free", "pro", "team"]),
            "score": random.normal(size=n_rows),
            "level": skewed([3, -1, 0, 10, 7]).astype(np.int64),
            "debt": random.normal(size=n_rows).round(1),
            "job": skewed(["cook", np.nan, "nurse", "pilot", "judge"]),
            "visits": random.poisson(1, n_rows).astype(float),
            "rate": skewed([0.5, 0.25, 2.0]).astype(float),
            "member": random.random(n_rows) < 0.4,
        }
    )
    rows[HOLED] = rows[HOLED].mask(random.random((n_rows, len(HOLED))) < 0.15)
    ranks = (rows[name].factorize(sort=name in NUMBERS + HOLED)[0] for name in rows)
    return rows, sum(np.sin(4 * rank / rank.max()) for rank in ranks) + random.normal(size=n_rows) / 4


def with_unseen(rows):
    rows = rows.copy()
    for place, (name, label) in enumerate(
        {"city": "?", "plan": "", "level": 4, "rate": 0.3, "job": "x"}.items()
    ):
        rows.loc[rows.index[place::4], name] = label
    return rows


def boosted(**options):
    return xgboost.XGBRegressor(n_estimators=10, n_jobs=1, **options)


def light(**options):
    return lightgbm.LGBMRegressor(n_estimators=10, min_child_samples=3, n_jobs=1, verbose=-1, **options)


def assert_same(model, pipeline, rows, given=None):
    """`given` is `rows` in another container. A link function may differ from the trainer's by rounding."""
    given = rows if given is None else given
    if is_classifier(pipeline):
        np.testing.assert_allclose(model.predict_proba(given), pipeline.predict_proba(rows), 1e-6, 1e-12)
        np.testing.assert_array_equal(model.predict_class(given), np.ravel(pipeline.predict(rows)))
    else:
        np.testing.assert_array_equal(model.predict(given), pipeline.predict(rows))


def saved(model, folder):
    model.save(folder / "model.leaves")
    return leaves_py.load(folder / "model.leaves")
