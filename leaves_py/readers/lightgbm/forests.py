"""Tells the random forests of LightGBM up to 2.2.2, which are never transformed, from those of 2.2.3.

Both say ``version=v2``. The older leaves hold means of the target. The newer hold raw scores, to which an
initial score was added that their parents in the file lack.
"""

from collections.abc import Mapping

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, owners
from leaves_py.forest.link import Transform
from leaves_py.forest.trees import Trees
from leaves_py.readers.parsing._numbers import to_float32

_RANGES = {"sigmoid": (0, 1), "softmax": (0, 1), "exp": (0, np.inf), "softplus": (0, np.inf)}
_PENALTIES = ("lambda_l1", "lambda_l2", "max_delta_step")


def holds_predictions(
    trees: Trees, internal_value: Array | None, parameters: Mapping[str, str], transform: Transform
) -> bool:
    """For a text file of 2.2.0 to 2.2.3."""
    value, (low, high) = trees.value[:, 0], _RANGES.get(transform, (-np.inf, np.inf))
    if ((value < low) | (value > high)).any():
        return False
    assert trees.children is not None
    tree = owners(trees.split_starts)
    last = np.flatnonzero((trees.children < 0).all(axis=1))  # the splits of two leaves
    leaves = trees.leaf_starts[tree[last], None] + ~trees.children[last]
    sizes = np.diff(trees.leaf_starts)  # a tree without splits may be 0 in any release
    pure = high == 1 and np.isin(value[np.repeat(sizes > 1, sizes)], (0, 1)).any()
    if pure or (np.isfinite(low) and _are_means(trees, last, leaves, parameters)):
        return True
    if internal_value is not None and all(parameters.get(name) == "0" for name in _PENALTIES):
        own, pairs = internal_value[last], value[leaves]
        slack = 1e-5 * np.abs(own)  # it has six digits
        outside = (own + slack < pairs.min(axis=1)) | (own - slack > pairs.max(axis=1))
        if (outside & (last > trees.split_starts[tree[last]])).any():  # a root's is always written as 0
            return False
    raise ModelError(
        "the file does not tell whether this random forest is from LightGBM 2.2.3, which transforms its "
        "scores, or from an earlier release, which does not. For 2.2.3, change its line 'version=v2' to "
        "'version=v3'; for an earlier one, delete that line"
    )


def _are_means(trees: Trees, splits: Array, leaves: Array, parameters: Mapping[str, str]) -> bool:
    """Whether the splits gained what they would if their leaves were the means of unweighted targets."""
    if trees.gain is None or trees.leaf_cover is None or not len(splits):
        return False
    penalty = to_float32(parameters.get("lambda_l2", "0").encode()) or 0.0
    counts, means = trees.leaf_cover[leaves], trees.value[leaves, 0]
    with np.errstate(all="ignore"):
        sums = means * (counts + penalty)
        gain = (sums * means).sum(axis=1) - sums.sum(axis=1) ** 2 / (counts.sum(axis=1) + penalty)
        return bool(np.allclose(gain, trees.gain[splits], rtol=1e-4, atol=1e-9))
