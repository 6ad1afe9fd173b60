"""A random model of each shape that some kernel treats apart, with rows and their reference answers."""

from functools import cache

import numpy as np

from leaves_py.engine.dispatch import KERNELS
from tests import reference
from tests.forests import probing_rows, random_ensemble

f32 = np.float32
FEW_SETS = {"sizes": (600,) * 3, "growth": "chain", "n_features": 3, "set_share": 0.9, "n_categories": 2}
SHAPES = {
    "double": {},
    "float": {"dtype": f32},
    "float rows, double sums": {"precision": "float32"},
    "no trees": {"sizes": ()},
    "stumps only": {"sizes": (0, 0)},
    "every size": {"sizes": tuple(range(0, 256, 15)), "dtype": f32},
    "every size, double": {"sizes": tuple(range(0, 256, 15))},
    "level-wise": {"sizes": (3, 7, 15, 13, 31, 63, 55, 127, 100, 255, 200), "growth": "level", "dtype": f32},
    "chains": {"sizes": (40, 255, 300), "growth": "chain"},
    "larger than a crown": {"sizes": (256, 5, 700, 30, 400), "dtype": f32},
    "many trees": {"sizes": (3, 1, 5) * 200},
    "many thresholds": {"sizes": (200,) * 10, "n_features": 3, "n_thresholds": 900},
    "100 features": {"sizes": (60,) * 6, "n_features": 60},
    "200 columns": {"sizes": (60,) * 10, "n_features": 120},
    "NaN by masks": {"sizes": (100,) * 10, "n_features": 200},
    "NaN by masks, and sets": {"sizes": (100,) * 10, "n_features": 200, "set_share": 0.1},
    "too wide to scan": {"sizes": (20,) * 50, "n_features": 400},
    "outputs": {"sizes": (9, 30, 0) * 14, "n_outputs": 3, "dtype": f32},
    "outputs, large trees": {"sizes": (300, 9, 9) * 3, "n_outputs": 2},
    "vector leaves": {"n_outputs": 5, "width": 5, "dtype": f32},
    "overlapping vector leaves": {"sizes": (300, 5, 9, 4), "n_outputs": 4, "width": 2},
    "linear leaves": {"linear": True, "n_outputs": 2},
    "linear leaves, large trees": {"linear": True, "sizes": (300, 4)},
    "sets": {"set_share": 0.4},
    "sets only": {"set_share": 1.0, "dtype": f32, "n_categories": 3},
    "large sets": {"set_share": 0.3, "n_categories": 700, "sizes": (20, 300)},
    "oblivious": {"growth": "oblivious", "sizes": (0, 1, 6, 6, 8, 9, 3, 12), "n_outputs": 2},
    "oblivious vectors": {
        "growth": "oblivious",
        "sizes": (4, 10),
        "n_outputs": 3,
        "width": 3,
        "set_share": 0.2,
    },
    "base last": {"base_last": True, "scale": 0.3, "n_outputs": 2},
    "averaged": {"average": "raw"},
    "missing and flush": {"missing": 2.0, "flush": float(f32(1e-35)), "set_share": 0.2},
    "missing that float32 lacks": {"missing": 1e-35},
    "oblivious, in a byte": {"growth": "oblivious", "sizes": (6, 8, 1, 4, 0) * 20},
    "oblivious vectors, in a byte": {"growth": "oblivious", "sizes": (6, 3) * 5, "n_outputs": 3, "width": 3},
    "nearly perfect": {"sizes": (63, 60, 0, 31, 1, 55) * 15, "growth": "level", "n_features": 40},
    "nearly perfect, linear": {"sizes": (15, 12), "growth": "level", "linear": True},
    "vector leaves of 11": {"sizes": (9, 30, 0) * 14, "n_outputs": 12, "width": 11},
    "vector leaves of 21": {"n_outputs": 21, "width": 21, "dtype": f32},
    "forest": {"sizes": (1500, 600, 2, 900), "precision": "float32", "n_outputs": 3, "width": 3},
    "forest of one output": {"sizes": (1500, 600, 2, 900), "precision": "float32"},
    "forest with sets": {"sizes": (700, 900), "dtype": f32, "set_share": 0.2},
    "large trees, double": {"sizes": (1500, 9, 700), "n_thresholds": 600},
    "few of many columns": {"sizes": (9,) * 5, "n_features": 700},
    "long vector leaves": {"sizes": (5, 300), "n_outputs": 130, "width": 130, "dtype": f32},
    "few sets": FEW_SETS,
    "few sets, float": FEW_SETS | {"dtype": f32},
    "crowded thresholds": {"sizes": (40, 700, 300), "n_thresholds": 400, "spread": 1e-6},
    "crowded thresholds, oblivious": {"growth": "oblivious", "sizes": (6, 4) * 5, "spread": 1e-7},
    "crowded thresholds and sets": {"sizes": (40, 300), "spread": 1e-7, "set_share": 0.3},
    "zero is missing, but not what is flushed to it": {"missing": 0.0, "flush": float(f32(1e-35))},
    "NaN as a number": {"sizes": (60,) * 10, "n_features": 40, "n_thresholds": 100, "nan_as": 0.3},
    "150 columns": {"sizes": (60,) * 20, "n_features": 150, "nan_as": 0.0},
    "wide levels": {"sizes": (2047, 3, 1500), "growth": "level", "dtype": f32, "n_outputs": 2},
    "too wide a level": {"sizes": (4095,), "growth": "level"},
}


@cache
def case(shape):
    ensemble = random_ensemble(list(SHAPES).index(shape), **SHAPES[shape])
    X = probing_rows(ensemble, 700)
    with np.errstate(over="ignore"):
        rows = [X, X.astype(f32)]
    return ensemble, [
        (X, reference.raw_scores(ensemble, X), reference.leaf_numbers(ensemble, X)) for X in rows
    ]


def scores(model, X, **options):
    return model.predict(X, raw=True, **options).reshape(X.shape[0], model.n_outputs)


def kernels_run(model):
    return {name for bit, name in enumerate(KERNELS) if model._routes.scorer.kernels_run >> bit & 1}
