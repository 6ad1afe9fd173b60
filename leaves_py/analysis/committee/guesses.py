"""Good committees without proof. They give the program a ceiling, since `milp` takes no starting point."""

from time import monotonic

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from leaves_py.analysis.committee.problem import Committee, Problem
from leaves_py.forest.arrays import Array

SAMPLE, SAMPLE_PER_COLUMN = 2000, 50  # rows that the smooth fit sees: whichever is more
PATIENCE = 10  # fruitless line searches per member and column before the descent stops


def guess(problem: Problem, rng: np.random.Generator, deadline: float) -> Committee:
    """Fit a smooth vote from a random start, then descend on the true cost."""
    total = int(problem.weights.sum())
    minority = int(rng.choice([0, total - 1]) if problem.unanimous else rng.integers(total))
    # Work on standardised features: a few far values must not squeeze the others together.
    sample = rng.permutation(len(problem.rows))[: max(SAMPLE, SAMPLE_PER_COLUMN * problem.rows.shape[1])]
    features = problem.rows[sample, :-1]
    low, centre, high = np.quantile(features, [0.16, 0.5, 0.84], axis=0)
    spread = np.where(high > low, (high - low) / 2, features.std(axis=0))
    spread[spread < 1e-100] = 1
    basis = np.diag(np.r_[1 / spread, 1])
    basis[:-1, -1] = -centre / spread
    planes = _smooth_fit(problem, sample, basis, minority, rng, deadline)
    return descend(problem, Committee(planes @ basis, minority), basis, rng, deadline)


def _smooth_fit(
    problem: Problem, sample: Array, basis: Array, minority: int, rng: np.random.Generator, deadline: float
) -> Array:
    rows, signs, weights = problem.rows[sample] @ basis.T, problem.signs[sample], problem.weights
    price = (problem.prices @ problem.class_counts)[sample]
    price = price / price.mean()
    decay = 10 ** rng.uniform(-4, -1) * (np.arange(rows.shape[1]) < rows.shape[1] - 1)

    def loss(flat: Array) -> tuple[float, Array]:
        planes = flat.reshape(len(weights), -1)
        against = expit(-rows @ planes.T)
        lead = 8 * signs * (minority + 0.5 - against @ weights)
        slope = (-8 * signs * price * expit(-lead))[:, None] * weights * against * (1 - against)
        value = (decay * planes**2).sum() - price @ log_expit(lead)
        return value, (slope.T @ rows + 2 * decay * planes).ravel()

    def heed_deadline(_: Array) -> None:
        if monotonic() >= deadline:
            raise StopIteration

    start = rng.normal(size=(len(weights), rows.shape[1])) / np.sqrt(rows.shape[1])
    planes: Array = minimize(
        loss, start.ravel(), jac=True, method="L-BFGS-B", callback=heed_deadline, options={"maxiter": 100}
    ).x
    return planes.reshape(start.shape)


def descend(
    problem: Problem, committee: Committee, basis: Array, rng: np.random.Generator, deadline: float
) -> Committee:
    """Move one member at a time along a random line, to the best point on it."""
    planes, cost, idle = committee.planes, problem.cost(committee), 0
    scores = problem.rows @ planes.T
    while cost > problem.floor and idle < PATIENCE * planes.size and monotonic() < deadline:
        member = int(rng.integers(len(planes)))
        decided = problem.decided_by(scores <= 0, committee.minority, member)
        direction = (rng.normal(size=len(basis)) * (rng.random(len(basis)) < 2 / len(basis))) @ basis
        slope = problem.rows @ direction
        moved = np.flatnonzero(decided & (slope != 0))
        idle += 1
        if not len(moved):
            continue
        crossings = -scores[moved, member] / slope[moved]
        order = np.argsort(crossings)
        moved, crossings = moved[order], crossings[order]
        # Far back along the line, these rows are wrong; each changes as its crossing is passed.
        wrong = ((scores <= 0) @ problem.weights <= committee.minority) != problem.positive
        wrong[moved] = slope[moved] * problem.signs[moved] > 0
        changes = (problem.class_counts[:, moved] * np.where(wrong[moved], -1, 1)).T
        costs = problem.cost_of(np.vstack([problem.class_counts @ wrong, changes]).cumsum(axis=0))
        beyond = 1 + 1e-6 * np.abs(crossings).max()
        ends = np.r_[crossings[0] - beyond, crossings, crossings[-1] + beyond]
        roomy = np.flatnonzero(np.diff(ends) > 1e-9)
        best = rng.choice(roomy[costs[roomy] == costs[roomy].min()])
        if costs[best] <= cost:
            idle *= int(costs[best] == cost)
            planes[member] += direction * (ends[best] + ends[best + 1]) / 2
            planes[member] /= max(np.abs(planes[member]).max() / 1e9, 1)  # or long steps would compound
            scores[:, member], cost = problem.rows @ planes[member], int(costs[best])
    return committee
