"""Tells the random forests of LightGBM up to 2.2.2, which are never transformed, from those of 2.2.3.

Both say ``version=v2``. The older leaves hold predictions. The newer hold raw scores, to which an initial
score was added that their parents in the file lack.
"""

from collections.abc import Mapping

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, owners
from leaves_py.forest.link import Transform
from leaves_py.forest.trees import Trees

_RANGES = {"sigmoid": (0, 1), "softmax": (0, 1), "exp": (0, np.inf), "softplus": (0, np.inf)}
_PENALTIES = ("lambda_l1", "lambda_l2", "max_delta_step")


def holds_predictions(
    trees: Trees, internal_value: Array | None, parameters: Mapping[str, str], transform: Transform
) -> bool:
    """For a text file of 2.2.0 to 2.2.3."""
    value, (low, high) = trees.value[:, 0], _RANGES.get(transform, (-np.inf, np.inf))
    if ((value < low) | (value > high)).any():
        return False
    if high == 1 and np.isin(value, (0, 1)).any():
        return True
    if internal_value is not None and len(between := _lie_between(trees, internal_value)):
        if between.all() and np.isfinite(low) and parameters.get("boost_from_average") == "1":
            return True
        if not between.all() and all(parameters.get(name) == "0" for name in _PENALTIES):
            return False
    raise ModelError(
        "the file does not tell whether this random forest is from LightGBM 2.2.3, which transforms its "
        "scores, or from an earlier release, which does not. For 2.2.3, change its line 'version=v2' to "
        "'version=v3'; for an earlier one, delete that line"
    )


def _lie_between(trees: Trees, internal_value: Array) -> Array:
    """For each split of two leaves, whether its value is between theirs. A root's is always written as 0."""
    assert trees.children is not None
    tree = owners(trees.split_starts)
    last = np.flatnonzero(
        (trees.children < 0).all(axis=1) & (np.arange(len(tree)) > trees.split_starts[tree])
    )
    pairs = trees.value[trees.leaf_starts[tree[last], None] + ~trees.children[last], 0]
    own = internal_value[last]
    slack = 1e-5 * np.abs(own)  # it has six digits
    return np.asarray((pairs.min(axis=1) <= own + slack) & (own - slack <= pairs.max(axis=1)))
