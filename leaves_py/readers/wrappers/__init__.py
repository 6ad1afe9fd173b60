"""Scikit-learn's wrappers round other models, and the linear models that can be their members."""

from collections.abc import Callable

from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.wrappers import linear, several, single
from leaves_py.readers.wrappers.members import SEARCHES, Read
from leaves_py.readers.wrappers.several import averaged
from leaves_py.readers.wrappers.single import with_classes
from leaves_py.readers.wrappers.targets import read_transformed_target, with_target

__all__ = ["READERS", "averaged", "with_classes", "with_target"]

READERS: dict[str, Callable[[Part, Read], Ensemble]] = {
    **dict.fromkeys(SEARCHES, single.read_search),
    "FrozenEstimator": lambda model, read: read(model.field("estimator")),
    "CalibratedClassifierCV": single.read_calibrated,
    **dict.fromkeys(("FixedThresholdClassifier", "TunedThresholdClassifierCV"), single.read_threshold),
    "TransformedTargetRegressor": read_transformed_target,
    **dict.fromkeys(("MultiOutputClassifier", "MultiOutputRegressor"), several.read_multi_output),
    "OneVsRestClassifier": several.read_one_vs_rest,
    **dict.fromkeys(("VotingClassifier", "VotingRegressor"), several.read_voting),
    **dict.fromkeys(("StackingClassifier", "StackingRegressor"), several.read_stacking),
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), several.read_bagging),
    **dict.fromkeys(("AdaBoostClassifier", "AdaBoostRegressor"), several.read_adaboost),
    "CVBooster": several.read_cv_booster,
    **dict.fromkeys(linear.REGRESSORS + linear.CLASSIFIERS, linear.read_linear),
}
