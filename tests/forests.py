"""Random forests of every shape that `Forest` allows, and rows that probe their boundaries."""

import dataclasses

import numpy as np

from leaves_py.forest.arrays import starts_of
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest, LinearLeaves
from leaves_py.forest.link import Link
from leaves_py.forest.reading import Reading
from leaves_py.forest.schema import Schema
from leaves_py.forest.trees import Trees

EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e300, -1e300, 5e-324, 1e-45, 1e-35, -1e-35, 3.4028235e38]


def random_children(rng, n_splits, growth):
    """Grows a tree by splitting its oldest leaf (level-wise), its newest (a chain) or any one."""
    children = np.zeros((n_splits, 2), np.int32)
    free = [(0, 0), (0, 1)]
    for split in range(1, n_splits):
        pick = {"level": 0, "chain": -1 - rng.integers(2), "leaf": rng.integers(len(free))}[growth]
        children[free.pop(pick)] = split
        free += [(split, 0), (split, 1)]
    for leaf, link in enumerate(rng.permutation(free) if n_splits else []):
        children[tuple(link)] = ~leaf
    return children


def random_ensemble(
    seed,
    *,
    sizes=(0, 1, 2, 7, 8, 30, 63, 64),
    growth="leaf",
    n_features=7,
    n_thresholds=40,
    n_outputs=1,
    width=1,
    dtype=np.float64,
    set_share=0.0,
    n_categories=20,
    linear=False,
    spread=1.0,
    nan_as=None,
    **fields,
):
    """`sizes` are the trees' numbers of splits; `growth` may also be "oblivious".

    A small `spread` crowds thresholds between neighbouring floats. NaN goes where `nan_as` does, or anywhere.
    """
    rng = np.random.default_rng(seed)
    oblivious = growth == "oblivious"
    n_splits = sum(sizes)
    leaf_starts = starts_of([1 << n if oblivious else n + 1 for n in sizes])
    n_leaves = leaf_starts[-1]
    pool = np.append(rng.normal(1 - spread, spread, n_thresholds), EDGES)
    pool[: n_thresholds // 2] = pool[: n_thresholds // 2].astype(np.float32)
    set_split = np.flatnonzero(rng.random(n_splits) < set_share)
    points = np.append(-np.inf, np.arange(n_categories))
    sets = [points[rng.random(len(points)) < rng.choice([0.05, 0.5])] for _ in set_split]
    trees = Trees(
        split_starts=starts_of(sizes),
        leaf_starts=leaf_starts,
        output=rng.integers(n_outputs - width + 1, size=len(sizes), dtype=np.int32),
        feature=rng.integers(1, n_features, size=n_splits, dtype=np.int32),  # feature 0 is never used
        threshold=rng.choice(pool, n_splits),
        default_left=rng.random(n_splits) < 0.5,
        children=None
        if oblivious
        else np.concatenate([random_children(rng, n, growth) for n in (0, *sizes)]),
        set_split=set_split,
        set_starts=starts_of([len(bounds) for bounds in sets]),
        set_bounds=np.concatenate([[], *sets]),
        value=rng.normal(size=(n_leaves, width)).astype(dtype),
        leaf_id=rng.integers(1000, size=n_leaves, dtype=np.int32) if seed % 2 else None,
        split_cover=rng.random(n_splits) if seed % 2 else None,
    )
    if nan_as is not None:
        trees = dataclasses.replace(trees, default_left=~(trees.threshold <= nan_as))
    if linear:
        starts = starts_of(rng.integers(4, size=n_leaves))
        fields["linear_leaves"] = LinearLeaves(
            constant=rng.normal(size=n_leaves),
            starts=starts,
            feature=rng.integers(n_features, size=starts[-1], dtype=np.int32),
            coefficient=rng.normal(size=starts[-1]),
        )
    return ensemble_of(trees, n_features, rng.normal(size=n_outputs).astype(dtype), **fields)


def ensemble_of(trees, n_features, base, **fields):
    """A round for each tree. `fields` are those of the schema, the link, the forest or its reading."""
    reading = Reading(n_features=n_features, precision=base.dtype.name)
    forest = Forest(reading=reading, trees=trees, base=base, iteration_starts=np.arange(len(trees) + 1))
    link = Link(forest=forest, trainer="test", objective="test")
    return Ensemble(Schema(n_features=n_features), link).changed(**fields)


@np.errstate(over="ignore")
def probing_rows(ensemble, n_rows, seed=0):
    """Boundaries, their neighbours in both precisions, special values and ordinary ones."""
    rng = np.random.default_rng(seed)
    bounds = np.unique(
        np.concatenate([ensemble.forest.trees.threshold, ensemble.forest.trees.set_bounds, EDGES])
    )
    near = [
        np.nextafter(b, b.dtype.type(to)) for b in (bounds, bounds.astype("f4")) for to in (-np.inf, np.inf)
    ]
    pool = np.concatenate([bounds, bounds.astype("f4"), *near])
    shape = (n_rows, ensemble.schema.n_features)
    X = np.where(rng.random(shape) < 0.7, rng.choice(pool, shape), rng.normal(size=shape))
    X[rng.random(shape) < 0.05] = np.nan
    return X
