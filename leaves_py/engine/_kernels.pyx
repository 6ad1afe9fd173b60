"""The scoring kernels. This one source is compiled for each instruction set."""

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.arrays import numbered

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, fabs, fabsf, log1p, pow
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport labs, qsort
from libc.string cimport memcpy, memset

from leaves_py.simd.lanes cimport (
    BYTE_TABLES, PART_BYTES, PARTS, SHUFFLES, add_values, bits_double, choose, count16, double_bits,
    double_key, filled, float_key, list_flagged, low_bytes, part, prefetch, root_offset, scan_step,
    search_step, trailing_zeros,
)

cnp.import_array()

ctypedef fused real:
    float
    double

include "source.pxi"
include "leaves.pxi"
include "walk/kernel.pxi"
include "sweep/ranks.pxi"
include "sweep/planes.pxi"
include "sweep/kernel.pxi"
include "scan/kernel.pxi"
include "linear.pxi"
include "finish.pxi"
include "binding.pxi"
include "scorer.pxi"
