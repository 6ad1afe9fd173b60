"""The `UpliftTree` estimator."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Never, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from leaves_py.analysis.checks import Dataset, check_between, check_choice, check_count, read_dataset
from leaves_py.analysis.uplift import criteria, display, experiment, growth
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
    """With several treatments, `uplift`, `low`, `high` and `n_treated` are dicts by treatment."""

    rule: str
    share: float  # of all the rows given to `fit`
    uplift: Any  # the treated mean less the control mean, on rows that chose no split
    low: Any
    high: Any
    n_treated: Any  # the rows behind the estimate
    n_control: int


class Pairs(NamedTuple):
    """Row positions. ``y[treated] - y[control]`` is an unbiased target for the subpopulation's uplift."""

    treated: Array
    control: Array
    subpopulation: Array


class UpliftTree(BaseEstimator):  # type: ignore[misc]
    """Finds the subpopulations of a randomised test that respond differently.

    Three quarters of the rows grow the tree, and the rest estimate each leaf's uplift.

    Args:
        min_samples_leaf: the fewest growing rows in a leaf. Each group needs a tenth of this.
        divergence: "euclidean", or for a yes-or-no outcome "kl" or "chi2".
        control: the control group's label in `treatment`, unless it is 0, False or "control".
        random_state: decides which rows do which job.

    Attributes:
        treatments_: the labels of the groups other than the control, sorted.
    """

    # With scikit-learn's metadata routing, pipelines and searches pass it on unasked.
    # `Pipeline.score` fails unless its last step has heard of `sample_weight`.
    __metadata_request__fit: ClassVar = {"treatment": True}
    __metadata_request__score: ClassVar = {"treatment": True, "sample_weight": None}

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

    def fit(self, X: Any, y: Any, *misplaced: Never, treatment: Any = None) -> Self:
        """X is an array or a frame; it may have missing values and, if a frame, columns of labels.

        y is 0 or 1, or an amount. `treatment` holds each row's group, and must be given by name.
        """
        _check_call("fit", misplaced, treatment)
        check_count("max_depth", self.max_depth, 0, MAX_DEPTH)
        check_count("min_samples_leaf", self.min_samples_leaf, 1)
        check_choice("divergence", self.divergence, criteria.DIVERGENCES)
        dataset = read_dataset(X, allow_nan=True, allow_labels=True)
        trial = experiment.read_experiment(treatment, y, len(dataset.values), self.control)
        if not np.ptp(trial.outcome):
            raise InputError("y has only one class or amount, so there is no effect to find")
        if not trial.binary and self.divergence != "euclidean":
            raise InputError(f"divergence={self.divergence!r} needs y of 0 or 1; for amounts use 'euclidean'")
        growing, rows = _growing(trial, check_random_state(self.random_state)), np.arange(len(trial.group))
        grower = growth.Grower(dataset, trial, growing, self.divergence, self.min_samples_leaf)
        self.root_ = grower.grow(rows, self.max_depth)[0]
        if not self.root_.split:  # no row has chosen anything, so all may estimate
            self.root_.sums = trial.counter(rows)(trial.group, 1)[0]
        self.treatments_, self._binary = trial.names[1:], trial.binary

        named = all(isinstance(name, str) for name in dataset.names)
        names = tuple(str(name) if named else f"x{j}" for j, name in enumerate(dataset.names))
        self.n_features_in_ = len(names)
        if named:
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._columns = _whole_columns(dataset, names)
        schema = Schema(
            n_features=len(names),
            feature_names=names if named else None,
            categories=dataset.labels,
            dropped=dataset.ignored,
        )
        self._model = Model(_ensemble(self.root_, schema))
        return self

    def to_model(self) -> Model:
        """The tree as a `Model` that predicts the uplift, to save, serve and explain."""
        check_is_fitted(self)
        return self._model

    def predict(self, X: Any) -> Any:
        """Each row's uplift: (n,), or (n, treatments) for several. For a rate, 0.02 means two points more."""
        return self.to_model().predict(X)

    def apply(self, X: Any) -> Array:
        """Each row's position in `subpopulations()`, (n,)."""
        leaves: Array = self.to_model().predict_leaf(X)[..., 0]
        return leaves

    def score(self, X: Any, y: Any, *misplaced: Never, treatment: Any = None) -> float:
        """The Qini score. Give it rows that `fit` did not see."""
        _check_call("score", misplaced, treatment)
        return qini_score(self.predict(X), treatment, y, control=self.control)

    def subpopulations(self, confidence: float = 0.95) -> list[Subpopulation]:
        """The leaves, left to right. Each interval has this confidence on its own."""
        check_is_fitted(self)
        check_between("confidence", confidence, 0, 1)
        found = []
        for rule, leaf in zip(display.rules(self.root_, self._columns), self.root_.leaves(), strict=True):
            ends = experiment.intervals(leaf.sums, confidence, self._binary)
            sizes = leaf.sums[:, 0].astype(int)
            uplift, low, high, n_treated = (
                dict(zip(self.treatments_, each.tolist(), strict=True)) if len(each) > 1 else each.item()
                for each in (experiment.uplifts(leaf.sums), *ends, sizes[1:])
            )
            share = leaf.size / self.root_.size
            found.append(Subpopulation(rule, share, uplift, low, high, n_treated, int(sizes[0])))
        return found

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
        treated = experiment.read_groups(treatment, len(leaf), self.control)[1] > 0
        if subpopulation is not None:
            check_count("subpopulation", subpopulation, 0, len(self.root_.leaves()) - 1)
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
        return display.draw(self.root_, self._columns, self.treatments_, self._binary, ax)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # 0.1.0 knew one treatment and a yes-or-no outcome, and kept neither.
        super().__setstate__(({"treatments_": [1], "_binary": True} if "root_" in state else {}) | state)


