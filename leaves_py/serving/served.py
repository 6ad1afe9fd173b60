"""A model as the server holds it."""

import math
from contextlib import suppress

from leaves_py.errors import LeavesError
from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import OUTPUTS, Output, template
from leaves_py.serving.wire import check_result_size

# Work that takes less than about a millisecond runs on the event loop: a thread would cost more.
QUICK_BYTES = 32 << 10
QUICK_LEAF_BYTES = {"predict": 1 << 31, "explain": 1 << 23}  # leaves in the model times bytes in the body


class Served:
    def __init__(self, name: str, model: Model) -> None:
        model.prepare()
        self.name = name
        self.model = model
        self.templates: dict[Output, Array] = {}
        for output in OUTPUTS:
            with suppress(LeavesError):
                self.templates[output] = template(model, output)
        self._widths = {output: math.prod(empty.shape[1:]) for output, empty in self.templates.items()}
        self.quick_bytes = {
            work: min(QUICK_BYTES, budget // max(model.n_leaves, 1))
            for work, budget in QUICK_LEAF_BYTES.items()
        }

    def admit(self, output: Output, n_rows: int) -> None:
        """Refuse, before the work starts, a result that is too large."""
        check_result_size(n_rows * self._widths.get(output, 0))
