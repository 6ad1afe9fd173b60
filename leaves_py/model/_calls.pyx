"""The scoring methods of `Model`, compiled: on one row, a Python frame would be a quarter of the time."""

import numpy as np

from leaves_py.forest.head import Want
from leaves_py.forest.labels import as_answer
from leaves_py.runtime.threads import checked

cimport cython
cimport numpy as cnp

cnp.import_array()

cdef int RAW = Want.RAW, PREDICTION = Want.PREDICTION, PROBABILITY = Want.PROBABILITY
cdef int LEAF_NUMBERS = Want.LEAF_NUMBERS, CLASS = Want.CLASS

cdef enum Form:
    AS_SCORED, BOTH_CLASSES, ONE_CLASS, ABOVE, HIGHEST, INDEXED

FORMS = ("as scored", "both classes", "one class", "above", "highest", "indexed")


@cython.final
cdef class Route:
    """How one method is answered: what to ask a scorer for, and the form to give its scores.

    "both classes" makes (1 - p, p) of p, and "one class" a column of it. The last three forms give labels:
    the second where a score is above `threshold`, that of the highest score, or the one at an index.
    """

    cdef readonly object scorer, want, forest, dtype
    cdef readonly bint converts
    cdef object quick, label_array
    cdef Form form
    cdef double threshold
    cdef tuple labels
    cdef bint wide

    def __init__(self, scorer, want, forest, dtype, form="as scored", labels=(), threshold=0.0):
        self.scorer, self.quick, self.want, self.forest = scorer, scorer.quick, int(want), forest
        self.dtype, self.wide, self.form = dtype, dtype == np.float64, FORMS.index(form)
        labels = tuple(map(as_answer, labels))
        self.labels, self.threshold, self.converts = labels, threshold, self.form != AS_SCORED
        self.label_array = np.array(labels, object if len(set(map(type, labels))) > 1 else None)

    def indices(self, scores):
        """The place of each row's class, for the forms that give labels."""
        if self.form == ABOVE:
            return (scores > np.float64(self.threshold)).astype(np.intp)
        return scores.argmax(-1) if self.form == HIGHEST else scores.astype(np.intp)

    cpdef object convert(self, scores):
        """Takes scores as `predict` shapes them: for one row and one output, a float."""
        if self.form == AS_SCORED:
            return scores
        if self.form == ONE_CLASS:
            return np.asarray(scores, self.dtype)[..., None]
        if self.form == BOTH_CLASSES:
            return self.both_classes(scores)
        if type(scores) is float:
            return self.labels[<double>scores > self.threshold if self.form == ABOVE else <int><double>scores]
        if self.form == HIGHEST and cnp.PyArray_NDIM(scores) == 1:
            return self.labels[highest(scores, self.wide)]
        return self.label_array.take(self.indices(scores))

    cdef object both_classes(self, scores):
        cdef cnp.npy_intp shape[2]
        cdef double lone = 0
        cdef bint single = type(scores) is float
        cdef const char* given = <const char*>&lone if single else cnp.PyArray_BYTES(scores)
        shape[0], shape[1] = 1 if single else len(scores), 2
        cdef int kind = cnp.NPY_DOUBLE if self.wide else cnp.NPY_FLOAT
        both = cnp.PyArray_SimpleNew(2 - single, shape + single, kind)
        cdef double* doubles = <double*>cnp.PyArray_DATA(both)
        cdef float* floats = <float*>doubles
        cdef float p, one = 1
        cdef Py_ssize_t i
        if single:
            lone = scores
        if self.wide:
            for i in range(shape[0]):
                doubles[2 * i], doubles[2 * i + 1] = 1 - (<const double*>given)[i], (<const double*>given)[i]
        else:
            for i in range(shape[0]):
                p = <float>lone if single else (<const float*>given)[i]
                floats[2 * i], floats[2 * i + 1] = one - p, p
        return both


cdef inline Py_ssize_t highest(cnp.ndarray scores, bint wide) noexcept:
    cdef const double* doubles = <const double*>cnp.PyArray_DATA(scores)
    cdef const float* floats = <const float*>doubles
    cdef Py_ssize_t i, best = 0
    for i in range(1, cnp.PyArray_DIM(scores, 0)):
        if doubles[i] > doubles[best] if wide else floats[i] > floats[best]:
            best = i
    return best


cdef class Calls:
    """Takes short calls straight to the kernels. `Model` finds the routes, and scores the other calls."""

    cdef object encode
    cdef bint passes_arrays, heeds_dtypes
    cdef list routes, narrow_routes  # by `Want`; the second are for float32 arrays

    def __init__(self, encoder, heeds_dtypes):
        self.encode, self.passes_arrays = encoder.at_once, encoder.passes_arrays
        self.heeds_dtypes = heeds_dtypes
        self.routes, self.narrow_routes = [None] * len(Want), [None] * len(Want)

    cdef object call(self, int want, X, iterations, base_margin, threads, out):
        cdef bint is_array = cnp.PyArray_CheckExact(X), alone = type(threads) is int and threads == 1
        cdef int kind = cnp.PyArray_TYPE(X) if is_array and self.heeds_dtypes else cnp.NPY_DOUBLE
        cdef list routes = self.narrow_routes if kind == cnp.NPY_FLOAT else self.routes
        if routes[want] is None:
            routes[want] = self._route(want, b"f" * self.n_features if kind == cnp.NPY_FLOAT else b"")
        cdef Route route = <Route>routes[want]
        if threads is not None and not alone:
            alone = checked(threads) == 1
        rounds = encoded = None
        cdef bint is_short = base_margin is None and out is None
        if iterations is not None:
            rounds = self._rounds(iterations)
            is_short = is_short and route.forest.base_of(rounds) is route.forest.base
        if is_short and (kind == cnp.NPY_DOUBLE or kind == cnp.NPY_FLOAT or kind == cnp.NPY_OBJECT):
            if is_array and self.passes_arrays:
                scores = route.quick(X, False, route.want, rounds, alone)
            else:
                encoded = self.encode(X)
                scores = route.quick(encoded, True, route.want, rounds, alone)
            if scores is not None:
                return route.convert(scores) if route.converts else scores
        return self._score(want, X, encoded, rounds, base_margin, threads, out)

    def _ask(self, want, X):
        return self.call(want, X, None, None, None, None)

    def predict(self, X, *, raw=False, iterations=None, base_margin=None, threads=None, out=None):
        """What the trainer predicts, in its dtype: (n,) or (n, outputs); a float for one row and output.

        For a classifier these are probabilities; `predict_class` gives labels. ``raw`` gives the score
        before the transform. ``base_margin`` replaces the base score, row by row. ``out`` receives the
        result, and must have its shape and dtype.
        """
        return self.call(RAW if raw else PREDICTION, X, iterations, base_margin, threads, out)

    def predict_proba(self, X, *, iterations=None, base_margin=None, threads=None):
        """The probability of each class: (n, classes). For several yes-or-no targets, that of each yes."""
        return self.call(PROBABILITY, X, iterations, base_margin, threads, None)

    def predict_class(self, X, *, iterations=None, base_margin=None, threads=None):
        """Each row's label, or its class's index if the model holds no labels."""
        return self.call(CLASS, X, iterations, base_margin, threads, None)

    def predict_leaf(self, X, *, iterations=None, threads=None):
        """The leaf that each row reaches in each tree, in the trainer's numbering: int32 (n, trees)."""
        return self.call(LEAF_NUMBERS, X, iterations, None, threads, None)
