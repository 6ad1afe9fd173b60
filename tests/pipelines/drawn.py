"""Random pipelines over the columns of `tables.table`."""

import catboost
import lightgbm
import numpy as np
import sklearn
import xgboost
from sklearn import ensemble, feature_selection, impute, preprocessing
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline, make_union

from tests.pipelines.tables import HOLED, HOLED_LABELS, LABELS, NUMBERS

# scikit-learn 1.8, the lowest that we declare, takes no splitter.
TWO_FOLDS = {"cv": 2, "random_state": 0} if sklearn.__version__.startswith("1.8.") else {"cv": KFold(2)}


class Draw:
    def __init__(self, seed, names):
        self.random, self.names = np.random.default_rng(seed), list(names)
        self.framed = self.chance(0.25)

    def chance(self, share=0.5):
        return bool(self.random.random() < share)

    def one(self, *choices):
        return choices[self.random.integers(len(choices))]

    def some(self, names):
        return self.random.permutation(names)[: self.random.integers(1, len(names) + 1)].tolist()

    def scaler(self):
        return self.one(
            preprocessing.StandardScaler(with_mean=self.chance(0.8), with_std=self.chance(0.8)),
            preprocessing.MinMaxScaler(self.one((0, 1), (-3, 0.7)), clip=self.chance()),
            preprocessing.MaxAbsScaler(),
            preprocessing.RobustScaler(with_centering=self.chance(0.8), with_scaling=self.chance(0.8)),
            preprocessing.QuantileTransformer(n_quantiles=self.one(5, 40)),
            preprocessing.FunctionTransformer(
                self.one(None, np.arcsinh, np.sqrt, np.tanh, np.cbrt, np.negative, np.floor),
                feature_names_out="one-to-one",
            ),
        )

    def imputer(self):
        return impute.SimpleImputer(
            strategy=self.one("mean", "median", "most_frequent", "constant"), add_indicator=self.chance(0.3)
        )

    def for_numbers(self):
        """Whole columns in; perhaps NaN out."""
        bins = preprocessing.KBinsDiscretizer(
            4,
            encode=self.one("ordinal", "onehot-dense", "ordinal" if self.framed else "onehot"),
            strategy=self.one("uniform", "quantile"),
        )
        return self.one(
            [self.scaler()],
            [self.scaler(), self.scaler()],
            [preprocessing.StandardScaler(), bins],
            [bins],
            [preprocessing.Binarizer(threshold=self.one(0.0, 0.1, 30.3))],
            [make_union(self.scaler(), bins)],
        )

    def for_holes(self):
        return self.one(
            [self.imputer(), *self.for_numbers()],
            [self.scaler(), self.imputer()],
            [self.scaler()],
            [make_union(self.scaler(), impute.MissingIndicator())],
        )

    def for_labels(self):
        rare = self.one({}, {}, {"min_frequency": 20}, {"max_categories": 3})
        one_hot = preprocessing.OneHotEncoder(
            handle_unknown=self.one("ignore", "infrequent_if_exist"),
            drop=self.one(None, None, "first", "if_binary"),
            sparse_output=not self.framed and self.chance(0.7),
            dtype=self.one(np.float64, np.float32, np.int8),
            **rare,
        )
        ordinal = preprocessing.OrdinalEncoder(
            handle_unknown="use_encoded_value",
            unknown_value=self.one(-1, 99, np.nan),
            encoded_missing_value=self.one(np.nan, -2),
            **rare,
        )
        target = preprocessing.TargetEncoder(**TWO_FOLDS)
        return self.one([one_hot], [one_hot], [ordinal], [ordinal, self.scaler()], [target, self.scaler()])

    def selector(self, names):
        places = [self.names.index(name) for name in names]
        return self.one(
            names,
            names,
            places,
            [place - len(self.names) for place in places],
            np.isin(self.names, names),
            make_column_selector("^(" + "|".join(names) + ")$"),
        )

    def columns(self):
        filler = impute.SimpleImputer(strategy=self.one("most_frequent", "constant"))
        branches = [
            (self.for_numbers(), self.some(NUMBERS)),
            (self.for_holes(), self.some(HOLED)),
            (self.for_labels(), self.some(LABELS[:2]) + self.some(LABELS[2:]) * self.chance()),
            ([filler] * self.chance() + self.for_labels(), HOLED_LABELS),
            (self.for_labels(), self.some(LABELS[2:])),
            (["passthrough"], self.some(NUMBERS + HOLED + LABELS[2:4])),
        ]
        kept = [branches[at] for at in self.random.permutation(len(branches))[: self.random.integers(3, 7)]]
        texts = [("texts", "drop", ["city", "plan", "job"])]
        return ColumnTransformer(
            [
                (f"branch{at}", steps[0] if len(steps) == 1 else make_pipeline(*steps), self.selector(names))
                for at, (steps, names) in enumerate(kept)
            ]
            + texts,
            remainder=self.one("drop", "passthrough", preprocessing.MaxAbsScaler()),
            sparse_threshold=self.one(0, 0.3, 1),
            transformer_weights=self.one(None, None, {"branch0": 0.3, "branch1": -2}),
        )

    def estimator(self, classifies):
        kind = "Classifier" if classifies else "Regressor"
        return self.one(
            lambda: [getattr(xgboost, f"XGB{kind}")(n_estimators=12, max_depth=4, n_jobs=1)],
            lambda: [getattr(xgboost, f"XGB{kind}")(n_estimators=12, max_depth=4, n_jobs=1)],
            lambda: [
                getattr(lightgbm, f"LGBM{kind}")(
                    n_estimators=12,
                    min_child_samples=3,
                    n_jobs=1,
                    verbose=-1,
                    zero_as_missing=self.chance(0.2),
                )
            ],
            lambda: [
                getattr(catboost, f"CatBoost{kind}")(
                    iterations=12, depth=4, thread_count=1, verbose=0, allow_writing_files=False
                )
            ],
            lambda: [impute.SimpleImputer(), getattr(ensemble, f"RandomForest{kind}")(4, random_state=0)],
            lambda: [impute.SimpleImputer(), getattr(ensemble, f"GradientBoosting{kind}")(n_estimators=8)],
        )()

    def pipeline(self, classifies):
        later = self.one(
            [],
            [],
            [],
            [preprocessing.StandardScaler(with_mean=False)],
            [impute.SimpleImputer(strategy="constant", add_indicator=True)],
            [preprocessing.MaxAbsScaler(), feature_selection.VarianceThreshold()],
            [impute.SimpleImputer(), feature_selection.SelectKBest(feature_selection.f_regression, k=4)],
        )
        found = make_pipeline(self.columns(), *later, *self.estimator(classifies))
        return found.set_output(transform="pandas") if self.framed else found
