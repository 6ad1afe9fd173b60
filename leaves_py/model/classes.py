"""From a classifier's scores to its labels and to the probability of each class."""

from collections.abc import Callable
from typing import Any

import numpy as np

from leaves_py.engine.engine import PREDICTION, RAW, Engine
from leaves_py.forest.arrays import Array
from leaves_py.inputs.blocks import Rows


class Classes:
    """Its methods take scores as `Model.predict` shapes them: for one row and one output, a float."""

    def __init__(self, engine: Engine) -> None:
        self.engine, forest = engine, engine.forest
        self._binary, self._dtype = forest.task == "binary", forest.base.dtype
        self._labels = labels = forest.classes or tuple(range(max(forest.n_outputs, 2)))
        self._label_array = np.array(labels, object if len(set(map(type, labels))) > 1 else None)
        by_score = forest.class_rule != "probability"
        self._threshold = forest.class_threshold if by_score else 0.5
        self._inclusive = forest.class_rule == "nonnegative_score"
        self._lone = forest.n_outputs == 1
        self._indexed = not by_score and forest.transform == "argmax"

        self.label_scores = RAW if by_score else PREDICTION  # what `labels` takes
        self.columns = self._columns if self._lone else None  # several outputs are the columns already

    def labels(self, scores: Any) -> Any:
        if self._binary:
            index = scores >= self._threshold if self._inclusive else scores > self._threshold
        elif self._lone:  # trained on one class
            index = np.zeros_like(scores, np.intp)[()]
        else:
            index = scores if self._indexed else scores.argmax(-1)
        if type(index) is np.ndarray:
            return self._label_array.take(index.astype(np.intp, copy=False))
        return self._labels[int(index)]

    def _columns(self, probability: Any) -> Array:
        """A column for each class, from the probability of the last."""
        if not self._binary:
            return np.asarray(probability, self._dtype)[..., None]
        if type(probability) is float:
            return np.array((1 - probability, probability), self._dtype)
        both = np.empty((len(probability), 2), self._dtype)
        np.subtract(1, probability, out=both[:, 0])
        both[:, 1] = probability
        return both


def converted_scores(
    engine: Engine,
    rows: Rows,
    want: int,
    rounds: range | None,
    margin: Array | None,
    threads: int | None,
    convert: Callable[[Array], Array],
) -> Array:
    """``convert(scores)``, a range of rows at a time: all the scores can be far larger than the result."""
    (_, *row_shape), dtype = engine.layout(rows, want, rounds)
    sample = convert(np.empty((0, *row_shape), dtype))
    result = np.empty((rows.n_rows, *sample.shape[1:]), sample.dtype)
    engine.fill(result, rows, want, rounds, margin, threads, convert)
    return result
