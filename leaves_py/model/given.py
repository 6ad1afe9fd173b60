"""`Given`: a block of rows on its way to a model's members, with the options of its call."""

from typing import NamedTuple

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.inputs.blocks import Block, SparseBlock
from leaves_py.model.scoring import Scorer


class Given(NamedTuple):
    matrix: Array  # (n, features)
    # The same rows, if they came so: the trainers differ in how they read an absent entry.
    sparse: SparseBlock | None = None
    flush: bool = True
    rounds: range | None = None
    margin: Array | None = None

    @property
    def block(self) -> Block:
        return self.matrix if self.sparse is None else self.sparse

    def scored(self, scorer: Scorer, want: int, sample: Array, block: Block) -> Array:
        """`block` is what the scorer reads for these rows, and `sample` its result for none."""
        scores = np.empty((len(self.matrix), *sample.shape[1:]), sample.dtype)
        margin = None if self.margin is None else self.margin.astype(sample.dtype)
        scorer.run(block, self.flush, want, self.rounds, margin, scores)
        scorer.first_call_nanoseconds = 0
        return scores
