"""The scoring kernels. This one source is compiled for each instruction set."""

import numpy as np

from leaves_py.engine.layout import Abilities
from leaves_py.errors import InputError
from leaves_py.forest.arrays import numbered

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, log1p, pow
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport llabs, qsort
from libc.string cimport memset

from leaves_py.engine.layout cimport (
    BLOCK, BY_LEAVES, BY_LOADS, BY_SHUFFLES, BY_VECTORS, LANE, LOW_BITS, MOST_COLUMNS, OPEN, SHORTEST_VECTOR,
    STEPS_AHEAD, TABLE_PLANES, LadderColumn, LadderTree, Node, Page, PageTests, ScanTree, SetFeature,
    SweepTree, Test, float_key,
)
from leaves_py.simd.lanes cimport (
    CHAINED, FAST_CHOOSE, MOST_DOUBLES, MOST_FLOATS, PARTS, PART_BYTES, SETTLE, SHUFFLES, TABLE_STEP,
    WIDE_TABLE, above, add_reals, bits_double, bits_of, bytes_of, choose, count16, count_passed, deal,
    double_bits, equal, equal_among, filled, flags, flipped, float_bits, in_register, keys_of, less_a_lane,
    load_first, load_lanes, look_up, nans_in, part, pick, prefetch, prefetch_far, search_step, seldom,
    settled, shuffled, store_first, trade_lanes, trailing_zeros, where, zip_lanes,
)


cdef extern from *:
    # What a function returns that is to stay apart from its caller, so that its loops have all the registers.
    ctypedef void apart "__attribute__((noinline)) void"

cnp.import_array()

ABILITIES = Abilities(PART_BYTES, SHUFFLES, TABLE_STEP, CHAINED, WIDE_TABLE, MOST_FLOATS, MOST_DOUBLES)

ctypedef fused real:
    float
    double

include "../simd/words.pxi"
include "matrix.pxi"
include "leaves.pxi"
include "vectors.pxi"
include "walk/descent.pxi"
include "walk/kernel.pxi"
include "walk/binding.pxi"
include "sweep/planes.pxi"
include "ranking/search.pxi"
include "ranking/blocks.pxi"
include "ranking/rows.pxi"
include "ranking/binding.pxi"
include "sweep/tests.pxi"
include "sweep/codes.pxi"
include "sweep/sums.pxi"
include "sweep/kernel.pxi"
include "sweep/binding.pxi"
include "scan/kernel.pxi"
include "scan/binding.pxi"
include "ladder/kernel.pxi"
include "ladder/binding.pxi"
include "linear.pxi"
include "finish.pxi"
include "scorer.pxi"
