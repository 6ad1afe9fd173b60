"""`Model.predict`, compiled: on one row of a small model, a Python frame would be a quarter of the time."""

from leaves_py.engine.engine import PREDICTION, RAW

cimport numpy as cnp

cnp.import_array()

cdef object WANT_RAW = RAW, WANT_PREDICTION = PREDICTION


cdef class Front:
    """Takes short calls straight to the kernels, and leaves the rest to the `_predict` of `Model`."""

    cdef object score, encode
    cdef bint passes_arrays

    def __init__(self, scorer, encoder):
        self.score, self.encode, self.passes_arrays = scorer.quick, encoder.quick, encoder.passes_arrays

    def predict(self, X, *, raw=False, iterations=None, base_margin=None, threads=None, out=None):
        """What the trainer predicts, in its dtype: (n,) or (n, outputs); a float for one row and output.

        ``raw`` gives the score before the transform. ``base_margin`` replaces the base score, row by
        row. ``out`` receives the result, and must have its shape and dtype.
        """
        want = WANT_RAW if raw else WANT_PREDICTION
        cdef bint alone = type(threads) is int and threads == 1
        if iterations is None and base_margin is None and out is None and (alone or threads is None):
            if cnp.PyArray_CheckExact(X) and self.passes_arrays:
                result = self.score(X, False, want, None, alone)
            else:
                result = self.score(self.encode(X), True, want, None, alone)
            if result is not None:
                return result
        return self._predict(X, want, iterations, base_margin, threads, out)