def _check_call(method: str, misplaced: tuple[Any, ...], treatment: Any) -> None:
    # y and treatment can both be 0 or 1, so that nothing would show if they were swapped.
    if misplaced or treatment is None:
        raise TypeError(
            f"the outcome comes second and treatment is a keyword: {method}(X, y, treatment=treatment). In a "
            "pipeline or a search, first call sklearn.set_config(enable_metadata_routing=True)"
        )


def _growing(trial: experiment.Experiment, rng: np.random.RandomState) -> Array:
    """True for a random three quarters of each group."""
    growing = np.empty(len(trial.group), np.bool_)
    for number, name in enumerate(trial.names):
        rows, least = np.flatnonzero(trial.group == number), 4 * growth.MIN_GROUP
        if len(rows) < least:
            raise InputError(f"the group {name!r} of treatment has {len(rows)} rows; it needs {least}")
        growing[rows] = rng.permutation(len(rows)) % 4 < 3
    return growing


def _whole_columns(dataset: Dataset, names: tuple[str, ...]) -> list[display.Condition]:
    gaps, labels = np.isnan(dataset.values).sum(axis=0), dataset.labels
    return [
        display.Condition(name, labels.get(j), bool(gaps[j]), frozenset(range(len(labels.get(j, ())))))
        for j, name in enumerate(names)
    ]


def _ensemble(root: growth.Node, schema: Schema) -> Ensemble:
    forks = [node for node in root.walk() if node.split]
    leaves = root.leaves()
    splits = [node.split for node in forks if node.split]
    number = {node: i for i, node in enumerate(forks)} | {node: ~i for i, node in enumerate(leaves)}
    children = [number[child] for node in forks for child in node.children]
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
        children=np.array(children, np.int32).reshape(-1, 2),
        set_split=np.array(list(sets), np.int64),
        set_starts=set_starts,
        set_bounds=set_bounds,
        value=np.array([experiment.uplifts(leaf.sums) for leaf in leaves]),
        split_cover=np.array([node.size for node in forks], np.float64),
        leaf_cover=np.array([node.size for node in leaves], np.float64),
        gain=np.array([split.gain for split in splits]),
    )
    reading = Reading(n_features=schema.n_features)
    base = np.zeros(trees.value.shape[1])
    forest = Forest(reading=reading, trees=trees, base=base, iteration_starts=starts_of([1]))
    return Ensemble(schema, Link(forest=forest, trainer="leaves_py", objective="uplift"))
