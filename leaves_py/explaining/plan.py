"""`Plan`: a forest's trees in the form that the SHAP kernels read. Its size is linear in the model's."""

from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from leaves_py.explaining import _plan
from leaves_py.forest.arrays import Array, owners, starts_of
from leaves_py.forest.forest import Forest
from leaves_py.forest.trees import Trees

POINTS = 8  # of a quadrature rule, taken in one pass over a tree; as in shap_lanes.h


class Plan:
    """A *column* is one of `Forest.used_features`, and a *player* is who gets its credit (see players.py)."""

    def __init__(self, forest: Forest, leaf_cover: Array, player_of_column: Array) -> None:
        trees, used = forest.trees, forest.used_features
        self.narrow = forest.base.dtype == np.float32 and forest.reading.precision == "float32"
        self.n_columns = len(used)
        players, player_of = np.unique(player_of_column, return_inverse=True)
        self.players: Array = players.astype(np.int64)
        column = np.searchsorted(used, trees.feature).astype(np.int32)
        set_of = np.full(len(column), -1, np.int32)
        set_of[trees.set_split] = np.arange(len(trees.set_split))

        self.split_starts, children, source = _linked(trees)
        self.nodes, self.values, self.means, depths, distinct = _plan.lay_out(
            self.split_starts,
            trees.leaf_starts,
            children,
            column[source],
            self._comparable(trees.threshold)[source],
            set_of[source],
            trees.default_left[source].view(np.uint8),
            player_of.astype(np.int32),
            np.asarray(leaf_cover, np.float64),
            np.asarray(trees.value, np.float64),
        )
        self.depth, self.n_slots = int(depths.max(initial=0)), int(distinct.max(initial=0))
        self._share_boundaries(trees, column)
        self._choose_rules(distinct)
        # The trees that have splits, grouped by their first output.
        grown = np.flatnonzero(np.diff(self.split_starts))
        self.tree_order = grown[np.argsort(trees.output[grown], kind="stable")]
        self.tree_starts = starts_of(np.bincount(trees.output[grown], minlength=forest.n_outputs))

    def _comparable(self, bounds: Array) -> Array:
        """Boundaries that keep their meaning when the kernel narrows them to float32."""
        if not self.narrow:
            return bounds
        with np.errstate(over="ignore", under="ignore"):
            near = bounds.astype(np.float32)
            return np.where(near < bounds, np.nextafter(near, np.float32(np.inf)), near).astype(np.float64)

    def _share_boundaries(self, trees: Trees, column: Array) -> None:
        """A *plane* is a column and a boundary. Sets share them, so a block of rows meets each once."""
        bounds, rank = np.unique(trees.set_bounds, return_inverse=True)
        columns = column[trees.set_split][owners(trees.set_starts)].astype(np.int64)
        planes, self.set_planes = np.unique(columns * len(bounds) + rank, return_inverse=True)
        self.set_starts = trees.set_starts
        self.plane_column, rank = np.divmod(planes, max(len(bounds), 1))
        self.plane_bound = self._comparable(bounds)[rank]

    def _choose_rules(self, distinct: Array) -> None:
        """A tree's integrands have degree below its distinct players d, so ceil(d / 2) points are exact."""
        needed = np.maximum((distinct.astype(np.int64) + 1) // 2, 1)
        self.n_points = np.where(needed > 4 * POINTS, -(-needed // POINTS) * POINTS, needed)
        sizes, rule_of = np.unique(self.n_points, return_inverse=True)
        rules = [_gauss_legendre(int(size)) for size in sizes]
        self.rule_starts = starts_of([len(rule) for rule in rules])[rule_of]
        self.rules = np.concatenate([np.zeros((0, 2, POINTS)), *rules])


class Pairs:
    """The pairs of players that share a path. No others interact, and in a wide model they are few."""

    def __init__(self, plan: Plan) -> None:
        n_players = len(plan.players)
        # By a pair's place among all pairs: the number of its sum. The players' own sums come first.
        self.sums = np.zeros(n_players * (n_players - 1) // 2, np.int32)
        _plan.mark_pairs(plan.nodes, plan.n_slots, self.sums)
        places, starts = np.flatnonzero(self.sums), starts_of(np.arange(n_players))
        self.sums[places] = n_players + np.arange(len(places))
        higher = np.searchsorted(starts, places, side="right") - 1
        self.players = np.stack([higher, places - starts[higher]], axis=1)


def _linked(trees: Trees) -> tuple[Array, Array, Array | slice]:
    """Split offsets, children and the split of `trees` behind each, with oblivious trees written out.

    The root of an oblivious tree is its last split, as in CatBoost's own SHAP values.
    """
    if trees.children is not None:
        return trees.split_starts, trees.children, slice(None)
    sizes = np.diff(trees.leaf_starts) - 1
    starts = starts_of(sizes)
    tree = owners(starts)
    place = np.arange(starts[-1]) - starts[tree]
    children, size = 2 * place[:, None] + (1, 2), sizes[tree, None]
    children = np.where(children < size, children, ~(children - size))
    return starts, children.astype(np.int32), trees.split_starts[tree + 1] - np.frexp(place + 1)[1]


@cache
def _gauss_legendre(n_points: int) -> Array:
    """(passes, 2, POINTS): the points on (0, 1) and their weights, padded with points of no weight."""
    points, weights = leggauss(n_points)
    rule = np.pad([points + 1, weights], ((0, 0), (0, -n_points % POINTS))) / 2
    rule[0, n_points:] = 0.5
    return np.ascontiguousarray(rule.reshape(2, -1, POINTS).swapaxes(0, 1))
