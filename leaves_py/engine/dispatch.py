"""Chooses the kernel for a call."""

# A kernel that models made from now on must use. For tests and benchmarks.
forced: str | None = None


def methods(instruction_set: str) -> tuple[str, ...]:
    """The kernels that an instruction set has."""
    return ("walk", "scan", "sweep") if instruction_set == "avx512" else ("walk", "sweep")
