"""The heads over other members, which is what scikit-learn's wrappers become."""

from leaves_py.forest.heads.calibration import Isotonic, Sigmoid, Temperature
from leaves_py.forest.heads.group import Group, Response
from leaves_py.forest.heads.inverse import Inverse
from leaves_py.forest.heads.over import Rescaled, Threshold, Widened
from leaves_py.forest.heads.stack import Stack
from leaves_py.forest.heads.targets import OneVsRest, Targets
from leaves_py.forest.heads.votes import Mean, Median, Summed, Vote

__all__ = [
    "Group", "Inverse", "Isotonic", "Mean", "Median", "OneVsRest", "Rescaled", "Response", "Sigmoid", "Stack",
    "Summed", "Targets", "Temperature", "Threshold", "Vote", "Widened",
]  # fmt: skip
