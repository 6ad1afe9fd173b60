"""Small pipelines and wrappers, whose pickles are seeds. Their labels are numbers, like the rows."""

import warnings
from functools import cache

import numpy as np
from sklearn import calibration, compose, ensemble, model_selection, multiclass, multioutput, preprocessing
from sklearn.pipeline import make_pipeline

from tests.pipelines.drawn import Draw
from tests.pipelines.tables import table
from tests.wrappers.cases import fit, member


@cache
def pipelines():
    rows, target = table(n_rows=60)
    rows = rows.apply(lambda column: column.factorize()[0] % 3 if column.dtype.kind == "O" else column)
    drawn = [Draw(seed, rows.columns).pipeline(False) for seed in range(1, 30, 3)]
    for pipeline in drawn:  # with a small model, most changes fall on the steps
        pipeline.steps[-1] = (
            "model",
            member("lightgbm", False).set_params(n_estimators=2, min_child_samples=2),
        )
    with warnings.catch_warnings(action="ignore"):
        return [pipeline.fit(rows, target) for pipeline in drawn]


def small(classifies=True):
    return member("tree", classifies)


@cache
def wrappers():
    def pair(classifies=True):
        scaled = make_pipeline(preprocessing.StandardScaler(), member("linear", classifies))
        return [("trees", small(classifies)), ("line", scaled)]

    def restored(**how):
        return compose.TransformedTargetRegressor(small(False), **how), "amount"

    cases = [
        *(
            (calibration.CalibratedClassifierCV(small(), method=how, cv=2), "three")
            for how in ("sigmoid", "isotonic", "temperature")
        ),
        (model_selection.GridSearchCV(small(), {"max_depth": [2]}, cv=2), "two"),
        (model_selection.TunedThresholdClassifierCV(small(), scoring="f1", cv=2, thresholds=5), "codes"),
        restored(func=np.log1p, inverse_func=np.expm1),
        restored(transformer=preprocessing.PowerTransformer()),
        restored(transformer=preprocessing.QuantileTransformer(n_quantiles=5)),
        (multioutput.MultiOutputClassifier(small()), "mixed"),
        (multioutput.MultiOutputRegressor(small(False)), "amounts"),
        (multiclass.OneVsRestClassifier(small()), "three"),
        (ensemble.VotingClassifier(pair(), weights=[1, 2]), "three"),
        (ensemble.VotingRegressor(pair(False)), "amount"),
        (ensemble.StackingClassifier(pair(), cv=2, passthrough=True), "two"),
        (ensemble.BaggingClassifier(small(), 2, max_features=3, random_state=0), "three"),
        (ensemble.AdaBoostClassifier(n_estimators=2, random_state=0), "three"),
        (ensemble.AdaBoostRegressor(n_estimators=2, random_state=0), "amount"),
    ]
    return [fit(wrapper, target)[0] for wrapper, target in cases]
