"""Seeded data with a known answer, for the tests and the benchmarks."""

import networkx as nx
import numpy as np
import pandas as pd

from leaves_py.analysis.causal import Simulation, simulate

SHARES, UPLIFTS = (0.55, 0.35, 0.10), (-0.023, 0.005, 0.025)
CONSTANTS = (3, "text", None, np.nan, pd.Timestamp("2020-01-01"))


def three_groups(n_rows, seed=0, n_features=10):
    """X, treatment, y and each row's group. Columns 0 and 1 make the groups; column 2 moves the base rate."""
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, n_features))
    group = np.where(X[:, 0] < SHARES[0], 0, np.where(X[:, 1] < SHARES[1] / (1 - SHARES[0]), 1, 2))
    treatment = rng.integers(2, size=n_rows)
    y = rng.random(n_rows) < 0.08 + 0.04 * X[:, 2] + treatment * np.take(UPLIFTS, group)
    return X, treatment, y.astype(int), group


def noise(rng, n_rows, n_numbers, n_labels):
    """Columns of numbers, and one of labels for each count in `n_labels`."""
    labels = {f"of {count}": pd.Categorical(rng.integers(count, size=n_rows)) for count in n_labels}
    return pd.DataFrame({f"n{j}": rng.random(n_rows) for j in range(n_numbers)} | labels)


# Rows, columns of numbers, counts of labels, the groups' shares, and the outcome from X[:, 0] and the group.
NO_DIFFERENCE = {
    "many labels": (6000, 1, (5, 50, 500), (0.5, 0.5), lambda rng, x, _: rng.random(len(x)) < 0.3),
    "an id": (3000, 1, (3000,), (0.5, 0.5), lambda rng, x, _: rng.random(len(x)) < 0.1),
    "many columns": (1000, 20, (), (0.5, 0.5), lambda rng, x, _: rng.normal(10 * x)),
    "rare outcome": (10_000, 2, (30,), (0.5, 0.5), lambda rng, x, t: rng.random(len(x)) < 0.003 + 0.01 * t),
    "unequal groups": (6000, 2, (30,), (0.05, 0.95), lambda rng, x, _: rng.random(len(x)) < 0.4 * x**4),
    "revenue": (
        6000,
        2,
        (30,),
        (0.8, 0.2),
        lambda rng, x, _: rng.poisson(0.1, len(x)) * rng.lognormal(3 * x, 2),
    ),
    "four treatments": (5000, 2, (8,), (0.2,) * 5, lambda rng, x, t: rng.normal(x + t)),
}


def no_difference(design, seed):
    """X, y and treatment, where every row has the same uplift."""
    n_rows, n_numbers, n_labels, shares, outcome = NO_DIFFERENCE[design]
    rng = np.random.default_rng(seed)
    X, treatment = noise(rng, n_rows, n_numbers, n_labels), rng.choice(len(shares), n_rows, p=shares)
    return X, outcome(rng, X.n0.to_numpy(), treatment), treatment


def xor(n_rows=200, seed=0):
    """Four clusters. (Four whole quadrants are beyond three lines.)"""
    rng = np.random.default_rng(seed)
    corners = rng.choice([-1, 1], (n_rows, 2))
    return corners + rng.uniform(-0.4, 0.4, (n_rows, 2)), (corners[:, 0] != corners[:, 1]).astype(int)


def triangle_in_ring(n_rows=200, seed=0):
    """The ring passes through the triangle's corners."""
    rng = np.random.default_rng(seed)
    corners = np.exp(2j * np.pi * np.arange(3) / 3)
    inside = rng.dirichlet(np.ones(3), n_rows // 2) @ corners * 0.9
    ring = rng.uniform(1, 1.3, n_rows // 2) * np.exp(2j * np.pi * rng.random(n_rows // 2))
    points = np.r_[inside, ring]
    return np.column_stack([points.real, points.imag]), np.repeat([1, 0], n_rows // 2)


def two_of_eight(n_rows=100, seed=0, shape=xor):
    """Only columns 2 and 5 matter."""
    planted, y = shape(n_rows, seed)
    X = np.random.default_rng([seed, 1]).normal(size=(len(y), 8))
    X[:, [2, 5]] = planted
    return X, y


def distant_separator(seed):
    """A random DAG round a pair that only a set beyond its neighbours separates: PC leaves it joined."""
    rng = np.random.default_rng(seed)
    n_visible = int(rng.integers(5, 8))
    n = n_visible + int(rng.integers(2, 4))
    dag = nx.empty_graph(n, nx.DiGraph)
    dag.add_edges_from([(4, 2), (4, 3), (2, 1), (3, 0), (n - 1, 2), (n - 1, 0), (n - 2, 3), (n - 2, 1)])
    for hidden in range(n_visible, n - 2):
        dag.add_edges_from((hidden, child) for child in rng.choice(n_visible, 2, replace=False).tolist())
    for _ in range(rng.integers(5)):
        a, b = rng.choice(n_visible, 2, replace=False).tolist()
        if not nx.has_path(dag, b, a):
            dag.add_edge(a, b)
    order = [*rng.permutation(n_visible).tolist(), *range(n_visible, n)]
    return Simulation(rng.normal(size=(3, n_visible)), nx.to_numpy_array(dag, order))


def oracle_case(seed):
    """A graph for a perfect test; its data is only a stand-in."""
    if seed % 3 == 0:
        return distant_separator(seed)
    return simulate(5 + seed % 4, 3, degree=2 + seed % 7 / 6, n_hidden=seed % 5, random_state=seed)
