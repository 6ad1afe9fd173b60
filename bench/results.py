"""What the grid measured on one model."""

from dataclasses import dataclass, field

from bench.zoo import Entry

SIZES = (1, 16, 128, 1_000, 20_000)
SET_NAMES = {"avx512": "AVX-512", "avx2": "AVX2", "neon": "NEON", "portable": "Portable"}

Curve = dict[int, float]  # rows a call -> seconds a row


@dataclass
class Result:
    entry: Entry
    ours: dict[str, Curve] = field(default_factory=dict)  # by instruction set
    earlier: dict[str, Curve] = field(default_factory=dict)  # the same, for the earlier release
    peers: dict[str, Curve] = field(default_factory=dict)
    excuses: dict[str, str] = field(default_factory=dict)  # why a peer did not run
    percentiles: dict[str, tuple[float, float]] = field(default_factory=dict)  # p50 and p99 for one row
    shape: tuple[int, int, int] = (0, 0, 0)  # features, trees and leaves

    @property
    def sizes(self) -> list[int]:
        return list(self.peers[self.entry.trainer])

    def fastest_peer(self, size: int) -> str:
        return min(self.peers, key=lambda name: self.peers[name][size])

    def peer_time(self, size: int) -> float:
        return self.peers[self.fastest_peer(size)][size]

    def lead(self, instruction_set: str, size: int) -> float:
        """How many times faster than the fastest peer we are."""
        return self.peer_time(size) / self.ours[instruction_set][size]

    def gain(self, instruction_set: str, size: int) -> float:
        """How many times faster than the earlier release we are."""
        return self.earlier[instruction_set][size] / self.ours[instruction_set][size]
