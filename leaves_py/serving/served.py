"""A model as the server holds it."""

import hashlib
import math
from contextlib import suppress
from typing import Any

from leaves_py.errors import InputError, LeavesError
from leaves_py.forest import storage
from leaves_py.forest.arrays import Array
from leaves_py.model import Model
from leaves_py.model.outputs import OUTPUTS, Output, compute, template
from leaves_py.serving._data import Unread
from leaves_py.serving._rows import RowReader
from leaves_py.serving.columns import MARGIN, Columns
from leaves_py.serving.wire import as_sent, check_result_size

SECONDS_PER_VALUE = 1e-7  # to write one of the answer
EXPLAINED_TOGETHER = 16  # the estimate is for batches: one row takes about as long as this many in a batch


class Served:
    """Making one lays the model out and scores a row, so that a model that cannot serve never does."""

    def __init__(self, name: str, model: Model, sha256: str | None = None) -> None:
        if not name or "/" in name or not name.isprintable():
            raise InputError(f"a model's name must be printable, not empty, and hold no '/', unlike {name!r}")
        self.name, self.model = name, model.prepare()
        self.sha256 = sha256 or hashlib.sha256(storage.dumps(model._ensemble)).hexdigest()
        self.classes = model.classes and list(map(as_sent, model.classes))
        self.columns = Columns(model)
        reader = RowReader(model._encoder, self.columns.inspect)
        self.lists = {"rows": reader, "instances": reader, MARGIN: Unread()}  # how a request's are read
        self.templates: dict[Output, Array] = {}
        self._costs: dict[Output, tuple[int, float]] = {}  # a row's values and seconds
        for output in OUTPUTS:
            with suppress(LeavesError):
                empty = template(model, output)
                width = math.prod(empty.shape[1:])
                seconds = model._seconds(1, explain=output == "shap") + width * SECONDS_PER_VALUE
                self.templates[output], self._costs[output] = empty, (width, seconds)
        compute(model, reader.zeros(1), next(iter(self.templates), "prediction"))

    @property
    def takes_margin(self) -> bool:
        try:
            template(self.model, "raw", self.model.n_outputs)
        except LeavesError:
            return False
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return Served, (self.name, self.model, self.sha256)

    def seconds(self, output: Output, n_rows: int) -> float:
        """An estimate of the work. Refuses, before it starts, a result that is too large."""
        width, seconds = self._costs.get(output, (0, 0))
        check_result_size(n_rows * width)
        return (n_rows + EXPLAINED_TOGETHER if output == "shap" else n_rows) * seconds
