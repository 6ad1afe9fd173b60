from leaves_py.forest.arrays import Array

LIGHTGBM_ZERO: float

def xgboost_sets(
    splits: Array, firsts: Array, sizes: Array, members: Array, outside_right: Array
) -> dict[str, Array]: ...
def lightgbm_splits(
    decision: Array, threshold: Array, firsts: Array, sizes: Array, items: Array, packed: bool
) -> dict[str, Array]: ...
