"""Categorical splits, which scikit-learn stores as bitsets or as seeds of a hash, as sets of codes."""

from collections.abc import Mapping

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, owners, ranges, starts_of
from leaves_py.forest.limits import MAX_SET_BYTES
from leaves_py.forest.trees import set_boundaries
from leaves_py.readers.objects.parts import Budget
from leaves_py.readers.sklearn.features import BITSET_SIZE

_PAIRS_AT_ONCE = 1 << 20


def category_sets(
    *,
    feature: Array,
    words: Array,
    hashed: Array,
    missing_left: Array,
    known: Mapping[int, Array],
    budget: Budget,
) -> tuple[Array, Array]:
    """``set_starts`` and ``set_bounds``: at each split, the known codes that do not go where NaN goes."""
    if not len(feature):
        return np.zeros(1, np.int64), np.zeros(0)
    codes = np.concatenate(list(known.values())).astype(np.uint32)
    code_starts = starts_of([len(found) for found in known.values()])
    slot = np.searchsorted(list(known), feature)
    sizes = np.diff(code_starts)[slot]
    if (sizes[~hashed] > BITSET_SIZE).any():
        raise ModelError(f"a split holds {BITSET_SIZE} categories, but its feature has more")
    if (n_pairs := int(sizes.sum())) > MAX_SET_BYTES:
        raise ModelError(
            f"the categorical splits test {n_pairs:,} categories in all; the limit is {MAX_SET_BYTES:,}. "
            "Train with fewer categories or smaller trees."
        )
    budget.spend(n_pairs)

    counts, bounds = [], []
    step = max(1, _PAIRS_AT_ONCE // max(1, int(sizes.max())))
    for first in range(0, len(feature), step):
        chunk = slice(first, first + step)
        starts = starts_of(sizes[chunk])
        split = first + owners(starts)
        code = codes[ranges(code_starts[slot[chunk]], sizes[chunk])]
        bits = words[split, code % BITSET_SIZE >> 5] >> (code & 31)
        if hashed[chunk].any():
            bits = np.where(hashed[split], _mix(words[split, 0] ^ code), bits)
        members = np.flatnonzero((bits & 1) != missing_left[split])
        set_starts, set_bounds = set_boundaries(np.searchsorted(members, starts), code[members].astype(int))
        counts.append(np.diff(set_starts))
        bounds.append(set_bounds)
    return starts_of(np.concatenate(counts)), np.concatenate(bounds)


def _mix(x: Array) -> Array:
    """The "lowbias32" hash of uint32, whose lowest bit sends a code left in a randomised tree."""
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return np.asarray(x ^ x >> 16)
