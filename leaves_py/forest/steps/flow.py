"""`Flow`: steps worked out for input of certain dtypes, to be done to values or undone from splits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy import char

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.steps import Step
from leaves_py.forest.steps.arithmetic import Cast, floats_for
from leaves_py.forest.steps.change import Change, Floats
from leaves_py.forest.steps.choices import Equal, Keep, Lookup, Replace
from leaves_py.forest.steps.sides import Sides, chained, check_size

MAX_COLUMNS = 1 << 24  # that all of a member's steps make together
# What became of a column's zeros: they are as in the input, which may be sparse, or as `Cast.zeros` says.
AS_GIVEN, ABSENT, STORED = range(3)

_COLUMN = np.dtype(
    [
        ("feature", np.int32),
        ("dtype", "U1"),
        ("zeros", np.int8),
        ("sparse", np.int32),  # if its zeros are absent, the column whose zeros those are
        ("value", np.int32),  # the column that holds its values: itself, unless only its dtype is new
        ("stage", np.int32),  # that computes it, or -1
        ("own", np.int32),  # its number in that stage's step
        ("source", np.int32),  # the `value` of its source
    ]
)


class Stage(NamedTuple):
    """A step, for those of its columns that have the same float types."""

    step: Change
    floats: Floats


def _groups(keys: Array) -> Iterator[tuple[int, Array]]:
    order = np.argsort(keys, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else ():
        yield int(keys[members[0]]), members


class Flow:
    def __init__(self, steps: Sequence[Step], n_features: int, dtypes: bytes = b"") -> None:
        total = n_features + sum(len(step.source) for step in steps)
        if total > MAX_COLUMNS:
            raise ModelError(f"the model's steps make {total:,} columns in all; the limit is {MAX_COLUMNS:,}")
        self.stages: list[Stage] = []
        self._columns = columns = np.zeros(total, _COLUMN)
        columns["value"], columns["stage"] = np.arange(total), -1
        columns["feature"][:n_features] = np.arange(n_features)
        self.takes_sparse = dtypes.startswith((b"F", b"D"))
        given = np.frombuffer(dtypes.lower() if self.takes_sparse else dtypes or b"d", "S1").astype("U1")
        columns["dtype"][:n_features] = np.where(np.isin(given, list("?bBhHiIlLqQef")), given, "d")

        listed, width, end = np.arange(total), n_features, n_features
        for step in steps:
            count = len(step.source)
            if not isinstance(step, Keep | Change) or not ((step.source >= 0) & (step.source < width)).all():
                raise ModelError("a step of the model takes a column that is not there")
            if isinstance(step, Keep):
                listed[:count], width = listed[step.source], count
            else:
                self._add(step, columns[listed[step.source]], columns[end : end + count])
                listed[width : width + count] = np.arange(end, end + count)
                width, end = width + count, end + count
        self.outputs = columns[listed[:width]]

    def _add(self, step: Change, sources: Array, made: Array) -> None:
        if np.isin(sources["zeros"], (ABSENT, AS_GIVEN) if self.takes_sparse else ABSENT).all():
            step = step.for_sparse_input()
        made["feature"], made["source"], made["own"] = sources["feature"], sources["value"], range(len(made))
        made["dtype"], made["zeros"] = step.dtypes(sources["dtype"]), sources["zeros"]
        made["sparse"] = sources["sparse"]
        before, after = floats_for(sources["dtype"]), floats_for(made["dtype"])
        computed = np.ones(len(made), np.bool_)
        if isinstance(step, Cast):
            computed = (after == "f") & np.isin(sources["dtype"], list("iIlLqQd"))
            if step.zeros == "absent":
                computed[:], made["sparse"] = True, made["value"]
            made["value"][~computed] = sources["value"][~computed]
            if step.zeros != "as before":
                made["zeros"] = ABSENT if step.zeros == "absent" else STORED
        elif isinstance(step, Lookup | Equal):
            made["zeros"] = STORED
        elif isinstance(step, Replace):
            made["zeros"][(made["zeros"] == AS_GIVEN) & np.isnan(step.low)] = STORED
        kinds = char.add(before, after)
        for kind in np.unique(kinds[computed]).tolist():
            made["stage"][computed & (kinds == kind)] = len(self.stages)
            self.stages.append(Stage(step, Floats(*kind)))

    def roundings(self) -> bytes:
        """Equal for two flows of the same steps only if they give the same values."""
        floats = np.array([*(stage.floats.after for stage in self.stages), "d"], "S1")
        return bytes(floats[self._columns["stage"]]) + b"sparse" * (self.takes_sparse and bool(self.stages))

    def runner(self, outputs: Array) -> "Runner":
        return Runner(self.stages, self._columns, self.outputs["value"][outputs])

    def pull_back(self, sides: Sides, outputs: Array, absent: float) -> Sides:
        """The splits on the features that do what `sides` do, each on one of these outputs.

        They take what a sparse output leaves out for `absent`.
        """
        ends, absent_right = self.outputs[outputs], sides.right(np.arange(len(outputs)), np.array(absent))
        emptied = np.where((ends["zeros"] == ABSENT) & (absent != 0), ends["sparse"], -1)
        waiting: dict[int, list[tuple[Array, Array, Sides]]] = defaultdict(list)

        def hand_on(splits: Array, values: Array, sides: Sides) -> None:
            for stage, members in _groups(self._columns["stage"][values]):
                whole = len(members) == len(splits)
                waiting[stage].append(
                    (splits[members], values[members], sides if whole else sides.take(members))
                )

        def gather(stage: int) -> tuple[Array, Array, Sides]:
            splits, values, parts = zip(*waiting.pop(stage), strict=True)
            return np.concatenate(splits), np.concatenate(values), chained(list(parts))

        hand_on(np.arange(len(outputs)), ends["value"], sides)
        n_bounds = len(sides.bounds)
        for number, (step, floats) in reversed(list(enumerate(self.stages))):
            if number in waiting:
                splits, values, after = gather(number)
                if (chosen := emptied[splits] == values).any():
                    after = after.with_zero(chosen, absent_right[splits])
                before = step.pull_back(after, self._columns["own"][values], floats)
                check_size(n_bounds := n_bounds + len(before.bounds) - len(after.bounds), len(outputs))
                hand_on(splits, self._columns["source"][values], before)
        if not waiting:
            return sides
        splits, _, sides = gather(-1)
        return sides.take(np.argsort(splits))


class Runner:
    """Computes some columns of a flow, and no more than they need."""

    def __init__(self, stages: list[Stage], columns: Array, wanted: Array) -> None:
        needed, found = np.zeros(len(columns), np.bool_), np.unique(wanted)
        while len(found):
            needed[found] = True
            found = np.unique(columns["source"][found[columns["stage"][found] >= 0]])
        slots, columns = np.cumsum(needed) - 1, columns[needed]
        self._n_slots, self._wanted = len(columns), slots[wanted]
        self._features = columns["feature"][columns["stage"] < 0]  # these have the first slots
        self._work = [
            (stages[stage], slots[columns["source"][made]], columns["own"][made, None], made)
            for stage, made in _groups(columns["stage"])
            if stage >= 0
        ]

    def __call__(self, matrix: Array) -> Array:
        """From (n, features) to (n, wanted), both float64."""
        values = np.empty((self._n_slots, len(matrix)))
        values[: len(self._features)] = matrix.T[self._features]
        with np.errstate(all="ignore"):
            for (step, floats), sources, own, made in self._work:
                values[made] = step.apply(values[sources], own, floats.after)
        return np.asarray(values[self._wanted].T)
