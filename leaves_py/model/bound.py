"""`Bound`: one forest under all the steps above it, for input of certain dtypes."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.head import Head
from leaves_py.forest.heads import Group
from leaves_py.forest.link import Link
from leaves_py.forest.steps import Step
from leaves_py.forest.steps.flow import ABSENT, AS_GIVEN, Flow
from leaves_py.forest.steps.fold import casting, fold, reading_steps, replacing
from leaves_py.forest.steps.sides import TooManyBounds


class Bound:
    """
    Attributes:
        link: Without steps. If `folded` it reads the model's features, and else what `columns` makes.
        features: The model's features that a score depends on, ascending.
        sources: For each feature of the original forest, the model's feature that it comes from.
    """

    def __init__(self, link: Link, steps: tuple[Step, ...], n_features: int, dtypes: bytes) -> None:
        forest, reading = link.forest, link.forest.reading
        flow = Flow(steps, n_features, dtypes)
        if len(flow.outputs) != reading.n_features:
            raise ModelError(
                f"the steps give {len(flow.outputs):,} columns, but the model after them "
                f"takes {reading.n_features:,}"
            )
        used, zeros = reading.features_behind(forest.used_features), flow.outputs["zeros"]
        self.link, self.folded = replace(link, steps=()), not steps
        self.sources: Array = flow.outputs["feature"]
        self.features: Array = np.unique(self.sources[used])
        if not steps:
            return
        if flow.takes_sparse and not (zeros == AS_GIVEN).all():
            steps = casting(n_features, rule="each", zeros="absent") + steps
            zeros = Flow(steps, n_features, dtypes).outputs["zeros"]

        if not (forest.linear_model or forest.linear_leaves or reading.derived):
            flow = Flow(steps + reading_steps(reading, np.flatnonzero(zeros != ABSENT)), n_features, dtypes)
            absent = reading.absent if (zeros[used] == AS_GIVEN).all() else 0.0
            with suppress(TooManyBounds):
                self.link = replace(self.link, forest=fold(forest, flow, n_features, absent))
                self.folded = True
        if not self.folded:
            if reading.absent != 0:
                steps += replacing(reading.n_features, np.flatnonzero(zeros == ABSENT), 0, 0, reading.absent)
            self._used, self._run = used, Flow(steps, n_features, dtypes).runner(used)

    def columns(self, matrix: Array) -> Array:
        """What a forest that is not folded reads, from float64 (n, features). Unused columns are 0."""
        found = self._run(matrix)
        if len(self._used) == len(self.sources):
            return found
        whole = np.zeros((len(matrix), len(self.sources)))
        whole[:, self._used] = found
        return whole


def dtypes_key(head: Head, dtypes: bytes) -> bytes:
    """`dtypes`, or b"" if the steps compute for them just as they do for float64."""
    for steps in _steps_of_links(head, ()):
        if Flow(steps, len(dtypes), dtypes).roundings() != Flow(steps, len(dtypes)).roundings():
            return dtypes
    return b""


def _steps_of_links(head: Head, above: tuple[Step, ...]) -> Iterator[tuple[Step, ...]]:
    if isinstance(head, Group):
        for member in head.members:
            yield from _steps_of_links(member, above + head.steps)
    else:
        yield above + head.steps
