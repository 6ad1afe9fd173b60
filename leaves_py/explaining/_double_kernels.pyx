"""The SHAP kernels in float64."""

cdef extern from *:
    "#define REAL_BYTES 8"

cdef extern from "shap_lanes.h":
    ctypedef double real

include "common.pxi"
include "batch.pxi"
include "single.pxi"
include "background.pxi"
