"""Linear models, as forests without trees."""

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest, LinearModel
from leaves_py.forest.heads import OneVsRest
from leaves_py.forest.link import Link, Transform
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Schema
from leaves_py.forest.trees import no_trees
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.wrappers.members import Read, described, names_of

REGRESSORS = (
    "LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "LassoLars", "LassoLarsCV", "LassoLarsIC",
    "ElasticNet", "ElasticNetCV", "BayesianRidge", "HuberRegressor", "SGDRegressor",
)  # fmt: skip
CLASSIFIERS = ("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV")


def read_linear(model: Part, _: Read) -> Ensemble:
    name, coefficients = model.short_name, model.fitted("coef_")
    weights = np.atleast_2d(coefficients.array("f", min(np.ndim(coefficients.value), 2))).astype(np.float64).T
    bias = model.field("intercept_").floats()
    if len(bias) not in (1, weights.shape[1]) or not np.isfinite(weights).all():
        raise coefficients.damaged("does not fit the intercept, or is not finite")
    bias, n_features = np.resize(bias, weights.shape[1]), len(weights)
    schema = Schema(n_features=n_features, feature_names=names_of(model), complete=tuple(range(n_features)))
    if name in REGRESSORS:
        return Ensemble(
            schema, Link(forest=linear_forest(weights, bias), trainer="scikit-learn", objective=name)
        )

    binarizer = model.get("_label_binarizer")
    if binarizer and binarizer.field("y_type_").text().startswith("multilabel"):
        raise ModelError(f"the {model.path} has several targets; wrap it in a MultiOutputClassifier")
    classes = (model.get("classes_") or (binarizer or model).fitted("classes_")).labels()
    pools = name.startswith("Logistic") and _is_multinomial(model, len(classes))

    def link(outputs: slice, transform: Transform, own: tuple[object, ...]) -> Link:
        return Link(
            forest=linear_forest(weights[:, outputs], bias[outputs]),
            task="binary" if len(own) == 2 else "multiclass",
            classes=own,  # type: ignore[arg-type]
            transform=transform,
            transform_scale=2.0 if pools and len(own) == 2 else 1.0,  # the softmax of (-z, z)
            class_rule="score",
            trainer="scikit-learn",
            objective=name,
        )

    if len(bias) != (1 if len(classes) == 2 else len(classes)):
        raise coefficients.damaged(f"does not fit {len(classes)} classes")
    if name.startswith("Ridge"):
        return Ensemble(schema, link(slice(None), "identity", classes))
    if pools or len(classes) == 2:
        return Ensemble(schema, link(slice(None), "sigmoid" if len(classes) == 2 else "softmax", classes))
    each = [link(slice(k, k + 1), "sigmoid", (0, 1)) for k in range(len(classes))]
    return Ensemble(schema, OneVsRest(response="decision", **described(name, each, classes)))


def linear_forest(weights: Array, bias: Array) -> Forest:
    return Forest(
        reading=Reading(n_features=len(weights)),
        trees=no_trees(np.float64),
        linear_model=LinearModel(weights=weights, bias=bias),
        base=np.zeros(len(bias)),
        iteration_starts=np.zeros(1, np.int64),
    )


def _is_multinomial(model: Part, n_classes: int) -> bool:
    found, solver = model.get("multi_class"), model.field("solver").text()
    if (choice := "auto" if found is None else found.text()) not in ("auto", "deprecated"):
        return choice == "multinomial"
    one_by_one = solver == "liblinear" or (solver == "newton-cholesky" and model.release() < (1, 6))
    return n_classes > 2 and not one_by_one
