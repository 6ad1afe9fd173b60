"""The `CommitteeClassifier` estimator."""

import warnings
from collections.abc import Mapping
from math import floor
from time import monotonic
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state, check_X_y
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from leaves_py.analysis.checks import check_between, check_choice, check_count, read_dataset, varies
from leaves_py.analysis.committee import display
from leaves_py.analysis.committee.problem import Problem, distinct
from leaves_py.analysis.committee.programs import MARGIN
from leaves_py.analysis.committee.stages import FeatureSearch, least_cost
from leaves_py.errors import InputError
from leaves_py.forest.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Under seniority, 2^t must stay within the solver's precision.
MAX_MEMBERS = {"majority": 100, "seniority": 12, "unanimity": 100}


class Region(NamedTuple):
    """Where the members vote in one way."""

    votes: tuple[bool, ...]
    label: Any  # what the committee predicts there
    n_rows: int
    centre: dict[Any, float]  # the rows' mean, by feature


class CommitteeClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A vote of hyperplanes for two classes.

    Member t votes for ``classes_[1]`` where ``X @ coef_[t] + intercept_[t] > 0``. That class wins unless
    the `weights_` of the members against it add up to more than `minority_`.

    Args:
        logic: members weigh 1 ("majority") or 2^t ("seniority") and the minority is fitted; or one class,
            whichever is better, needs every vote ("unanimity").
        objective: "accuracy" or "balanced" (mean recall).
        max_errors: class label -> the most training errors allowed in it; a number caps ``classes_[0]``.
            With one cap, the fit minimises the other class's errors. With two, it follows `objective`.
        time_limit: seconds for the whole fit.
        min_recall: class label -> the least share of it to get right; a number holds for each class.
            It is another way to write `max_errors`.
        minimize_features: whether to run the second stage.
        alternatives: whether to list in `feature_sets_` the other smallest sets that do as well.
        tolerance: above 0, also list the sets, no larger, whose objective is lower by at most this.

    Attributes:
        status_: "optimal", "time_limit" (see `gap_`) or "infeasible" (the caps cannot be met).
        gap_: the share of the cost that a better committee might still save; 0 if optimal.
        errors_: class label -> training errors.
        nearest_caps_: None if `max_errors` is met, else the nearest caps found that can be.
        feature_sets_: tuples of names, or of positions for an array. The first is in use.
        feature_set_errors_: for each of those sets, the `errors_` of the committee found on it.
        rule_: the committee in words.
        features_proved_: whether no smaller set can do as well, and any list of alternatives is complete.
    """

    def __init__(
        self,
        n_members: int = 3,
        logic: str = "majority",
        objective: str = "accuracy",
        max_errors: Mapping[Any, int] | int | None = None,
        time_limit: float = 60,
        *,
        min_recall: Mapping[Any, float] | float | None = None,
        minimize_features: bool = True,
        alternatives: bool = False,
        tolerance: float = 0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_members = n_members
        self.logic = logic
        self.objective = objective
        self.max_errors = max_errors
        self.time_limit = time_limit
        self.min_recall = min_recall
        self.minimize_features = minimize_features
        self.alternatives = alternatives
        self.tolerance = tolerance
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        start = monotonic()
        X, positive = self._read(X, y)
        names = list(getattr(self, "feature_names_in_", range(X.shape[1])))
        kept, labels = np.flatnonzero(varies(X)), self.classes_.tolist()
        low, high = X.min(axis=0)[kept] / 2, X.max(axis=0)[kept] / 2
        centre, radius = low + high, high - low
        caps = self._caps(dict(zip(labels, np.bincount(positive).tolist(), strict=True)))
        problem = self._problem((X[:, kept] - centre) / radius, positive, caps)
        # The program cannot part values closer than its margin, so it proves nothing about a squeezed column.
        quartiles = (np.quantile(np.unique(column), [0.25, 0.75]) for column in problem.rows.T[:-1])
        resolved = all(high - low > 100 * MARGIN for low, high in quartiles)

        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        listing = self.alternatives or self.tolerance > 0
        second_stage = self.minimize_features or listing
        deadline, share = start + 0.97 * self.time_limit, 0.7 if second_stage else 0.95
        best, bound = least_cost(problem, rng, share * deadline + (1 - share) * monotonic())
        search = FeatureSearch(problem, best, rng, deadline)
        if second_stage:
            search.minimise()
        sets = {search.best.features: search.best}
        if listing:
            cost, sizes = problem.cost(search.best), problem.caps if len(caps) == 1 else np.bincount(positive)
            near = cost + floor(self.tolerance * (problem.prices @ sizes) + 1e-9)
            sets |= search.alternatives(max(cost, min(near, problem.fine - 1)))  # never beyond the caps

        planes, self.minority_ = search.best
        self.weights_, self.coef_ = problem.weights, np.zeros((len(planes), len(names)))
        self.coef_[:, kept] = planes[:, :-1] / radius
        self.intercept_ = planes[:, -1] - self.coef_[:, kept] @ centre
        self.rule_ = display.rule(self, X)
        self.feature_sets_ = [tuple(names[kept[j]] for j in features) for features in sets]
        self.feature_set_errors_ = [self._by_class(problem.errors(each)) for each in sets.values()]
        self.features_proved_ = bool(second_stage and search.decided and resolved)
        errors = np.bincount(positive[(self._lead(X) > 0) != positive], minlength=2)
        self._report(problem, errors, bound if resolved else problem.floor, caps)
        return self

    def _by_class(self, errors: Array) -> dict[Any, int]:
        return dict(zip(self.classes_.tolist(), errors.tolist(), strict=True))

    def _read(self, X: Any, y: Any) -> tuple[Array, Array]:
        check_choice("logic", self.logic, MAX_MEMBERS)
        check_choice("objective", self.objective, ("accuracy", "balanced"))
        check_count("n_members", self.n_members, 1, MAX_MEMBERS[self.logic])
        check_between("time_limit", self.time_limit, 0, np.inf)
        check_between("tolerance", self.tolerance, 0, 1, closed=True)
        validate_data(self, X, y, skip_check_array=True)
        X, _, _, self._ignored = read_dataset(X)
        X, y = check_X_y(X, y, dtype=np.float64, estimator=self)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError(f"y has only one class, {self.classes_.tolist()[0]!r}; a committee needs two")
        if len(self.classes_) > 2:
            raise InputError(f"Only binary classification is supported. y has {len(self.classes_)} classes")
        return X, codes == 1

    def _caps(self, sizes: dict[Any, int]) -> dict[Any, int]:
        """The most errors allowed, for each class that `max_errors` or `min_recall` bounds."""
        caps: dict[Any, int] = {}
        for name, default in (("max_errors", list(sizes)[:1]), ("min_recall", sizes)):
            given = getattr(self, name)
            if not isinstance(given, Mapping):
                given = {} if given is None else dict.fromkeys(default, given)
            for label, bound in given.items():
                if label not in sizes:
                    raise InputError(f"{name} names the class {label!r}, but the classes are {list(sizes)}")
                if name == "max_errors":
                    check_count(f"{name} for the class {label!r}", bound, 0)
                    caps[label] = bound
                else:
                    check_between(f"{name} for the class {label!r}", bound, 0, 1, closed=True)
                    caps[label] = min(floor((1 - bound) * sizes[label] + 1e-9), caps.get(label, sizes[label]))
        return caps

    def _problem(self, scaled: Array, positive: Array, caps: dict[Any, int]) -> Problem:
        sizes, labels = np.bincount(positive), self.classes_.tolist()
        limits = np.minimum(sizes, [min(caps.get(label, len(scaled)), len(scaled)) for label in labels])
        prices = sizes[::-1] // np.gcd(*sizes) if self.objective == "balanced" else np.ones(2, np.int64)
        if len(caps) == 1:  # errors within the cap only break ties
            capped = np.array([label in caps for label in labels])
            prices = np.where(capped, 1, limits[capped] + 1)
        first, _, counts = distinct(np.column_stack([scaled, positive]))
        rows = np.column_stack([scaled[first], np.ones(len(first))])
        weights = (2 if self.logic == "seniority" else 1) ** np.arange(self.n_members)
        return Problem(rows, positive[first], counts, weights, self.logic == "unanimity", prices, limits)

    def _report(self, problem: Problem, errors: Array, bound: float, caps: dict[Any, int]) -> None:
        cost = int(problem.cost_of(errors))
        self.errors_ = self._by_class(errors)
        self.gap_ = 1 - bound / cost if cost > bound else 0.0
        self.status_ = "time_limit" if self.gap_ else "optimal"
        self.nearest_caps_ = None
        if (errors > problem.caps).any():
            self.nearest_caps_ = {label: max(cap, self.errors_[label]) for label, cap in caps.items()}
            self.status_ = "infeasible" if bound >= problem.fine else "time_limit"
            verdict = "cannot be met" if self.status_ == "infeasible" else "was not met within the time limit"
            warnings.warn(
                f"the cap on errors, {caps}, {verdict}; the fit meets {self.nearest_caps_}", stacklevel=3
            )

    def _lead(self, X: Array) -> Array:
        lead: Array = self.minority_ + 0.5 - (X @ self.coef_.T + self.intercept_ <= 0) @ self.weights_
        return lead

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self, "coef_")
        rows = read_dataset(X, ignored=self._ignored).values
        validate_data(self, X, reset=False, skip_check_array=True)
        return rows

    def votes(self, X: Any) -> Array:
        """bool (n, n_members): True where the member votes for ``classes_[1]``."""
        votes: Array = self._rows(X) @ self.coef_.T + self.intercept_ > 0
        return votes

    def decision_function(self, X: Any) -> Array:
        """(n,): the weight of votes by which ``classes_[1]`` wins or, if negative, loses."""
        return self._lead(self._rows(X))

    def predict(self, X: Any) -> Array:
        wins = self.decision_function(X) > 0
        labels: Array = self.classes_[wins.astype(np.intp)]
        return labels

    def regions(self, X: Any) -> list[Region]:
        """The regions of the vote that hold any of these rows, the fullest first."""
        rows, votes, labels = self._rows(X), self.votes(X), self.predict(X).tolist()
        names = list(getattr(self, "feature_names_in_", range(rows.shape[1])))
        first, kind, counts = distinct(votes.astype(np.float64))
        centres = np.array([np.bincount(kind, column) for column in rows.T]).T / counts[:, None]
        found = [
            Region(tuple(votes[row].tolist()), labels[row], count, dict(zip(names, centre, strict=True)))
            for row, count, centre in zip(first, counts.tolist(), centres.tolist(), strict=True)
        ]
        return sorted(found, key=lambda region: -region.n_rows)

    def plot(self, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
        """Draw the rows, the members and the side on which each votes for ``classes_[1]``.

        The committee must use at most two features.
        """
        return display.draw(self, self._rows(X), np.asarray(y), ax)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"min_recall": None, "tolerance": 0, "_ignored": ()} | state)  # not in 0.1.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
