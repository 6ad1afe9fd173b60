"""`Combined`: scores a model of several members, or one whose steps do not fold into its trees."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from leaves_py.engine.engine import reader_of
from leaves_py.errors import ModelError
from leaves_py.explaining.term import Term
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.head import Want
from leaves_py.forest.reading import Reading
from leaves_py.inputs.blocks import Block, SparseBlock
from leaves_py.model._calls import Route
from leaves_py.model.given import Given
from leaves_py.model.members import BoundGroup, BoundLink, bind
from leaves_py.model.routes import Routes

if TYPE_CHECKING:
    from leaves_py.model._calls import Form

MOST_QUICK_ROWS = 64
PIECE_BYTES = 16 << 20  # for what the members make of the rows in hand


def routes_of(ensemble: Ensemble, dtypes: bytes) -> "Routes | Combined":
    """A forest into which every step folds needs nothing but its kernels."""
    root = bind(ensemble.head, (), ensemble.schema.n_features, dtypes)
    return root.routes if isinstance(root, BoundLink) and root.bound.folded else Combined(ensemble, root)


class Combined:
    """Stands for both the `Routes` and the `Scorer` of a forest."""

    def __init__(self, ensemble: Ensemble, root: BoundLink | BoundGroup) -> None:
        self._head, self._root = ensemble.head, root
        self.reading = Reading(n_features=ensemble.schema.n_features)
        self.used = root.features.astype(np.int32)
        self.dense = reader_of(self.reading, self.used).dense
        self.first_call_nanoseconds = 0.0
        links = list(self._head.links())
        self._forest = links[0].predicted().forest if len(links) == 1 else None
        self._piece_rows = max(1, PIECE_BYTES // (8 * (root.row_numbers + self.reading.n_features)))
        self._surveys: dict[int, tuple[Array, float]] = {}
        self.survey(Want.LEAF_NUMBERS, None)  # members that do not fit each other are refused now

    def route(self, want: Want) -> Route:
        head = self._head
        if want in (Want.PROBABILITY, Want.CLASS):
            head.require_classes()
        if want == Want.LEAF_NUMBERS and not any(len(link.forest.trees) for link in head.links()):
            raise ModelError("a linear model has no leaves")
        form: Form = "indexed" if want == Want.CLASS else "as scored"
        return Route(self, want, self._forest, self.survey(want, None)[0].dtype, form, head.labels)

    def terms(self) -> list[Term]:
        return [self._term(*term) for term in self._root.terms()]

    def fed_terms(self) -> list[Term]:
        """The forests that read the model's columns, whether or not their scores add up."""
        return [self._term(link, 1.0, 0) for link in self._root.links()]

    def _term(self, link: BoundLink, weight: float, first_output: int) -> Term:
        sources = None if link.bound.folded else link.bound.sources
        return Term(
            link.routes.predicted.forest, partial(self._dense_for, link), sources, weight, first_output
        )

    def _dense_for(self, link: BoundLink, block: Block, flush: bool) -> Array:
        return link.routes.dense(link.block(self._given(block, flush)), flush)

    def prepare(self) -> None:
        self._root.prepare()

    def survey(self, want: int, rounds: range | None) -> tuple[Array, float]:
        if rounds is not None or (found := self._surveys.get(want)) is None:
            given = Given(np.zeros((0, self.reading.n_features)), rounds=rounds)
            found = self._answer(want, given), self._root.seconds_per_row()
            if rounds is None:
                self._surveys[want] = found
        return found

    def _answer(self, want: int, given: Given) -> Array:
        with np.errstate(all="ignore"):
            found = self._root.answer(Want(want), given)
        if want == Want.CLASS:
            found = found.astype(np.float64)
        return (
            found[:, 0]
            if found.shape[1] == 1 and want not in (Want.PROBABILITY, Want.LEAF_NUMBERS)
            else found
        )

    def _widened(self, compact: Array) -> Array:
        """A feature that nothing uses is 0."""
        if len(self.used) == self.reading.n_features:
            return compact
        matrix = np.zeros((len(compact), self.reading.n_features))
        matrix[:, self.used] = compact
        return matrix

    def _given(self, block: Block, flush: bool) -> Given:
        sparse = block if isinstance(block, SparseBlock) else None
        return Given(self._widened(self.dense(block, flush)), sparse, flush)

    def run(
        self, block: Block, flush: bool, want: int, rounds: range | None, margin: Array | None, out: Array
    ) -> None:
        for start in range(0, len(out), self._piece_rows):
            rows = slice(start, start + self._piece_rows)
            piece: Block
            if isinstance(block, SparseBlock):
                piece = block._replace(indptr=block.indptr[start : rows.stop + 1])
            else:
                piece = [column[rows] for column in block] if isinstance(block, list) else block[rows]
            given = self._given(piece, flush)._replace(
                rounds=rounds, margin=None if margin is None else margin[rows]
            )
            out[rows] = self._answer(want, given)

    def quick(self, X: object, compact: bool, want: int, rounds: range | None, alone: bool) -> Any:
        width = len(self.used) if compact else self.reading.n_features
        if not (type(X) is np.ndarray and X.dtype.char in "fd" and X.ndim in (1, 2) and X.shape[-1] == width):
            return None
        matrix = np.require(X if X.ndim == 2 else X[None], np.float64, "A")
        if len(matrix) > MOST_QUICK_ROWS:
            return None
        found = self._answer(want, Given(self._widened(matrix) if compact else matrix, rounds=rounds))
        return found if X.ndim == 2 else found.item() if found.ndim == 1 else found[0]
