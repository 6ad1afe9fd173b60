"""What each XGBoost objective does to the base score and to the raw score, by version."""

from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Task
from leaves_py.forest.link import Transform
from leaves_py.readers.parsing._numbers import expm1f, logf

Version: TypeAlias = tuple[int, ...]
EPSILON = np.float32(1e-6)


class Objective(NamedTuple):
    link: Literal["identity", "logit", "log", "gaps"] = "identity"
    transform: Transform = "identity"
    task: Task = "regression"


PLAIN = (
    *("reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror"),
    *("rank:pairwise", "rank:ndcg", "rank:map"),
)
LOGARITHMIC = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")


def objective_of(name: str, version: Version) -> Objective:
    sigmoid: Transform = "capped_sigmoid" if version >= (1, 6) else "sigmoid"
    known = {
        **dict.fromkeys(PLAIN, Objective()),
        **dict.fromkeys(LOGARITHMIC, Objective("log", "exp")),
        "binary:logistic": Objective("logit", sigmoid, "binary"),
        "reg:logistic": Objective("logit", sigmoid),
        "binary:logitraw": Objective("logit" if version <= (1, 3, 0) else "identity", task="binary"),
        "binary:hinge": Objective(transform="step", task="binary"),
        "multi:softprob": Objective(transform="softmax", task="multiclass"),
        "multi:softmax": Objective(transform="argmax", task="multiclass"),
        "reg:quantileerror": Objective(transform="sort" if version >= (3, 4) else "identity"),
        "reg:expectileerror": Objective("gaps", "expectiles"),
    }
    if (found := known.get(name.removeprefix("gpu:"))) is None:
        raise ModelError(f"the XGBoost objective {name[:60]!r} is not supported")
    return found


@np.errstate(all="ignore")
def base_margin(score: Array, objective: Objective, version: Version) -> Array:
    """The link of each float32 base score. Before 1.0 the file already holds the margin."""
    if version < (1,) or objective.link == "identity":
        return score
    one = np.float32(1)
    if objective.link == "log":
        margins = [logf(b) for b in score]
    elif objective.link == "logit":
        clipped = np.clip(score, EPSILON, one - EPSILON) if version >= (3, 2) else score
        margins = [-logf(odds) for odds in one / clipped - one]
    else:
        gaps = [max(b - a - EPSILON, EPSILON) for a, b in pairwise(score)]
        margins = [score[0], *(float(gap + np.float32(logf(-expm1f(-gap)))) for gap in gaps)]
    return np.array(margins, np.float32)
