"""`Explainer`: checks a request for SHAP values, picks a kernel and runs it over the rows."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.explaining import memory
from leaves_py.explaining.explanation import Explanation
from leaves_py.explaining.plan import Pairs, Plan
from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest
from leaves_py.forest.schema import Schema
from leaves_py.inputs.blocks import Block, Rows
from leaves_py.inputs.encoder import Encoder
from leaves_py.runtime import cpu
from leaves_py.runtime.threads import BYTES_PER_RANGE, count, over_rows

Dense: TypeAlias = Callable[[Block, bool], Array]

BATCH_FROM = 5  # the fewest rows for which a tile of rows beats one row at a time
BATCH_ROWS = 256  # a multiple of every build's block
MAX_BATCH_SUMS = 100_000  # each takes up to 768 bytes in a tile; past this, rows go singly
GROUPS_FROM = 6  # the fewest rows that are worth grouping by pattern
SPLITS_PER_GROUPED_ROW = 200  # in large trees few rows share a pattern, so it takes more of them
GROUP_ROWS = 4096  # rows grouped at once, unless the background has more
GROUP_MEMORY = 4  # times the usual for a range of rows, because each range groups the background anew


class Explainer:
    """Threads can share it. `dense` gives a block's used features as float64."""

    def __init__(self, schema: Schema, forest: Forest, dense: Dense) -> None:
        if forest.linear_leaves is not None:
            raise ModelError("SHAP values are not defined for trees with linear leaves (linear_tree=True)")
        if (forest.reading.source_features[forest.used_features] < 0).any():
            raise ModelError(
                "the model splits on combinations of features, so it has no exact value for each feature; "
                "train CatBoost with max_ctr_complexity=1"
            )
        self._schema, self._forest, self._dense = schema, forest, dense
        self._cover_fault = _cover_fault(forest)
        cover = forest.trees.leaf_cover
        self._plan = Plan(forest, np.ones(len(forest.trees.value)) if cover is None else cover)
        self._wide = cpu.compiled("leaves_py.explaining._double_kernels")
        self._own = cpu.compiled("leaves_py.explaining._float_kernels") if self._plan.narrow else self._wide
        self._kernels: dict[tuple[object, bool], Any] = {}
        sizes = np.diff(self._plan.split_starts)
        self._steps = float(sizes @ self._plan.n_points) * len(self._plan.values)
        self._groups_from = max(GROUPS_FROM, sizes.sum() / max(len(sizes), 1) / SPLITS_PER_GROUPED_ROW)
        self._last_mean: tuple[range, Array] | None = None

    def explain(
        self, rows: Rows, *, rounds: range, interactions: bool, background: Rows | None, threads: int | None
    ) -> Explanation:
        forest = self._forest
        if background is None and self._cover_fault:
            raise ModelError(f"{self._cover_fault}; pass background= to explain against rows of your own")
        shape = (rows.n_rows, *[self._schema.n_features] * (2 if interactions else 1), forest.n_outputs)
        remedy = "explain fewer rows at a time"
        memory.require(math.prod(shape) * forest.base.itemsize, f"a result of shape {shape}", remedy)
        foils = None if background is None else self._read_background(background)

        values = np.zeros(shape, forest.base.dtype)
        trees = range(forest.iteration_starts[rounds.start], forest.iteration_starts[rounds.stop])
        share = 1.0 if forest.average != "raw" else 1 / len(rounds) if rounds else math.nan
        factor = share * forest.scale if forest.base_last else share
        if not rows.n_rows:
            mean = np.zeros(forest.n_outputs)
        elif forest.linear_model is not None:
            mean = self._linear(rows, foils, values, threads)
        elif foils is None:
            mean = self._path_dependent(rows, trees, factor, values, threads)
        else:
            mean = self._against(rows, foils, trees, factor, values, threads)

        base_values = np.empty((rows.n_rows, forest.n_outputs), values.dtype)
        base_values[:] = mean * factor + np.float64(share) * forest.base_of(rounds)
        index = (0 if rows.single else slice(None), ..., 0 if forest.n_outputs == 1 else slice(None))
        return Explanation(
            values[index],
            base_values[index][()],
            self._schema.feature_names,
            single=rows.single,
            interactions=interactions,
            read_data=partial(self._feature_values, rows),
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
        if not background.n_rows:
            raise InputError(
                "the background has no rows; give at least one, or none for path-dependent values"
            )
        n_bytes = background.n_rows * (2 * self._row_bytes(background) + 128)
        memory.require(n_bytes, f"a background of {background.n_rows:,} rows", "use a sample of it")
        return self._read(background, 0, background.n_rows)

    def _feature_values(self, rows: Rows) -> tuple[Array, Array | None]:
        """The rows (n, F) as the trees saw them, NaN where they never look; and with labels for codes."""
        schema, used = self._schema, self._forest.used_features
        numbers, own = np.full((rows.n_rows, schema.n_features), np.nan), used < schema.n_features
        if rows.n_rows:
            numbers[:, used[own]] = self._read(rows, 0, rows.n_rows)[:, own]
        if not (categories := Encoder(schema, self._forest.reading, used).categories):
            return numbers, None
        shown = numbers.astype(object)
        for feature in range(schema.n_features):
            if labels := categories.get(schema.feature_names[feature] if schema.feature_names else feature):
                known = np.isin(numbers[:, feature], np.arange(len(labels)))
                shown[known, feature] = np.array(labels, object)[numbers[known, feature].astype(int)]
        return numbers, shown

    def _sum_of_trees(self, trees: range, chosen: Array | slice = slice(None)) -> Array:
        """(K,): the means of the `chosen` trees of a range."""
        means, first = self._plan.means[trees.start : trees.stop][chosen], self._forest.trees.output
        outputs = first[trees.start : trees.stop][chosen, None] + np.arange(means.shape[1])
        return np.bincount(outputs.ravel(), means.ravel(), self._forest.n_outputs)

    def _path_dependent(
        self, rows: Rows, trees: range, factor: float, out: Array, threads: int | None
    ) -> Array:
        pairs = out.ndim == 4
        kernel = self._kernel(self._own, pairs)
        # The method follows from the whole call, so that no value depends on how threads divide it.
        batch = rows.n_rows >= BATCH_FROM and kernel.n_sums <= MAX_BATCH_SUMS
        run = self._own.explain_batch if batch else self._own.explain_singly

        def work(start: int, stop: int) -> None:
            run(kernel, self._read(rows, start, stop), trees, factor, out[start:stop])

        seconds = self._steps * (1.5e-10 if batch else 1.5e-9) * (3 if pairs else 1)
        _over_rows(work, rows, threads, seconds, self._row_bytes(rows), BATCH_ROWS if batch else 1)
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

    def _against(
        self, rows: Rows, foils: Array, trees: range, factor: float, out: Array, threads: int | None
    ) -> Array:
        kernel, together = self._kernel(self._wide, out.ndim == 4), rows.n_rows >= self._groups_from
        sums = np.zeros(self._forest.n_outputs)

        def work(start: int, stop: int) -> None:
            block, each = self._read(rows, start, stop), factor / len(foils)
            sums[:] = self._wide.explain_against(
                kernel, block, trees, each, out[start:stop], foils, self._weights, together
            )

        seconds = self._steps * 1e-9 * (1 if together else 1 + len(foils) / 16)
        best = max(GROUP_ROWS, len(foils)) if together else 1
        row_bytes = (self._row_bytes(rows) + 8 * kernel.n_sums) // GROUP_MEMORY
        if together:  # no longer ranges than that: their sums should stay in the cache
            row_bytes = max(row_bytes, BYTES_PER_RANGE // best)
        _over_rows(work, rows, threads, seconds, row_bytes, best)
        only_leaf = np.diff(self._plan.split_starts[trees.start : trees.stop + 1]) == 0
        return sums / len(foils) + self._sum_of_trees(trees, only_leaf)

    def _linear(self, rows: Rows, foils: Array | None, out: Array, threads: int | None) -> Array:
        """Each feature's term, less its mean over the background. A missing value has no term."""
        linear = self._forest.linear_model
        assert linear is not None
        weights = linear.weights.astype(np.float64)
        centre = np.zeros(len(weights)) if foils is None else np.nansum(foils, axis=0) / len(foils)
        terms = np.einsum("niik->nik", out) if out.ndim == 4 else out

        def work(start: int, stop: int) -> None:
            block = self._read(rows, start, stop)
            with np.errstate(over="ignore", invalid="ignore"):
                terms[start:stop] = (np.where(np.isnan(block), 0, block) - centre)[:, :, None] * weights

        _over_rows(work, rows, threads, weights.size * 5e-9, 3 * self._row_bytes(rows) + weights.nbytes, 1)
        mean: Array = linear.bias + centre @ weights
        return mean


def _over_rows(
    work: Callable[[int, int], None], rows: Rows, threads: int | None, seconds: float, n_bytes: int, best: int
) -> None:
    """Run on ranges of the `best` size for a kernel, or smaller ones if a thread would else be idle."""
    n_threads = count(threads, seconds * rows.n_rows)
    if rows.n_rows == 1:
        return work(0, 1)
    size = max(1, min(best, math.ceil(rows.n_rows / n_threads)))
    over_rows(
        work, rows.n_rows, threads=n_threads, seconds_per_row=seconds, bytes_per_row=n_bytes, multiple=size
    )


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
