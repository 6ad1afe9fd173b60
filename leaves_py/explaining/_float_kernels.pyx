"""The path-dependent SHAP kernels in float32."""

cdef extern from *:
    "#define REAL_BYTES 4"

cdef extern from "shap_lanes.h":
    ctypedef float real

include "common.pxi"
include "batch.pxi"
include "single.pxi"
