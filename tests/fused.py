"""Comparing with a live trainer where its own last bits depend on the machine."""

import platform

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

# Compilers for Arm fuse a multiplication and an addition into one rounding. We never do, on any machine.
TRAINERS_FUSE = platform.machine().lower() in ("aarch64", "arm64")


def fused(dtype, of_products):
    """The tolerance that a sum needs: none, unless the trainer's build may have fused products into it."""
    return 64 * np.finfo(dtype).eps if of_products and TRAINERS_FUSE else 0


def assert_same_sums(ours, theirs, of_products):
    if tolerance := fused(theirs.dtype, of_products):
        assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, strict=True)
    else:
        assert_array_equal(ours, theirs, strict=True)
