"""`Stack`: a member that is scored on the answers of others."""

from dataclasses import dataclass

from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Head, Want
from leaves_py.forest.heads.group import Ask, Group, Response
from leaves_py.forest.link import Link


@dataclass(frozen=True, eq=False, kw_only=True)
class Stack(Group):
    """The members' answers, side by side, are the columns of the `final` one."""

    responses: tuple[Response, ...]
    final: Head
    n_columns: int  # that the final one reads
    # Whether the last member stands for the columns themselves, which follow the answers.
    passes: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(len(self.responses) + self.passes == len(self.members), "lacks a method for a member")
        self.require(not self.passes or isinstance(self.members[-1], Link), "cannot pass its columns on")
        voters = [member for member, own in zip(self.members, self.responses, strict=False) if own == "class"]
        numbers = all(isinstance(label, int | float) for member in voters for label in member.classes or ())
        self.require(numbers, "stacks labels that are not numbers")
        same = self.final.n_answers == self.n_answers and (self.final.task == "regression") != bool(
            self.classes
        )
        self.require(same and self.final.n_targets == 1, "does not agree with its final estimator")

    @property
    def below(self) -> tuple[Head, ...]:
        return *self.members, self.final

    @property
    def n_outputs(self) -> int:
        return self.final.n_outputs

    def answer(self, want: Want, ask: Ask) -> Array:
        """`ask` is of the final member."""
        if want == Want.PREDICTION and self.classes:
            return self.by_probability(want, ask(Want.PROBABILITY)[0])
        return ask(want)[0]
