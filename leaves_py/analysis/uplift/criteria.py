"""What a split gains, and how far that is beyond luck. Each function takes the sums of many splits' sides."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaln, chdtrc, entr, log_ndtr, rel_entr

from leaves_py.analysis.uplift.experiment import means, variances
from leaves_py.forest.arrays import Array

DISTINCT_CUTS = 60  # neighbouring cuts are so alike that a column of numbers has only about this many chances

# Between two yes-or-no distributions, each given by its share of yes.
DIVERGENCES: dict[str, Callable[[Array, Array], Array]] = {
    "euclidean": lambda p, q: 2 * (p - q) ** 2,
    "kl": lambda p, q: rel_entr(p, q) + rel_entr(1 - p, 1 - q),
    "chi2": lambda p, q: (p - q) ** 2 / (q * (1 - q)),
}


def gains(left: Array, parent: Array, divergence: str) -> Array:
    """The gain of Rzepakowski and Jaroszewicz (2012), summed over treatments; in bits for kl."""
    unit = np.log(2) if divergence == "kl" else 1

    def apart(shares: Array) -> Array:
        return DIVERGENCES[divergence](shares[..., 1:], shares[..., :1]) / unit

    def between(sums: Array) -> Array:
        if divergence == "euclidean":  # a large overall uplift would magnify any imbalance of the groups
            return apart(means(sums) - means(parent))
        return apart((sums[..., 1] + 1) / (sums[..., 0] + 2))  # Laplace's correction keeps ratios finite

    def impurity(p: Array) -> Array:
        found: Array = (entr(p) + entr(1 - p)) / unit if divergence == "kl" else 2 * p * (1 - p)
        return found

    sizes = parent[:, 0]
    share, sent = left[..., 0].sum(axis=-1, keepdims=True) / sizes.sum(), left[..., 0] / sizes
    gain = share * between(left) + (1 - share) * between(parent - left) - between(parent)
    treated, mixed = sizes[1:] / (sizes[1:] + sizes[0]), impurity(sent)
    penalty = impurity(treated) * apart(sent) + treated * mixed[..., 1:] + (1 - treated) * mixed[..., :1]
    total: Array = (gain / (penalty + 0.5)).sum(axis=-1)
    return total


def z_scores(left: Array, parent: Array) -> Array:
    """How much the two sides differ in uplift, as the size of a standard normal score."""
    sides = np.stack([left, parent - left])
    sizes, own = sides[..., 0], variances(sides)
    # A few rows that lack the rare outcomes look calmer than they are. So trust the lowest score, among
    # those with the variance of each group on its side, of the whole side, and of the group in the node.
    pooled = np.average(own, axis=-1, weights=sizes, keepdims=True)
    rounding = 1e-12 * parent[:, 2].sum() / parent[:, 0].sum() + 1e-200
    spreads = np.stack(np.broadcast_arrays(own, pooled, variances(parent))) + rounding
    weights = 1 / (spreads / sizes).sum(axis=1)
    steps = means(sides[1]) - means(sides[0])  # the same in every group, if the uplifts are equal
    common = (weights * steps).sum(axis=-1, keepdims=True) / weights.sum(axis=-1, keepdims=True)
    chi2 = (weights * (steps - common) ** 2).sum(axis=-1).min(axis=0)
    scores: Array = np.sqrt(chi2) - np.sqrt(len(parent) - 1) + 1
    return scores


def _surprise(z: Array) -> Array:
    """-log of the two-sided p-value."""
    found: Array = -log_ndtr(-z) - np.log(2)
    return found


def cut_evidence(z: Array) -> tuple[Array, Array]:
    """Of all the cuts of a column of numbers: the surprise, and what is left once the search is paid for."""
    surprise = _surprise(z)
    return surprise, surprise + np.log(1 / len(z) + 1 / DISTINCT_CUTS)


def subset_evidence(z: Array, n_left: Array, n_labels: int) -> tuple[Array, Array]:
    """The same for subsets of labels, which pay the lower of two prices.

    One is for trying every subset of a size, and is low if a few labels stand out. The other is for sorting.
    The best cut of sorted normal noise holds 2/pi of its chi-square, or about 2/3 of a degree of freedom for
    each label.
    """
    surprise, few = _surprise(z), np.minimum(n_left, n_labels - n_left)
    of_one_size = np.log(2 * few / (n_labels + 1)) - betaln(few + 1, n_labels - few + 1)
    freedom = (2 * n_labels - 1) / 3
    beyond_sorting = -np.log(chdtrc(freedom, np.maximum(z, 0) ** 2) + 1e-300)
    return surprise, np.maximum(surprise - of_one_size, beyond_sorting)
