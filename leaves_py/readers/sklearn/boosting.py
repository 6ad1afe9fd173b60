"""GradientBoosting and HistGradientBoosting."""

import math
from typing import Literal, NamedTuple

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest
from leaves_py.forest.head import Task
from leaves_py.forest.link import Link, Transform
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Schema
from leaves_py.forest.trees import Trees
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.sklearn.features import categorical_first, known_codes, read_schema
from leaves_py.readers.sklearn.nodes import read_predictors, read_trees


class _Link(NamedTuple):
    task: Task
    transform: Transform
    scale: float = 1.0


_IDENTITY, _LOG = _Link("regression", "identity"), _Link("regression", "exp")
_LOGIT, _HALF_LOGIT = _Link("binary", "sigmoid"), _Link("binary", "sigmoid", 2.0)
_SOFTMAX = _Link("multiclass", "softmax")
_LINKS = {
    "IdentityLink": _IDENTITY,
    "LogLink": _LOG,
    "LogitLink": _LOGIT,
    "HalfLogitLink": _HALF_LOGIT,
    "MultinomialLogit": _SOFTMAX,
    # Losses have no link object in HistGradientBoosting before 1.1, nor in GradientBoosting before 1.4.
    "LeastSquares": _IDENTITY,
    "LeastAbsoluteDeviation": _IDENTITY,
    "Poisson": _LOG,
    "BinaryCrossEntropy": _LOGIT,
    "CategoricalCrossEntropy": _SOFTMAX,
    "LeastSquaresError": _IDENTITY,
    "LeastAbsoluteError": _IDENTITY,
    "HuberLossFunction": _IDENTITY,
    "QuantileLossFunction": _IDENTITY,
    "BinomialDeviance": _LOGIT,
    "ExponentialLoss": _HALF_LOGIT,
    "MultinomialDeviance": _SOFTMAX,
}
# Before 0.21 the first estimator holds the raw score itself, even where that is a class's frequency.
_INITIAL_SCORES = {
    "MeanEstimator": "mean",
    "QuantileEstimator": "quantile",
    "LogOddsEstimator": "prior",
    "ScaledLogOddsEstimator": "prior",
    "PriorProbabilityEstimator": "priors",
}


def read_gradient(model: Part) -> Ensemble:
    link, schema, stages = _link(model), read_schema(model, "float32"), model.field("estimators_")
    per_round = stages.array("O", 2).shape[1]
    if not (members := stages.items()):
        raise model.damaged("has no trees")
    nodes, values = read_trees(members, model.budget)
    value = model.field("learning_rate").number() * values[:, 0, :1]
    trees = nodes.trees(value, known_codes(model, schema), per_round)
    by_score = model.release() >= (1, 4) or link == _HALF_LOGIT
    base = _initial_score(model, link, per_round)
    return _boosted(model, schema, trees, base, per_round, "nonnegative_score" if by_score else "probability")


def read_histogram(model: Part) -> Ensemble:
    schema, stages = read_schema(model, "float64"), model.field("_predictors")
    rounds = [stage.items() for stage in stages.items()]
    if len({len(trees) for trees in rounds}) != 1 or not rounds[0]:
        raise stages.damaged("does not have the same number of trees in each round")
    nodes, value = read_predictors([tree for trees in rounds for tree in trees], model.budget)
    per_round = len(rounds[0])
    if schema.labels_by_position:
        columns, starts = categorical_first(model, schema), np.zeros(len(rounds) * per_round, np.int64)
        nodes.map_features(columns, starts, starts + len(columns))
    trees = nodes.trees(value, known_codes(model, schema), per_round)
    base = 0.0 + model.field("_baseline_prediction").floats()
    rule: Literal["score", "probability"] = "score" if model.release() >= (1, 5) else "probability"
    return _boosted(model, schema, trees, base, per_round, rule)


def _boosted(
    model: Part,
    schema: Schema,
    trees: Trees,
    base: Array,
    per_round: int,
    class_rule: Literal["probability", "score", "nonnegative_score"],
) -> Ensemble:
    link, loss = _link(model), model.field("loss")
    if len(base) != per_round or (per_round > 1) != (link == _SOFTMAX):
        raise model.damaged(f"has {per_round} trees a round and {len(base)} initial scores for its loss")
    forest = Forest(
        reading=Reading(n_features=schema.n_features, precision=schema.array_cast),
        trees=trees,
        base=base,
        iteration_starts=np.arange(0, len(trees) + 1, per_round),
    )
    head = Link(
        forest=forest,
        transform=link.transform,
        transform_scale=link.scale,
        task=link.task,
        classes=None if link.task == "regression" else model.field("classes_").labels(),
        class_rule=class_rule,
        trainer="scikit-learn",
        objective=loss.value if isinstance(loss.value, str) else loss.class_name.rpartition(".")[2],
    )
    return Ensemble(schema, head)


def _link(model: Part) -> _Link:
    loss = model.field("_loss", "loss_")
    link = _LINKS.get((loss.get("link") or loss).class_in("sklearn"))
    # A regressor applies only the link. A classifier asks the loss itself for probabilities.
    classifies = model.class_name.endswith("Classifier")
    if (
        link is None
        or classifies == (link.task == "regression")
        or (classifies and not loss.class_in("sklearn"))
    ):
        raise ModelError(
            f"the {model.path} has the loss {loss.class_name}, whose predictions are not known. "
            "Train with one of scikit-learn's own losses."
        )
    return link


def _initial_score(model: Part, link: _Link, per_round: int) -> Array:
    init = model.field("init_")
    kind = init.class_in("sklearn")
    if kind == "ZeroEstimator" or (isinstance(init.value, str) and init.value == "zero"):
        return np.zeros(per_round)
    if kind in _INITIAL_SCORES:
        return init.field(_INITIAL_SCORES[kind]).floats()
    if kind == "DummyRegressor" and link == _IDENTITY:
        return init.field("constant_").floats()
    if kind == "DummyClassifier" and init.field("_strategy", "strategy").text() == "prior":
        return _score_of_prior(init.field("class_prior_"), link, model.release())
    raise ModelError(
        f"the {model.path} starts from the predictions of {init.class_name}, which cannot be read. "
        "Train with the default `init`, or with 'zero'."
    )


def _score_of_prior(found: Part, link: _Link, release: tuple[int, int]) -> Array:
    """The link of the class frequencies, rounded at each step as that release rounds it."""
    eps = np.finfo(np.float64 if release >= (1, 8) else np.float32).eps
    prior = found.floats().clip(float(eps), float(1 - eps))
    if len(prior) < 2:
        raise found.damaged("has fewer than two classes")
    if link == _SOFTMAX:
        return np.asarray(np.log(prior / np.exp(np.log(prior).mean()) if release >= (1, 4) else prior))
    p = float(prior[1])
    if release >= (1, 6) and 0.3 <= p <= 0.65:  # SciPy's `logit` in the releases of that time
        logit = math.log1p(2 * (p - 0.5)) - math.log1p(-2 * (p - 0.5))
    else:
        logit = math.log(p / (1 - p))
    return np.array([logit / link.scale])
