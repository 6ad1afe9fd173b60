"""`Explainer`: the SHAP values of one forest. It picks a kernel, and runs it over the rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.explaining import memory
from leaves_py.explaining.plan import Pairs, Plan
from leaves_py.explaining.players import Players
from leaves_py.explaining.term import Term
from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest
from leaves_py.inputs.blocks import Rows
from leaves_py.runtime import cpu
from leaves_py.runtime.lazy import cached_property
from leaves_py.runtime.threads import BYTES_PER_RANGE, count, over_rows

BATCH_FROM = 5  # the fewest rows for which a tile of rows beats one row at a time
BATCH_ROWS = 256  # a multiple of every build's block
MAX_BATCH_SUMS = 100_000  # each takes up to 768 bytes in a tile; past this, rows go singly
GROUPS_FROM = 6  # the fewest rows that are worth grouping by pattern
SPLITS_PER_GROUPED_ROW = 200  # in large trees few rows share a pattern, so it takes more of them
GROUP_ROWS = 4096  # rows grouped at once, unless the background has more
GROUP_MEMORY = 4  # times the usual for a range of rows, because each range groups the background anew


class _Call(NamedTuple):
    rows: Rows
    trees: range
    factor: float  # of the leaves
    values: Array
    base_values: Array
    threads: int | None


class Explainer:
    """Threads can share it."""

    def __init__(self, term: Term, n_features: int) -> None:
        forest = term.forest
        if forest.linear_leaves is not None:
            raise ModelError("SHAP values are not defined for trees with linear leaves (linear_tree=True)")
        self._forest, self._dense, self._players = (
            forest,
            term.dense,
            Players(forest, n_features, term.sources),
        )
        self._cover_fault = _cover_fault(forest)
        cover = forest.trees.leaf_cover
        self._plan = Plan(
            forest, np.ones(len(forest.trees.value)) if cover is None else cover, self._players.of_used
        )
        self._wide = cpu.compiled("leaves_py.explaining._double_kernels")
        self._own = cpu.compiled("leaves_py.explaining._float_kernels") if self._plan.narrow else self._wide
        self._kernels: dict[tuple[object, bool], Any] = {}
        sizes = np.diff(self._plan.split_starts)
        self._steps = float(sizes @ self._plan.n_points) * len(self._plan.values)
        self._groups_from = max(GROUPS_FROM, sizes.sum() / max(len(sizes), 1) / SPLITS_PER_GROUPED_ROW)
        self._last_mean: tuple[range, Array] | None = None

    def seconds_per_row(self, *, batch: bool) -> float:
        """Of path-dependent values."""
        return self._steps * (1.5e-10 if batch else 1.5e-9)

    def explain(
        self,
        rows: Rows,
        rounds: range | None,
        margin: Array | None,
        interactions: bool,
        background: Rows | None,
        threads: int | None,
    ) -> tuple[Array, Array]:
        """The values, (n, F, K) or (n, F, F, K), and the base values (n, K)."""
        forest, rounds = self._forest, self._forest.default_rounds if rounds is None else rounds
        if background is None and self._cover_fault:
            remedy = "Pass background= to explain against rows of your own"
            raise ModelError(self._cover_fault, option="background", remedy=remedy)
        others = None if background is None else self._read_background(background)
        shape = (rows.n_rows, *[self._players.n_features] * (2 if interactions else 1), forest.n_outputs)
        values = np.zeros(shape, forest.base.dtype)
        trees = range(forest.iteration_starts[rounds.start], forest.iteration_starts[rounds.stop])
        share = 1.0 if forest.average != "raw" else 1 / len(rounds) if rounds else math.nan
        factor = share * forest.scale if forest.base_last else share
        base_values = np.zeros((rows.n_rows, forest.n_outputs))
        call = _Call(rows, trees, factor, values, base_values, threads)
        if not rows.n_rows:
            mean = np.zeros(forest.n_outputs)
        elif forest.linear_model is not None:
            mean = self._linear(call, others)
        else:
            mean = self._path_dependent(call) if others is None else self._against(call, others)
        base_values += mean * factor + (
            np.float64(share) * forest.base_of(rounds) if margin is None else margin
        )
        return values, base_values.astype(values.dtype, copy=False)

    def _run(
        self, call: _Call, fill: Callable[[Array, Array], None], seconds: float, n_bytes: int, best: int
    ) -> None:
        """``fill(columns, credit)`` adds the players' credit. A range of `best` rows suits it."""
        rows, players, values = call.rows, self._players, call.values
        axes = range(1, values.ndim - 1)
        shape = (*[players.count for _ in axes], values.shape[-1])
        has_teams = players.count > players.n_features

        def work(start: int, stop: int) -> None:
            if not has_teams:
                return fill(self._read(rows, start, stop), values[start:stop])
            fill(self._read(rows, start, stop), credit := np.zeros((stop - start, *shape)))
            shared = credit
            for axis in axes:
                shared = players.shared(shared, axis)
            values[start:stop] = shared
            if players.has_constant:  # whose credit belongs to the base
                call.base_values[start:stop] = credit.sum(tuple(axes)) - shared.sum(tuple(axes))

        n_threads = count(call.threads, seconds * rows.n_rows)
        if rows.n_rows == 1:
            return work(0, 1)
        size = max(1, min(best, math.ceil(rows.n_rows / n_threads)))
        n_bytes += has_teams * 32 * math.prod(shape)
        over_rows(
            work,
            rows.n_rows,
            threads=n_threads,
            seconds_per_row=seconds,
            bytes_per_row=n_bytes,
            multiple=size,
        )

    def _read(self, rows: Rows, start: int, stop: int) -> Array:
        return self._dense(rows.block(start, stop), rows.flush)

    def _row_bytes(self, rows: Rows) -> int:
        return rows.bytes_per_row + 8 * self._plan.n_columns

    def _kernel(self, module: Any, interactions: bool) -> Any:
        if (key := (module, interactions)) not in self._kernels:
            self._kernels[key] = module.Kernel(self._plan, Pairs(self._plan) if interactions else None)
        return self._kernels[key]

    def _read_background(self, background: Rows) -> Array:
        n_bytes = background.n_rows * (2 * self._row_bytes(background) + 128)
        memory.require(n_bytes, f"a background of {background.n_rows:,} rows", "use a sample of it")
        return self._read(background, 0, background.n_rows)

    def _sum_of_trees(self, trees: range, chosen: Array | slice = slice(None)) -> Array:
        """(K,): the means of the `chosen` trees of a range."""
        means, first = self._plan.means[trees.start : trees.stop][chosen], self._forest.trees.output
        outputs = first[trees.start : trees.stop][chosen, None] + np.arange(means.shape[1])
        return np.bincount(outputs.ravel(), means.ravel(), self._forest.n_outputs)

    def _path_dependent(self, call: _Call) -> Array:
        rows, trees, pairs = call.rows, call.trees, call.values.ndim == 4
        kernel = self._kernel(self._own, pairs)
        # The method follows from the whole call, so that no value depends on how threads divide it.
        batch = rows.n_rows >= BATCH_FROM and kernel.n_sums <= MAX_BATCH_SUMS
        run = self._own.explain_batch if batch else self._own.explain_singly

        def fill(columns: Array, credit: Array) -> None:
            run(kernel, columns, trees, call.factor, credit)

        seconds = self.seconds_per_row(batch=batch) * (3 if pairs else 1)
        self._run(call, fill, seconds, self._row_bytes(rows), BATCH_ROWS if batch else 1)
        last = self._last_mean
        if last is None or last[0] != trees:
            last = self._last_mean = trees, self._sum_of_trees(trees)
        return last[1]

    @cached_property
    def _weights(self) -> Array:
        """[a, c] is (a - 1)! c! / (a + c)!, and 0 for a = 0."""
        a, c = np.ogrid[1 : self._plan.n_slots + 2, : self._plan.n_slots + 2]
        with np.errstate(under="ignore"):
            return np.pad(np.cumprod(np.maximum(c, 1) / (a + c), axis=1), ((1, 0), (0, 0)))

    def _against(self, call: _Call, others: Array) -> Array:
        rows, trees, each = call.rows, call.trees, call.factor / len(others)
        kernel, together = self._kernel(self._wide, call.values.ndim == 4), rows.n_rows >= self._groups_from
        sums = np.zeros(self._forest.n_outputs)

        def fill(columns: Array, credit: Array) -> None:
            sums[:] = self._wide.explain_against(
                kernel, columns, trees, each, credit, others, self._weights, together
            )

        seconds = self._steps * 1e-9 * (1 if together else 1 + len(others) / 16)
        best = max(GROUP_ROWS, len(others)) if together else 1
        row_bytes = (self._row_bytes(rows) + 8 * kernel.n_sums) // GROUP_MEMORY
        if together:  # no longer ranges than that: their sums should stay in the cache
            row_bytes = max(row_bytes, BYTES_PER_RANGE // best)
        self._run(call, fill, seconds, row_bytes, best)
        only_leaf = np.diff(self._plan.split_starts[trees.start : trees.stop + 1]) == 0
        return sums / len(others) + self._sum_of_trees(trees, only_leaf)

    def _linear(self, call: _Call, others: Array | None) -> Array:
        """Each feature's term, less its mean over the background. A missing value has no term."""
        linear = self._forest.linear_model
        assert linear is not None
        weights = linear.weights.astype(np.float64)
        with np.errstate(over="ignore", invalid="ignore"):  # the background may hold infinities
            centre = np.zeros(len(weights)) if others is None else np.nansum(others, axis=0) / len(others)
            mean: Array = linear.bias + centre @ weights

        def fill(columns: Array, credit: Array) -> None:
            own = np.einsum("niik->nik", credit) if credit.ndim == 4 else credit
            with np.errstate(over="ignore", invalid="ignore"):
                terms = (np.where(np.isnan(columns), 0, columns) - centre)[:, :, None] * weights
                np.add.at(own.swapaxes(0, 1), self._players.of_used, terms.astype(own.dtype).swapaxes(0, 1))

        self._run(call, fill, weights.size * 2e-8, 3 * self._row_bytes(call.rows) + weights.nbytes, 1)
        return mean


def _cover_fault(forest: Forest) -> str | None:
    """Why the model's cover cannot weigh its paths, if it cannot."""
    cover = forest.trees.leaf_cover
    if not len(forest.trees.feature):
        return None
    if cover is None or not cover.any():
        return "the model's file holds no cover (the training weight of each node), which SHAP values need"
    if not np.isfinite(cover).all() or cover.min() < 0:
        return "the model has a node whose cover is negative or not finite, so its paths cannot be weighed"
    return None
