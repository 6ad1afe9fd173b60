from leaves_py.forest.arrays import Array

def survey(indices: Array, indptr: Array, n_features: int) -> tuple[bool, bool]:
    """Whether all offsets and indices are in range, and whether each row's indices strictly ascend."""
