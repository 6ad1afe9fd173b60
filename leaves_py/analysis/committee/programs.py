"""The mixed-integer program, and the linear one that widens a solution's margins."""

from time import monotonic
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, milp

from leaves_py.analysis.committee.problem import Committee, Problem
from leaves_py.forest.arrays import Array

MARGIN = 1e-4  # a right vote scores at least this much, with features and coefficients within [-1, 1]
ROWS_PER_ROUND = 8  # from each class
ROWS_PER_BATCH = 200  # of the linear program
INFEASIBLE = 2  # a status of `milp`


def solve(
    problem: Problem, hint: Committee, ceiling: int, enough: int, deadline: float
) -> tuple[Committee | None, float]:
    """The best committee found that costs at most `ceiling`, and a lower bound on the cost of any committee.

    Few rows shape a solution. So the program starts with a few of those that `hint` gets wrong, and takes
    in more that its own solutions get wrong. A bound for some of the rows holds for them all.
    The search ends early at a cost of `enough`.
    """
    rng = np.random.default_rng(0)
    best, bound = None, float(problem.floor)
    chosen = np.zeros(len(problem.rows), np.bool_)
    while max(bound, enough) <= ceiling and monotonic() < deadline:
        fresh = problem.wrong(hint) & ~chosen
        if not fresh.any():  # the solver's tolerance let a wrong vote pass as right
            break
        for side in (problem.positive, ~problem.positive):
            taken = rng.permutation(np.flatnonzero(fresh & side))[: ROWS_PER_ROUND + chosen.sum() // 20]
            chosen[taken] = True
        found, least = _program(problem, np.flatnonzero(chosen), ceiling, deadline)
        bound = max(bound, least)
        if found is None:
            break
        hint = widen(problem, found, chosen, deadline)
        if (cost := problem.cost(hint)) <= ceiling:
            best, ceiling = hint, cost - 1
    return best, bound


def _program(
    problem: Problem, chosen: Array, ceiling: int, deadline: float
) -> tuple[Committee | None, float]:
    signed, signs = (problem.rows * problem.signs[:, None])[chosen], problem.signs[chosen]
    (n, width), m, total = signed.shape, len(problem.weights), int(problem.weights.sum())
    reach = np.r_[np.ones(width - 1), width]  # no larger intercept could change a vote
    big_m = np.repeat(np.abs(signed) @ reach + MARGIN, m)
    step = total - 1 if problem.unanimous and total > 1 else 1  # the minority is a multiple of this
    by_class = problem.class_counts[:, chosen]
    surcharge = problem.fine - problem.prices

    # Variables: the planes, each wrong vote, each wrong row, the minority in steps, each class's excess.
    sizes = [m * width, n * m, n, 1, 2]
    upper = np.r_[np.tile(reach, m), np.ones(n * m + n), (total - 1) // step, by_class.sum(axis=1)]
    lower = np.r_[-upper[: sizes[0]], np.zeros(sum(sizes[1:]))]
    cost = np.r_[np.zeros(sum(sizes[:2])), problem.prices @ by_class, 0, surcharge]
    scores = sparse.kron(sparse.eye(m), signed, "csr")[np.arange(n * m).reshape(m, n).T.ravel()]
    wrong_weight = sparse.kron(sparse.eye(n), problem.weights[None])
    blocks: list[list[Any]] = [
        # A vote is right by the margin, or marked wrong.
        [-scores, -sparse.diags(big_m), None, None, None],
        # Unless a row is marked wrong, its wrong votes are too light to turn the decision.
        [None, wrong_weight, -total * sparse.eye(n), -step * signs[:, None], None],
        # A class's errors are within its cap and its excess.
        [None, None, by_class, None, -sparse.eye(2)],
    ]
    limits = np.r_[np.full(n * m, -MARGIN), np.where(signs > 0, 0, total - 1), problem.caps]
    result = milp(
        cost,
        constraints=[
            LinearConstraint(sparse.bmat(blocks), ub=limits),
            LinearConstraint(cost, ub=ceiling + 0.5),
        ],
        integrality=np.arange(len(cost)) >= sizes[0],
        bounds=Bounds(lower, upper),
        options={"time_limit": max(deadline - monotonic(), 1e-3), "mip_rel_gap": 0},
    )
    if result.status == INFEASIBLE:
        return None, ceiling + 1
    bound = float(np.ceil((result.mip_dual_bound or 0) - 1e-3))
    if result.x is None:
        return None, bound
    return Committee(result.x[: sizes[0]].reshape(m, width), step * round(result.x[-3])), bound


def widen(problem: Problem, committee: Committee, among: Array, deadline: float) -> Committee:
    """Move each member in turn as far as it can get from the rows that it decides rightly.

    This also sheds features. A member that only one class needs always votes for that class.
    """
    committee = Committee(committee.planes.copy(), committee.minority)
    width = problem.rows.shape[1]
    for member, old in enumerate(committee.planes):
        if monotonic() >= deadline:
            break
        decided = problem.decided_by(problem.against(committee), committee.minority, member)
        held = among & decided & ~problem.wrong(committee)
        if problem.positive[held].all() or not problem.positive[held].any():
            committee.planes[member] = np.r_[np.zeros(width - 1), 1 if problem.positive[held].all() else -1]
        elif (plane := _widest(problem.rows[held] * problem.signs[held, None], old, deadline)) is not None:
            committee.planes[member] = plane / np.abs(plane).max()
    return committee


def _widest(signed: Array, plane: Array, deadline: float) -> Array | None:
    """The plane with the least sum of absolute coefficients that scores 1 on each row.

    The solver cannot be stopped while it takes in a large program, so the rows come in batches, those
    nearest to the last plane first.
    """
    width, chosen = len(plane), np.zeros(len(signed), np.bool_)
    while (left := deadline - monotonic()) > 0:
        chosen[np.argsort(np.where(chosen, np.inf, signed @ plane))[:ROWS_PER_BATCH]] = True
        result = milp(  # the plane is the first half of the variables less the second
            np.tile(np.arange(width) < width - 1, 2),
            constraints=LinearConstraint(np.hstack([signed[chosen], -signed[chosen]]), lb=1),
            options={"time_limit": left, "presolve": False},
        )
        if not result.success:
            break
        scores = signed @ (plane := result.x[:width] - result.x[width:])
        if (scores[~chosen] > 0.999).all():
            return plane if (scores > 0.5).all() else None
    return None
