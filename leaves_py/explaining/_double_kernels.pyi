from leaves_py.explaining._float_kernels import Kernel as Kernel
from leaves_py.explaining._float_kernels import explain_batch as explain_batch
from leaves_py.explaining._float_kernels import explain_singly as explain_singly
from leaves_py.forest.arrays import Array

def explain_against(
    kernel: Kernel,
    rows: Array,
    trees: range,
    factor: float,
    out: Array,
    background: Array,
    weights: Array,
    together: bool,
) -> Array: ...
