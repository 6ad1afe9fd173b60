"""The two stages of a fit: the least cost, then the fewest features at that cost."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from time import monotonic

import numpy as np

from leaves_py.analysis.committee.guesses import guess
from leaves_py.analysis.committee.problem import Committee, Problem
from leaves_py.analysis.committee.programs import solve, widen

GUESSES = 24  # before the program is run on all features
GUESSES_PER_DROP = 8


def _constant(problem: Problem) -> Committee:
    """The better of the two committees that use no feature."""
    planes = np.zeros((len(problem.weights), problem.rows.shape[1]))
    planes[:, -1] = 1
    return min(Committee(planes, 0), Committee(-planes, 0), key=problem.cost)


def _best_guess(
    problem: Problem, target: float, tries: float, rng: np.random.Generator, deadline: float
) -> Committee:
    best, target = _constant(problem), max(target, problem.floor)
    while tries > 0 and problem.rows.shape[1] > 1 and problem.cost(best) > target and monotonic() < deadline:
        best = min(best, guess(problem, rng, deadline), key=problem.cost)
        tries -= 1
    return best


def least_cost(problem: Problem, rng: np.random.Generator, deadline: float) -> tuple[Committee, float]:
    """The best committee found, and a lower bound on the cost."""
    # A large table leaves time for few guesses. One hyperplane is quick, and needs no lucky start.
    alone = replace(problem, weights=problem.weights[:1])
    plane = _best_guess(alone, 0, 1, rng, (monotonic() + deadline) / 2).planes
    best = Committee(plane.repeat(len(problem.weights), axis=0), 0)
    if problem.cost(best) > problem.floor:
        best = min(best, _best_guess(problem, 0, GUESSES, rng, deadline), key=problem.cost)
    found, bound = solve(problem, best, problem.cost(best) - 1, 0, (monotonic() + 2 * deadline) / 3)
    best = found or best
    if problem.cost(best) > bound:  # no proof is in reach, so further guesses make better use of the time
        best = min(best, _best_guess(problem, bound, np.inf, rng, deadline), key=problem.cost)
    return best, bound


class FeatureSearch:
    """Looks for sets of features on which a committee costs no more than `best`."""

    def __init__(self, problem: Problem, best: Committee, rng: np.random.Generator, deadline: float) -> None:
        self.problem, self.rng, self.deadline = problem, rng, deadline
        self.best = self._widened(best)
        self.decided = True  # whether each set that was given up is proved to cost more

    def minimise(self) -> None:
        """Shrink `best` until no smaller set will do, or time is up."""
        while self.best.features:
            sets = self._search(len(self.best.features) - 1, self.problem.cost(self.best))
            smaller = self._drop_one() or next((found for _, found in sets), None)
            if smaller is None:
                return
            self.best, self.decided = self._widened(smaller), True

    def _widened(self, committee: Committee) -> Committee:
        """Within its own features, so that no other comes back."""
        if monotonic() >= self.deadline:
            return committee
        columns = [*committee.features, -1]
        part, planes = self.problem.using(committee.features), np.zeros_like(committee.planes)
        compact = Committee(committee.planes[:, columns], committee.minority)
        planes[:, columns] = widen(part, compact, np.ones(len(part.rows), np.bool_), self.deadline).planes
        return Committee(planes, committee.minority)

    def alternatives(self, ceiling: int) -> dict[tuple[int, ...], Committee]:
        """The other sets, no larger than the best, that cost at most `ceiling`: the cheapest first."""
        size = len(self.best.features)
        sizes = range(size, 0, -1) if ceiling > self.problem.cost(self.best) else [size]
        found = [each for size in sizes for each in self._search(size, ceiling)]
        return dict(sorted(found, key=lambda each: (self.problem.cost(each[1]), len(each[0]), each[0])))

    def _drop_one(self) -> Committee | None:
        """By guesses alone, starting with the feature that moves the scores least."""
        pull = np.abs(self.best.planes[:, :-1]) * self.problem.rows[:, :-1].std(axis=0)
        pull = (pull / np.maximum(pull.max(axis=1, keepdims=True), 1e-300)).sum(axis=0)
        for weakest in sorted(self.best.features, key=lambda j: pull[j]):
            if monotonic() >= self.deadline:
                break
            features = tuple(j for j in self.best.features if j != weakest)
            if found := self._fit(features, self.problem.cost(self.best), GUESSES_PER_DROP):
                return found
        return None

    def _search(self, size: int, ceiling: int) -> Iterator[tuple[tuple[int, ...], Committee]]:
        """Two guesses on every set of this size, and then the program on those that remain."""
        done = {self.best.features}
        for guesses in (2, 0):
            for features in combinations(range(self.problem.rows.shape[1] - 1), size):
                if monotonic() >= self.deadline:
                    self.decided = False
                    return
                if features not in done and (found := self._fit(features, ceiling, guesses)):
                    done.add(features)
                    yield features, found

    def _fit(self, features: tuple[int, ...], ceiling: int, guesses: int) -> Committee | None:
        """A committee on these features that costs at most `ceiling`. Without guesses, by the program."""
        part = self.problem.using(features)
        if part.floor > ceiling:
            return None
        found = _best_guess(part, self.problem.cost(self.best), guesses, self.rng, self.deadline)
        if not guesses and features and part.cost(found) > ceiling:
            solved, bound = solve(part, found, ceiling, ceiling, self.deadline)
            self.decided &= solved is not None or bound > ceiling
            found = solved or found
        planes = np.zeros_like(self.best.planes)
        planes[:, [*features, -1]] = found.planes
        found = Committee(planes, found.minority)
        return found if self.problem.cost(found) <= ceiling else None
