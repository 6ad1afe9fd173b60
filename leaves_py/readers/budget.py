"""`Budget`: the work and memory that a file may ask for, however its parts nest or refer to each other."""

import math

from leaves_py.errors import ModelError
from leaves_py.forest import limits

# Models pack 3 to 30 times. Past the free bytes, a far higher ratio is refused before it fills the memory.
FREE_UNPACKED, MAX_RATIO = 128 << 20, 200
# A real pickle has fewer than 5 opcodes for each byte of its file, however tightly that is packed.
FREE_STEPS, STEPS_A_BYTE, MAX_STEPS = 500_000, 20, 50_000_000
# A real model uses each array once, or twice. References could repeat one without end.
FREE_BYTES, MAX_REPEATS = 16 << 20, 4
_BYTES_A_REPEAT = 1 << 17  # reading the smallest model takes as long as copying this


class Budget:
    """Live objects, which have no `file_size`, have no limit but that on one file."""

    def __init__(self, file_size: float = math.inf, content_size: float = 0) -> None:
        self.file_size = file_size
        self.content_size = content_size  # of the pickles and the like that have been opened
        self._unpacked = self._steps = self._spent = 0
        self._models: set[int] = set()

    def renewed(self) -> "Budget":
        return Budget(self.file_size, self.content_size)

    @property
    def unpacked_left(self) -> int:
        limit = min(limits.MAX_FILE_BYTES, max(FREE_UNPACKED, MAX_RATIO * self.file_size))
        return int(limit) - self._unpacked

    def count_unpacked(self, n_bytes: int) -> None:
        if n_bytes > self.unpacked_left:
            raise ModelError(
                f"the file's bytes unpack to more than the limit of {self.unpacked_left + self._unpacked:,}; "
                "if it is a model, extract it first"
            )
        self._unpacked += n_bytes

    @property
    def steps_left(self) -> int:
        return int(min(MAX_STEPS, FREE_STEPS + STEPS_A_BYTE * self.file_size)) - self._steps

    def count_steps(self, n_steps: int) -> None:
        self._steps += n_steps
        if self.steps_left < 0:
            raise ModelError("the file holds more objects than the limit for one of its size")

    def spend(self, n_bytes: int) -> None:
        """Account for memory that is about to be used."""
        limit = FREE_BYTES + MAX_REPEATS * max(self.content_size, self.file_size)
        if self._spent + n_bytes > limit:
            raise ModelError(
                f"the model would take more than {MAX_REPEATS} times the size of its pickle, which is the "
                "limit: it repeats its trees or has very large sets of categories. If you trust the file, "
                "unpickle it and load the estimator."
            )
        self._spent += n_bytes

    def count_model(self, model: object) -> None:
        self.spend(_BYTES_A_REPEAT * (id(model) in self._models))
        self._models.add(id(model))
