"""The `UpliftTree` estimator."""

from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from leaves_py.analysis.checks import Table, check_between, check_choice, check_count, read_table
from leaves_py.analysis.uplift import display, experiment, growth
from leaves_py.analysis.uplift.qini import qini_score
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Schema
from leaves_py.forest.trees import Trees, set_boundaries
from leaves_py.model import Model

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_DEPTH = 64


class Subpopulation(NamedTuple):
    rule: str
    share: float  # of all the rows given to `fit`
    uplift: float  # the treated rate less the control rate, on rows that neither grew nor pruned the tree
    low: float
    high: float
    n_treated: int  # the rows behind the estimate
    n_control: int


class Pairs(NamedTuple):
    """Row positions. ``y[treated] - y[control]`` is an unbiased target for the subpopulation's uplift."""

    treated: Array
    control: Array
    subpopulation: Array


class UpliftTree(BaseEstimator):  # type: ignore[misc]
    """Finds the subpopulations of a randomised test with a yes-or-no outcome that respond differently.

    Half of the rows grow the tree, a quarter prune it, and the last quarter estimate each leaf's uplift.

    Args:
        min_samples_leaf: the fewest growing rows in a leaf. Each group needs a tenth of this.
        divergence: "euclidean", "kl" or "chi2".
        control: the control group's label in `treatment`, unless it is 0, False or "control".
        random_state: decides which rows do which job.
    """

    def __init__(
        self,
        max_depth: int = 5,
        min_samples_leaf: int = 100,
        divergence: str = "euclidean",
        *,
        control: Any = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.divergence = divergence
        self.control = control
        self.random_state = random_state

    def fit(self, X: Any, treatment: Any, y: Any) -> Self:
        """X is an array or a frame; it may have missing values and, if a frame, columns of labels."""
        check_count("max_depth", self.max_depth, 0, MAX_DEPTH)
        check_count("min_samples_leaf", self.min_samples_leaf, 1)
        check_choice("divergence", self.divergence, growth.DIVERGENCES)
        table = read_table(X, allow_nan=True, allow_labels=True)
        cells = experiment.read_cells(treatment, y, len(table.values), self.control)
        growing, *held_out = _share_out(cells >= 2, check_random_state(self.random_state))

        grower = growth.Grower(table, cells, growing, self.divergence, self.min_samples_leaf)
        self.root_ = grower.grow(np.arange(len(growing)), self.max_depth)
        for part, rows in enumerate(held_out, 1):
            growth.send_down(self.root_, table.values, cells, rows, part)
        growth.prune(self.root_, sum(grower.sizes))

        named = all(isinstance(name, str) for name in table.names)
        names = tuple(str(name) if named else f"x{j}" for j, name in enumerate(table.names))
        self.n_features_in_ = len(names)
        if named:
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._columns = _whole_columns(table, names)
        schema = Schema(
            n_features=len(names), feature_names=names if named else None, categories=table.labels
        )
        self._model = Model(_ensemble(self.root_, schema))
        return self

    def to_model(self) -> Model:
        """The tree as a `Model` that predicts the uplift, to save, serve and explain."""
        check_is_fitted(self)
        return self._model

    def predict(self, X: Any) -> Any:
        """Each row's uplift, (n,): 0.02 means that the treatment adds two points to the rate."""
        return self.to_model().predict(X)

    def apply(self, X: Any) -> Array:
        """Each row's position in `subpopulations()`, (n,)."""
        leaves: Array = self.to_model().predict_leaf(X)[..., 0]
        return leaves

    def score(self, X: Any, treatment: Any, y: Any) -> float:
        """The Qini score. Give it rows that `fit` did not see."""
        return qini_score(self.predict(X), treatment, y, control=self.control)

    def subpopulations(self, confidence: float = 0.95) -> list[Subpopulation]:
        """The leaves, left to right. Each interval has this confidence on its own."""
        check_is_fitted(self)
        check_between("confidence", confidence, 0, 1)
        leaves = [node for node in self.root_.walk() if node.split is None]
        return [
            Subpopulation(
                rule,
                float(leaf.counts.sum() / self.root_.counts.sum()),
                float(experiment.uplift(leaf.counts[2])),
                *experiment.interval(leaf.counts[2], confidence),
                n_treated=int(leaf.counts[2, 1].sum()),
                n_control=int(leaf.counts[2, 0].sum()),
            )
            for rule, leaf in zip(display.rules(self.root_, self._columns), leaves, strict=True)
        ]

    def pairs(
        self,
        X: Any,
        treatment: Any,
        *,
        subpopulation: int | None = None,
        n_pairs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> Pairs:
        """Pair treated with control rows of the same subpopulation, at random and using no row twice.

        The default is as many pairs as there are, from every subpopulation.
        """
        leaf = np.atleast_1d(self.apply(X))
        treated = experiment.read_treatment(treatment, len(leaf), self.control)
        if subpopulation is not None:
            check_count("subpopulation", subpopulation, 0, sum(not n.children for n in self.root_.walk()) - 1)
        rng, found = check_random_state(random_state), []
        for number in np.unique(leaf) if subpopulation is None else [subpopulation]:
            groups = [
                rng.permutation(np.flatnonzero((leaf == number) & side)) for side in (treated, ~treated)
            ]
            found.append([rows[: min(map(len, groups))] for rows in groups])
        both = np.concatenate(found, axis=1)
        if not both.size:
            raise InputError("there are no pairs: the subpopulation's treated or control group is empty")
        if n_pairs is not None:
            check_count("n_pairs", n_pairs, 1, both.shape[1])
        first, second = both[:, rng.permutation(both.shape[1])[:n_pairs]]
        return Pairs(first, second, leaf[first])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the tree, with each leaf's uplift and 95% interval."""
        check_is_fitted(self)
        return display.draw(self.root_, self._columns, ax)


def _share_out(treated: Array, rng: np.random.RandomState) -> list[Array]:
    """The rows that grow, prune and estimate: each group is dealt out 2 : 1 : 1."""
    part = np.empty(len(treated), np.uint8)
    for name, group in (("treated", treated), ("control", ~treated)):
        size, least = np.count_nonzero(group), 4 * growth.MIN_HELD_OUT
        if size < least:
            raise InputError(f"the {name} group has {size} rows; it needs at least {least}")
        part[group] = np.array([0, 0, 1, 2], np.uint8)[rng.permutation(size) & 3]
    return [np.flatnonzero(part == number) for number in range(3)]


def _whole_columns(table: Table, names: tuple[str, ...]) -> list[display.Condition]:
    gaps = [bool(count) for count in np.isnan(table.values).sum(axis=0)]
    return [
        display.Condition(name, table.labels.get(j), gaps[j], frozenset(range(len(table.labels.get(j, ())))))
        for j, name in enumerate(names)
    ]


def _ensemble(root: growth.Node, schema: Schema) -> Ensemble:
    forks = [node for node in root.walk() if node.split]
    leaves = [node for node in root.walk() if not node.split]
    splits = [node.split for node in forks if node.split]
    number = {node: i for i, node in enumerate(forks)} | {node: ~i for i, node in enumerate(leaves)}
    sets = {i: split.members for i, split in enumerate(splits) if split.members is not None}
    set_starts, set_bounds = set_boundaries(
        starts_of([len(members) for members in sets.values()]),
        np.concatenate([np.zeros(0, np.int64), *sets.values()]),
    )
    trees = Trees(
        split_starts=starts_of([len(forks)]),
        leaf_starts=starts_of([len(leaves)]),
        output=np.zeros(1, np.int32),
        feature=np.array([split.feature for split in splits], np.int32),
        # An infinite threshold parts the missing from the rest, and an infinite value is not missing.
        threshold=np.array([np.nan if split.threshold == np.inf else split.threshold for split in splits]),
        default_left=np.array([not split.missing_right for split in splits], np.bool_),
        children=np.array([number[child] for node in forks for child in node.children], np.int32).reshape(
            -1, 2
        ),
        set_split=np.array(list(sets), np.int64),
        set_starts=set_starts,
        set_bounds=set_bounds,
        value=np.array([[experiment.uplift(leaf.counts[2])] for leaf in leaves]),
        split_cover=np.array([node.counts.sum() for node in forks], np.float64),
        leaf_cover=np.array([node.counts.sum() for node in leaves], np.float64),
        gain=np.array([split.gain * node.counts[0].sum() for split, node in zip(splits, forks, strict=True)]),
    )
    reading = Reading(n_features=schema.n_features)
    forest = Forest(reading=reading, trees=trees, base=np.zeros(1), iteration_starts=starts_of([1]))
    return Ensemble(schema, Link(forest=forest, trainer="leaves_py", objective="uplift"))
