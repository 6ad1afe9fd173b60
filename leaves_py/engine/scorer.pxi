# One call from start to end: choose kernels, find scratch memory, and run block by block without the GIL.

cdef enum Kernel:  # as in dispatch.py
    WALK, SCAN, SWEEP, LADDER, BROAD_LADDER, N_KERNELS

cdef enum Want:  # as in forest/head.py
    RAW, PREDICTION, PROBABILITY, LEAF_NUMBERS

cdef enum:
    STACK_BYTES = 32 << 10
    KEPT_BYTES = 64 << 20   # scratch memory larger than this is not kept for the next call
    GIL_NANOSECONDS = 2000  # a shorter call would spend more on giving up the GIL than others gain

# Scratch memory that no call is using. Fresh pages cost more than sweeping a block does.
cdef list spare_scratch = []

cdef struct Cost:
    # Nanoseconds: a part for any range of trees, and a part for all of them (see costs.py).
    double block, block_trees, row, row_trees

cdef struct Call:
    Matrix matrix
    Finish finish
    Job job
    Kernel body, tail  # the kernels for full blocks, and for the last one
    Py_ssize_t block_rows
    double nanoseconds


@cython.final
cdef class Scorer:
    """The kernels bound to one forest. `planner` supplies the plans of all but the walk on demand."""

    cdef Leaves leaves
    cdef Walk walk
    cdef Scan scan
    cdef Sweep sweep
    cdef Ladder ladders[2]
    cdef Cost costs[<int>N_KERNELS]
    cdef double small_blocks[2]  # the sweep's cost for narrow planes, as shares of that for full ones
    cdef Kernel lone  # the cheapest for one row and all trees
    cdef bint planned[<int>N_KERNELS]
    cdef Finish finishes[4]  # by `Want`
    cdef bint averages[4]
    cdef const void* weights
    cdef const void* bias
    cdef const int64_t* iteration_starts
    cdef Py_ssize_t n_trees, n_rounds, default_rounds, block_rows
    cdef public double first_call_nanoseconds  # of walking that the first call has left; then 0
    cdef double quick_nanoseconds[2]
    cdef readonly int kernels_run  # a bit for each that has scored rows
    cdef readonly Reader reader
    cdef readonly object planner
    cdef list kept

    def __init__(self, link, planner, double shared_seconds, double longest_seconds):
        forest = link.forest
        self.reader, self.planner = Reader(forest.reading, forest.used_features), planner
        self.kept = [forest]
        bind_leaves(&self.leaves, forest, planner.terms)
        bind_walk(&self.walk, planner.walk, forest)
        self.planned[<int>WALK] = True
        if forest.linear_model is not None:
            self.weights = data_of(forest.linear_model.weights)
            self.bias = data_of(forest.linear_model.bias)
        self.iteration_starts = <const int64_t*>data_of(forest.iteration_starts)
        self.n_trees, self.n_rounds = len(forest.trees), forest.n_iterations
        self.default_rounds = forest.best_iterations or self.n_rounds

        self.block_rows = planner.block_rows
        self.small_blocks = planner.small_blocks
        for kernel, cost in enumerate(planner.first_costs()):
            self.set_cost(kernel, cost)
        self.first_call_nanoseconds = planner.planning_nanoseconds
        self.quick_nanoseconds = [shared_seconds * 1e9, longest_seconds * 1e9]
        self.set_finishes(link, forest)

    cdef int set_cost(self, int kernel, cost) except -1:
        self.costs[kernel] = Cost(cost.block, cost.block_trees, cost.row, cost.row_trees)
        self.lone = self.cheapest(1, 1)
        return 0

    cdef int set_finishes(self, link, forest) except -1:
        cdef Finish finish
        cdef int want
        transform = link.transform if link.transform in TRANSFORMS else "identity"
        probability = {"argmax": "softmax"}.get(transform, transform)
        if transform == "identity" and link.class_rule != "probability":
            probability = "sigmoid"
        finish.base, finish.margin, finish.base_last = data_of(forest.base), NULL, forest.base_last
        finish.scale, finish.divisor, finish.transform_scale = forest.scale, 1, link.transform_scale
        for want, name in enumerate(["identity", transform, probability, "identity"]):
            finish.transform = TRANSFORMS.index(name)
            self.finishes[want] = finish
            self.averages[want] = forest.average == "raw" or (forest.average == "prediction" and want != RAW)
        return 0

    cdef plan(self, int kernel):
        """Bind a kernel's plan. If the model can have none, its cost rules the kernel out."""
        plan, cost = self.planner.plan(kernel)
        if self.planned[kernel]:  # by another thread, meanwhile
            return
        self.kept.append(plan)
        self.set_cost(kernel, cost)
        if plan is not None and kernel == SCAN:
            bind_scan(&self.scan, plan)
        elif plan is not None and kernel == SWEEP:
            self.kept.append(bind_sweep(&self.sweep, plan, self.leaves.split_starts[self.n_trees]))
        elif plan is not None:
            bind_ladder(&self.ladders[<int>kernel - <int>LADDER], plan)
        self.block_rows = self.planner.block_rows
        self.planned[kernel] = True

    def prepare(self):
        """Bind the plan of every kernel that is the cheapest for some number of rows."""
        cdef Py_ssize_t n_rows = 1
        self.first_call_nanoseconds = 0
        while n_rows <= self.block_rows:
            if self.planned[<int>self.cheapest(n_rows, 1)]:
                n_rows += 1
            else:
                self.plan(self.cheapest(n_rows, 1))
                n_rows = 1

    cdef inline double cost_of(self, Kernel kernel, Py_ssize_t n_rows, double share) noexcept:
        cdef const Cost* cost = &self.costs[<int>kernel]
        cdef double block = cost.block + share * cost.block_trees
        if kernel == SWEEP and n_rows > BLOCK:
            block *= (n_rows + BLOCK - 1) // BLOCK
        elif kernel == SWEEP and plane_width(n_rows) < 64:
            block *= self.small_blocks[plane_width(n_rows) // 32]
            n_rows = max(n_rows, PART_BYTES)
        elif kernel >= LADDER:
            n_rows += -n_rows & (group_rows(kernel == BROAD_LADDER) - 1)
        elif kernel == SCAN:  # the rows that are scanned alone
            block *= n_rows % SCAN_ROWS
        return block + max(n_rows, 1) * (cost.row + share * cost.row_trees)

    cdef inline Kernel cheapest(self, Py_ssize_t n_rows, double share) noexcept:
        cdef Kernel best = WALK
        cdef double least = self.cost_of(WALK, n_rows, share), cost
        cdef int kernel
        for kernel in range(<int>SCAN, <int>N_KERNELS):
            cost = self.cost_of(<Kernel>kernel, n_rows, share)
            if cost < least:
                best, least = <Kernel>kernel, cost
        return best

    cdef inline void choose(self, Call* call, Py_ssize_t n_rows, double share) noexcept:
        cdef Py_ssize_t n_full = 0, rest = n_rows
        if n_rows > self.block_rows:
            n_full = (n_rows - 1) // self.block_rows
            rest -= n_full * self.block_rows
        call.block_rows = min(n_rows, self.block_rows)
        call.body = call.tail = self.lone if rest == 1 and share == 1 else self.cheapest(rest, share)
        call.nanoseconds = self.cost_of(call.tail, rest, share)
        if n_full:
            call.body = self.cheapest(self.block_rows, share)
            call.nanoseconds += n_full * self.cost_of(call.body, self.block_rows, share)

    cdef inline double share_of(self, const Job* job) noexcept:
        return 1 if job.end_tree - job.first_tree == self.n_trees else (
            <double>(job.end_tree - job.first_tree) / self.n_trees)

    cdef inline int begin(self, Call* call, Py_ssize_t n_rows, Want want, rounds) except -1:
        cdef Py_ssize_t first = 0, end = self.default_rounds
        if rounds is not None:
            first, end = rounds.start, rounds.stop
            if not 0 <= first <= end <= self.n_rounds:
                raise IndexError(rounds)
        cdef Job* job = &call.job
        job.matrix, job.leaves, job.start, job.n_rows = &call.matrix, &self.leaves, 0, n_rows
        job.first_tree, job.end_tree = self.iteration_starts[first], self.iteration_starts[end]
        job.numbers = want == LEAF_NUMBERS
        job.plain = not job.numbers and self.leaves.width == 1 and not self.leaves.constant
        job.stride = job.end_tree - job.first_tree if job.numbers else self.leaves.n_outputs
        call.finish = self.finishes[<int>want]
        if self.averages[<int>want]:
            call.finish.divisor = end - first
        self.choose(call, n_rows, self.share_of(job))
        return 0

    cdef int settle_plans(self, Call* call) except -1:
        """A model's first call walks unless it alone pays for a plan, so that the first answer is early."""
        cdef double share = self.share_of(&call.job), walking = self.cost_of(WALK, call.job.n_rows, share)
        self.first_call_nanoseconds = max(self.first_call_nanoseconds - walking, 0)
        if self.first_call_nanoseconds:
            call.body, call.tail, call.nanoseconds = WALK, WALK, walking
        while not (self.planned[<int>call.body] and self.planned[<int>call.tail]):
            self.plan(call.tail if self.planned[<int>call.body] else call.body)
            self.choose(call, call.job.n_rows, share)
        return 0

    cdef inline Py_ssize_t room_of(self, Kernel kernel, Py_ssize_t n_rows) noexcept:
        if kernel == SWEEP:
            return sweep_room(&self.sweep, &self.walk, n_rows)
        if kernel >= LADDER:
            return ladder_room(&self.ladders[<int>kernel - <int>LADDER], n_rows)
        return scan_room(&self.scan, &self.walk, n_rows) if kernel == SCAN else walk_room(&self.walk, n_rows)

    cdef inline char* take_room(self, Call* call, char* scratch) noexcept nogil:
        """Returns room for a block's sums, where they are not the result."""
        cdef Py_ssize_t n_sums = call.block_rows * call.job.stride if call.finish.transform == ARGMAX else 0
        cdef char* sums = take(&scratch, 8 * n_sums)
        cdef Py_ssize_t n_rows = call.block_rows if self.leaves.constant else 1
        call.job.values = <double*>take(&scratch, n_rows * self.walk.n_used * 8)
        call.job.floats = <float*>take(&scratch, self.walk.n_used * 4)
        call.job.scratch = scratch
        return sums

    cdef void run_blocks(self, Call* call, char* scratch) noexcept nogil:
        cdef char* sums = self.take_room(call, scratch)
        cdef const Finish* finish = &call.finish
        cdef Py_ssize_t done = 0, width = call.job.stride
        cdef Kernel kernel
        cdef Job job
        while done < call.job.n_rows:
            job = rows_of(&call.job, done, call.block_rows)
            if finish.transform == ARGMAX:
                job.out = sums
            if not job.numbers and self.leaves.wide:
                begin_sums(finish, <double*>job.out, done, job.n_rows, width)
            elif not job.numbers:
                begin_sums(finish, <float*>job.out, done, job.n_rows, width)
            kernel = call.tail if done + job.n_rows == call.job.n_rows else call.body
            if self.weights and not job.numbers and self.leaves.wide:
                run_linear(<const double*>self.weights, <const double*>self.bias, &job)
            elif self.weights and not job.numbers:
                run_linear(<const float*>self.weights, <const float*>self.bias, &job)
            elif kernel == SWEEP:
                run_sweep(&self.sweep, &self.walk, &job)
            elif kernel >= LADDER:
                run_ladder(&self.ladders[<int>kernel - <int>LADDER], &job)
            elif kernel == SCAN:
                run_scan(&self.scan, &self.walk, &job)
            else:
                run_walk(&self.walk, &job)
            if not job.numbers and self.leaves.wide:
                end_sums(finish, <double*>job.out, done, job.n_rows, width, <double*>call.job.out + done)
            elif not job.numbers:
                end_sums(finish, <float*>job.out, done, job.n_rows, width, <float*>call.job.out + done)
            done += job.n_rows

    cdef int execute(self, Call* call, void* out) except -1:
        cdef char stack[STACK_BYTES + 64]
        cdef char* scratch = stack
        if self.first_call_nanoseconds or not (self.planned[<int>call.body] and self.planned[<int>call.tail]):
            self.settle_plans(call)
        call.job.out = <char*>out
        self.kernels_run |= 1 << <int>call.body | 1 << <int>call.tail
        self.take_room(call, NULL)
        cdef Py_ssize_t size = self.room_of(call.tail, call.block_rows)
        if call.body != call.tail:
            size = max(size, self.room_of(call.body, call.block_rows))
        size += <Py_ssize_t>call.job.scratch
        borrowed = None
        if size > STACK_BYTES:
            borrowed = spare_scratch.pop() if spare_scratch else None
            if borrowed is None or cnp.PyArray_SIZE(borrowed) < size + 64:
                borrowed = np.empty(size + 64, np.uint8)
            scratch = <char*>data_of(borrowed)
        scratch += -<size_t>scratch & 63
        if call.nanoseconds < GIL_NANOSECONDS:
            self.run_blocks(call, scratch)
        else:
            with nogil:
                self.run_blocks(call, scratch)
        if borrowed is not None and size <= KEPT_BYTES:
            spare_scratch.append(borrowed)
        return 0

    cdef inline Py_ssize_t width_of(self, const Call* call) noexcept:
        return 1 if call.finish.transform == ARGMAX else call.job.stride

    cdef inline object new_result(self, const Call* call, Py_ssize_t n_rows, bint single):
        """A `single` row has no row axis, and a lone score has no axis of outputs."""
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = n_rows, self.width_of(call)
        cdef int kind = cnp.NPY_DOUBLE if self.leaves.wide else cnp.NPY_FLOAT
        cdef int n_axes = 1 - single + (shape[1] != 1 or call.job.numbers)
        return cnp.PyArray_SimpleNew(n_axes, shape + single, cnp.NPY_INT32 if call.job.numbers else kind)

    def survey(self, Want want, rounds):
        """The result for no rows, and about how many seconds a row of a large call takes."""
        cdef Call call
        self.begin(&call, self.block_rows, want, rounds)
        return self.new_result(&call, 0, False), call.nanoseconds * 1e-9 / self.block_rows

    def run(self, block, bint flush, Want want, rounds, cnp.ndarray margin, cnp.ndarray out):
        """Fill `out`. It and `margin` are C-ordered, in the result's dtype, and as long as the block."""
        cdef Call call
        _kept = self.reader.open(&call.matrix, block, flush)
        self.begin(&call, call.matrix.n_rows, want, rounds)
        if cnp.PyArray_SIZE(out) != call.matrix.n_rows * self.width_of(&call):
            raise TypeError("a block must have the rows that were asked for")
        call.finish.margin = data_of(margin)
        self.execute(&call, data_of(out))

    def quick(self, X, bint compact, int want, rounds, bint alone):
        """The whole of a short call on a float array, or None. `compact`: X has the used features only.

        `alone` says that the caller wants one thread, however long the call is.
        """
        if not holds_floats(X):
            return None
        cdef cnp.ndarray array = <cnp.ndarray>X
        cdef Call call
        cdef int n_axes = cnp.PyArray_NDIM(array)
        cdef Py_ssize_t n_columns = self.reader.rules.n_used if compact else self.reader.rules.n_columns
        if not 1 <= n_axes <= 2 or cnp.PyArray_DIM(array, n_axes - 1) != n_columns:
            return None
        self.reader.open_array(&call.matrix, array, compact)
        self.begin(&call, call.matrix.n_rows, <Want>want, rounds)
        if call.matrix.n_rows > 1 and call.nanoseconds > self.quick_nanoseconds[alone]:
            return None

        cdef double number
        if n_axes == 1 and self.width_of(&call) == 1 and not call.job.numbers:
            self.execute(&call, &number)
            self.first_call_nanoseconds = 0
            return number if self.leaves.wide else (<float*>&number)[0]
        out = self.new_result(&call, call.matrix.n_rows, n_axes == 1)
        self.execute(&call, data_of(out))
        self.first_call_nanoseconds = 0
        return out
