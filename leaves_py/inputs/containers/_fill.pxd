cimport numpy as cnp


cpdef bint lacks_values(cnp.ndarray array) noexcept
