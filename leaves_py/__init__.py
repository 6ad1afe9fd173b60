"""Fast, exact scoring of XGBoost, LightGBM, scikit-learn and CatBoost models, without the trainer."""

from leaves_py.errors import InputError, LeavesError, ModelError
from leaves_py.explaining.explanation import Explanation
from leaves_py.loading import load, unpack
from leaves_py.model import Model
from leaves_py.model.averaging import average
from leaves_py.runtime.cpu import kernel
from leaves_py.runtime.release import VERSION

__version__ = VERSION

__all__ = [
    "Explanation",
    "InputError",
    "LeavesError",
    "Model",
    "ModelError",
    "average",
    "kernel",
    "load",
    "unpack",
]
