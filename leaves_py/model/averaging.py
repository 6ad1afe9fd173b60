"""`average`: one model from several."""

from collections.abc import Iterable
from numbers import Real

import numpy as np

from leaves_py.errors import InputError
from leaves_py.model.model import Model
from leaves_py.runtime.lazy import importing


def average(models: Iterable[Model], weights: Iterable[float] | None = None) -> Model:
    """One model that predicts the weighted mean of several: of their probabilities, for classifiers.

    The models may come from different trainers, and read different features if all have names.

    Raises:
        InputError: Their tasks or classes differ, or the weights do not fit.
    """
    with importing:
        from leaves_py.readers.wrappers import averaged

    members = list(models) if isinstance(models, Iterable) else []
    if not members or not all(isinstance(member, Model) for member in members):
        raise InputError("average takes a list of one or more models, each from leaves_py.load")
    given = (
        [1.0] * len(members) if weights is None else list(weights) if isinstance(weights, Iterable) else []
    )
    if len(given) != len(members) or not all(isinstance(weight, Real) for weight in given):
        raise InputError(f"weights must be a number for each of the {len(members)} models", option="weights")
    shares = np.array(given, np.float64)
    if not (shares.min() >= 0 and 0 < shares.sum() < np.inf):
        raise InputError("weights must be finite and not negative, and one above 0", option="weights")
    return Model(averaged([member._ensemble for member in members], shares))
