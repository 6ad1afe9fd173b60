"""`Head`: one member of a model, which turns the scores of a forest, or of other members, into answers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, TypeAlias

from leaves_py.errors import InputError
from leaves_py.forest.schema import Label
from leaves_py.forest.steps import Step

if TYPE_CHECKING:
    from leaves_py.forest.link import Link

Task: TypeAlias = Literal[
    "regression",  # ranking too: anything without classes
    "binary",  # one output per yes-or-no target
    "multiclass",  # one output per class
]


class Want(IntEnum):
    """What a call asks a member for. The kernels know the first four."""

    RAW = 0
    PREDICTION = 1
    PROBABILITY = 2
    LEAF_NUMBERS = 3
    CLASS = 4
    DECISION = 5  # scikit-learn's `decision_function`


@dataclass(frozen=True, eq=False, kw_only=True)
class Head(ABC):
    steps: tuple[Step, ...] = ()  # done, in order, to the columns that reach this member
    task: Task = "regression"
    classes: tuple[Label, ...] | None = None
    trainer: str  # "xgboost", "lightgbm", "scikit-learn", "catboost", ...
    objective: str  # in the trainer's words

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """The number of raw scores in a row."""

    @property
    def n_targets(self) -> int:
        """The number of classes that a classifier picks for a row."""
        return 1

    @property
    def n_answers(self) -> int:
        """The number of classes or, for a regressor, of outputs."""
        return 2 if self.task == "binary" else len(self.classes) if self.classes else self.n_outputs

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes, or their indices if the file holds no labels."""
        return self.classes or tuple(range(self.n_answers))

    @property
    def has_probabilities(self) -> bool:
        """False for the one classifier that has only a decision function."""
        return not self.objective.startswith("RidgeClassifier")

    @property
    @abstractmethod
    def scale(self) -> Hashable:
        """Stands for the way from raw scores to predictions. Members that share it can average raw scores."""

    @abstractmethod
    def links(self) -> Iterator["Link"]:
        """The members at the bottom, each with a forest, in order."""

    def fed_links(self) -> Iterator["Link"]:
        """Those of `links` that read this member's columns, not the answers of other members."""
        return self.links()

    def require_classes(self) -> None:
        if self.task == "regression":
            raise InputError(
                f"the model is not a classifier (its objective is {self.objective!r}), "
                "so it has no classes or probabilities of them",
                option="predict",
                remedy="Use predict",
            )
