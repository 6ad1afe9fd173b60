# From sums to results: the base score, averaging and the transform (see `Forest` and `Link`).
#
# The loops have no branches and no fused multiply-adds, so they vectorise, and give the same bits for
# every instruction set and every position in a batch.

cdef enum:
    TILE_ROWS = 32  # of a softmax
    TILE_WIDTH = 128

cdef enum Transform:
    IDENTITY, SIGMOID, CAPPED_SIGMOID, EXP, SOFTMAX, ARGMAX, STEP, SIGNED_SQUARE, SOFTPLUS, SORT
    EXPECTILES, ISOLATION, MEAN_AND_VARIANCE

TRANSFORMS = (
    "identity", "sigmoid", "capped_sigmoid", "exp", "softmax", "argmax", "step", "signed_square", "softplus",
    "sort", "expectiles", "isolation", "mean_and_variance",
)

cdef struct Finish:
    const void* base
    const void* margin  # in place of the base: a row for each row of the call
    bint base_last
    double scale, divisor, transform_scale
    Transform transform


cdef inline double power_of_two(double shifted) noexcept nogil:
    """2^k, given k + 1.5 * 2^52, whose low bits are k."""
    return bits_double((double_bits(shifted) + 1023) << 52)


cdef inline real exponential(real z) noexcept nogil:
    """e^z within 0.7 ulp: 2^k times the Taylor series of the rest."""
    cdef double shift = 6755399441055744.0, x = z
    x = -750.0 if x < -750.0 else x
    x = 720.0 if x > 720.0 else x
    cdef double k = (x * 1.4426950408889634 + shift) - shift, half = k * 0.5 + shift
    cdef double high = x - k * 6.93147180369123816490e-01, low = k * -1.90821492927058770002e-10
    cdef double r = high + low, r2 = r * r, r4 = r2 * r2
    cdef double series = 1.0 / 40320 + r * (1.0 / 362880)
    if real is double:
        series += r2 * (1.0 / 3628800 + r * (1.0 / 39916800))
        series += r4 * (1.0 / 479001600 + r * (1.0 / 6227020800.0))
    series = (1.0 / 720 + r * (1.0 / 5040)) + r2 * series
    series = r2 * (0.5 + (r * (1.0 / 6) + (r2 * (1.0 / 24 + r * (1.0 / 120)) + r4 * series)))
    cdef double head = 1.0 + r
    if real is float:
        k = 200.0 if k > 200 else -200.0 if k < -200 else k
        return <float>((head + series) * power_of_two(k + shift))
    else:
        head += series + (((1.0 - head) + r) + ((high - r) + low))
        return head * power_of_two(half) * power_of_two(k - (half - shift) + shift)


