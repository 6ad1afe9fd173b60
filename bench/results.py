"""What the grid measured on one model."""

from dataclasses import dataclass, field

from bench.zoo import Entry

CHOICE = "dispatcher"
MAIN_SIZES = (1, 16, 128, 1_000, 20_000)
SET_NAMES = {"avx512": "AVX-512", "avx2": "AVX2", "portable": "Portable"}

Curve = dict[int, float]  # rows a call -> seconds a row


@dataclass
class Result:
    entry: Entry
    ours: dict[tuple[str, str], Curve] = field(default_factory=dict)  # by instruction set and kernel
    peers: dict[str, Curve] = field(default_factory=dict)
    excuses: dict[str, str] = field(default_factory=dict)  # why a peer did not run
    percentiles: dict[str, tuple[float, float]] = field(default_factory=dict)  # p50 and p99 for one row

    @property
    def sizes(self) -> list[int]:
        return list(self.peers[self.entry.trainer])

    def fastest_peer(self, size: int) -> str:
        return min(self.peers, key=lambda name: self.peers[name][size])

    def peer_time(self, size: int) -> float:
        return self.peers[self.fastest_peer(size)][size]

    def lead(self, instruction_set: str, size: int) -> float:
        """How many times faster than the fastest peer we are."""
        return self.peer_time(size) / self.ours[instruction_set, CHOICE][size]

    def kernels(self, instruction_set: str) -> dict[str, Curve]:
        return {
            kernel: curve
            for (name, kernel), curve in self.ours.items()
            if name == instruction_set and kernel != CHOICE
        }

    def best_kernel(self, instruction_set: str, size: int) -> str:
        kernels = self.kernels(instruction_set)
        return min(kernels, key=lambda kernel: kernels[kernel][size])

    def regret(self, instruction_set: str, size: int) -> float:
        """The time of the dispatcher's choice over that of the best kernel."""
        best = self.ours[instruction_set, self.best_kernel(instruction_set, size)]
        return self.ours[instruction_set, CHOICE][size] / best[size]
