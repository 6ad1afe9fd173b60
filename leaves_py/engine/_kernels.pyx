"""The scoring kernels. This one source is compiled for each instruction set."""

import numpy as np

from leaves_py.engine.layout import Abilities
from leaves_py.errors import InputError
from leaves_py.forest.arrays import numbered

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, log1p, pow
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport llabs, qsort
from libc.string cimport memset

from leaves_py.engine.layout cimport (
    BLOCK, BY_DESCENT, BY_LEAVES, BY_LOADS, BY_SHUFFLES, BY_VECTORS, COARSE_BOUNDS, LOW_BITS, SHORTEST_VECTOR,
    TABLE_PLANES, Page, ScanColumn, ScanTree, SetFeature, SmallNode, SweepTree, Test, double_key, float_key,
    node_in, slot_of,
)
from leaves_py.simd.lanes cimport (
    CHAINED, FAST_CHOOSE, MOST_DOUBLES, MOST_FLOATS, MOST_SCAN_COLUMNS, PART_BYTES, PARTS, SETTLE, SHUFFLES,
    TABLE_STEP, above, add_reals, bits_double, bits_of, choose, count16, deal, double_bits, equal,
    equal_among, filled, flags, flipped, float_bits, in_register, keys_of, load_first, load_lanes, look_up,
    part, prefetch, prefetch_far, search_step, settled, store_first, trailing_zeros, where, zip_lanes,
)


cdef extern from *:
    """
    /* The kernels specialise loops by passing constants to inline functions, so inlining is not optional. */
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline))
    """

cnp.import_array()

ABILITIES = Abilities(PART_BYTES, SHUFFLES, TABLE_STEP, CHAINED, MOST_FLOATS, MOST_DOUBLES, MOST_SCAN_COLUMNS)

ctypedef fused real:
    float
    double

include "matrix.pxi"
include "leaves.pxi"
include "vectors.pxi"
include "walk/kernel.pxi"
include "walk/binding.pxi"
include "sweep/planes.pxi"
include "sweep/search.pxi"
include "sweep/ranks.pxi"
include "sweep/tests.pxi"
include "sweep/codes.pxi"
include "sweep/sums.pxi"
include "sweep/descent.pxi"
include "sweep/kernel.pxi"
include "sweep/binding.pxi"
include "scan/kernel.pxi"
include "scan/binding.pxi"
include "linear.pxi"
include "finish.pxi"
include "scorer.pxi"