cdef void exponentials(real* z, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        z[i] = exponential(z[i])


cdef inline void softmax_lanes(real* z, int n_lanes, Py_ssize_t width) noexcept nogil:
    """z is (width, n_lanes): a row's maximum and total are serial, so rows go side by side."""
    cdef real largest[TILE_ROWS]
    cdef double total[TILE_ROWS]
    cdef Py_ssize_t k
    cdef int j
    for j in range(n_lanes):
        largest[j], total[j] = z[j], 0
    for k in range(1, width):
        for j in range(n_lanes):
            largest[j] = largest[j] if largest[j] > z[k * n_lanes + j] else z[k * n_lanes + j]
    for k in range(width):
        for j in range(n_lanes):
            z[k * n_lanes + j] -= largest[j]
    exponentials(z, n_lanes * width)
    for k in range(width):
        for j in range(n_lanes):
            total[j] += z[k * n_lanes + j]
    for k in range(width):
        for j in range(n_lanes):
            z[k * n_lanes + j] /= <real>total[j]


cdef void softmax(real* z, Py_ssize_t n_rows, Py_ssize_t width) noexcept nogil:
    cdef real tile[TILE_ROWS * TILE_WIDTH]
    cdef Py_ssize_t k, j
    while n_rows >= TILE_ROWS and width <= TILE_WIDTH:
        for j in range(TILE_ROWS):
            for k in range(width):
                tile[k * TILE_ROWS + j] = z[j * width + k]
        softmax_lanes(tile, TILE_ROWS, width)
        for j in range(TILE_ROWS):
            for k in range(width):
                z[j * width + k] = tile[k * TILE_ROWS + j]
        z += TILE_ROWS * width
        n_rows -= TILE_ROWS
    for j in range(n_rows):
        softmax_lanes(z + j * width, 1, width)


cdef int compare_floats(const void* a, const void* b) noexcept nogil:
    return ((<float*>a)[0] > (<float*>b)[0]) - ((<float*>a)[0] < (<float*>b)[0])


cdef int compare_doubles(const void* a, const void* b) noexcept nogil:
    return ((<double*>a)[0] > (<double*>b)[0]) - ((<double*>a)[0] < (<double*>b)[0])


cdef inline real softplus(real z) noexcept nogil:
    return <real>log1p(exponential(z))


cdef inline void transform_row(Transform transform, real* z, Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t k
    cdef real rise
    if transform == SORT:
        qsort(z, width, sizeof(real), compare_floats if real is float else compare_doubles)
    elif transform == EXPECTILES:
        for k in range(1, width):
            rise = z[k] + softplus[real](-z[k]) if z[k] > 0 else softplus[real](z[k])
            z[k] = z[k - 1] + (<real>1e-6 + rise)
    elif transform == MEAN_AND_VARIANCE:
        z[1] = exponential[real](2 * z[1])


cdef void apply_transform(const Finish* finish, real* z, Py_ssize_t n_rows, Py_ssize_t width,
                          real* out) noexcept nogil:
    """In place, but for ARGMAX, which writes one number a row to `out`."""
    cdef Py_ssize_t i, k, best, n = n_rows * width
    cdef Transform transform = finish.transform
    cdef real x, one = 1, scale = finish.transform_scale
    cdef real cap = <real>88.7 if transform == CAPPED_SIGMOID else INFINITY
    if transform == SIGMOID or transform == CAPPED_SIGMOID:
        for i in range(n):
            x = -scale * z[i]
            x = cap if x > cap else x
            z[i] = one / (one + exponential(x))
    elif transform == EXP:
        exponentials(z, n)
    elif transform == SOFTMAX:
        softmax(z, n_rows, width)
    elif transform == ARGMAX:
        for i in range(n_rows):
            best, x = 0, z[0]
            for k in range(1, width):
                best += (k - best) & -<Py_ssize_t>(z[k] > x)
                x = z[k] if z[k] > x else x
            out[i] = best
            z += width
    elif transform == STEP:
        for i in range(n):
            z[i] = z[i] > 0
    elif transform == SIGNED_SQUARE:
        for i in range(n):
            z[i] *= <real>fabs(z[i])
    elif transform == SOFTPLUS:
        for i in range(n):
            z[i] = softplus(z[i])
    elif transform == ISOLATION:
        for i in range(n):
            z[i] = -pow(2, -z[i] / scale)
    else:
        for i in range(n_rows):
            transform_row(transform, z + i * width, width)


cdef inline void add_base(const Finish* finish, real* sums, Py_ssize_t start, Py_ssize_t n_rows,
                          Py_ssize_t width, bint replace) noexcept nogil:
    cdef const real* base = <const real*>finish.base
    cdef real scale = finish.scale, only = base[0]
    cdef Py_ssize_t i, k
    if finish.margin:
        base, width, n_rows = <const real*>finish.margin + start * width, n_rows * width, 1
    elif width == 1:
        for i in range(n_rows):
            sums[i] = only if replace else sums[i] * scale + only
        return
    for i in range(n_rows):
        for k in range(width):
            sums[k] = base[k] if replace else sums[k] * scale + base[k]
        sums += width


cdef void begin_sums(const Finish* finish, real* sums, Py_ssize_t start, Py_ssize_t n_rows,
                     Py_ssize_t width) noexcept nogil:
    if finish.base_last:
        memset(sums, 0, n_rows * width * sizeof(real))
    else:
        add_base(finish, sums, start, n_rows, width, True)


cdef void end_sums(const Finish* finish, real* sums, Py_ssize_t start, Py_ssize_t n_rows, Py_ssize_t width,
                   real* out) noexcept nogil:
    cdef Py_ssize_t i
    cdef real divisor = finish.divisor
    if finish.base_last:
        add_base(finish, sums, start, n_rows, width, False)
    if divisor != 1:
        for i in range(n_rows * width):
            sums[i] /= divisor
    if finish.transform != IDENTITY:
        apply_transform(finish, sums, n_rows, width, out)
