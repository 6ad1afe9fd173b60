"""The public `Model`."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from leaves_py import arguments
from leaves_py.arrays import Array
from leaves_py.engine.engine import LEAF_NUMBERS, PREDICTION, PROBABILITY, RAW, Engine
from leaves_py.errors import InputError, ModelError
from leaves_py.explaining.explanation import Explanation
from leaves_py.forest import Forest, Task
from leaves_py.inputs import Encoder
from leaves_py.schema import Label
from leaves_py.threads import checked

if TYPE_CHECKING:
    from leaves_py.explaining.explainer import Explainer


class Model:
    """A loaded model: immutable, safe to share between threads, and picklable. Made by `leaves_py.load`.

    Every scoring method takes rows as an array, a sparse matrix, a frame, dicts or lists (docs/input.md).
    One row without a row axis gives one result without it. ``iterations`` is a number of rounds or a
    range of them. ``threads`` defaults to as many as pay off, and never changes a result. Rows or
    arguments that do not fit raise `InputError`.
    """

    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._encoder = Encoder(forest)
        self._engine = Engine(forest.predicted())
        self._quick = self._engine.scorer.quick
        self._passes_arrays = self._encoder.passes_arrays

    def predict(
        self,
        X: Any,
        *,
        raw: bool = False,
        iterations: int | range | None = None,
        base_margin: Any = None,
        threads: int | None = None,
        out: Array | None = None,
    ) -> Any:
        """What the trainer predicts, in its dtype: (n,) or (n, outputs); a float for one row and output.

        ``raw`` gives the score before the transform. ``base_margin`` replaces the base score, row by
        row. ``out`` receives the result, and must have its shape and dtype.
        """
        want = RAW if raw else PREDICTION
        if iterations is None and base_margin is None and out is None and (threads is None or threads is _ONE):
            # Services make this call, where each further Python frame would cost a tenth of the time.
            if type(X) is np.ndarray:
                result = self._quick(X, False, want, None, threads) if self._passes_arrays else None
            else:
                result = self._quick(self._encoder.quick(X), True, want, None, threads)
            if result is not None:
                return result
        return self._score(self._engine, X, want, iterations, base_margin, threads, out)

    def predict_proba(
        self, X: Any, *, iterations: int | range | None = None, base_margin: Any = None, threads: int | None = None
    ) -> Array:
        """The probability of each class: (n, classes). For several yes-or-no targets, that of each yes."""
        self._require_classes("predict_proba")
        found = self._score(self._class_engine, X, PROBABILITY, iterations, base_margin, threads)
        if self._forest.n_outputs > 1:
            return np.asarray(found)
        if self._forest.task != "binary":  # trained on one class
            return np.asarray(found, self._forest.base.dtype)[..., None]
        both = np.empty((*getattr(found, "shape", ()), 2), self._forest.base.dtype)
        both[..., 0], both[..., 1] = 1 - found, found
        return both

    def predict_class(
        self, X: Any, *, iterations: int | range | None = None, base_margin: Any = None, threads: int | None = None
    ) -> Any:
        """Each row's label, or its class's index if the model holds no labels."""
        self._require_classes("predict_class")
        rule = self._forest.class_rule
        want = RAW if rule != "probability" else PREDICTION
        found = np.asarray(self._score(self._class_engine, X, want, iterations, base_margin, threads))
        if self._forest.task == "binary":
            threshold = 0.5 if want == PREDICTION else self._forest.class_threshold
            index = found >= 0 if rule == "nonnegative_score" else found > threshold
        elif self._forest.n_outputs == 1:
            index = np.zeros_like(found)
        else:
            index = found if want == PREDICTION and self._forest.transform == "argmax" else found.argmax(-1)
        index = index.astype(np.int64)
        return self._labels[index] if index.ndim else self._labels.item(index)

    def predict_leaf(self, X: Any, *, iterations: int | range | None = None, threads: int | None = None) -> Array:
        """The leaf that each row reaches in each tree, in the trainer's numbering: int32 (n, trees)."""
        if self._forest.linear_model is not None:
            raise ModelError("a linear model has no leaves")
        return np.asarray(self._score(self._engine, X, LEAF_NUMBERS, iterations, None, threads))

    def explain(
        self,
        X: Any,
        *,
        interactions: bool = False,
        background: Any = None,
        iterations: int | range | None = None,
        threads: int | None = None,
    ) -> Explanation:
        """Exact SHAP values of the raw score: path-dependent, or against ``background`` rows."""
        return self._explainer.explain(
            self._encoder.quick_rows(X),
            rounds=arguments.rounds_of(self._forest, iterations),
            interactions=interactions,
            background=None if background is None else self._encoder.rows(background),
            threads=threads,
        )

    def feature_importance(self, kind: Literal["gain", "split", "cover"] = "gain") -> Array:
        """For each feature, the total gain, the number of splits or the total cover."""
        from leaves_py.explaining.importance import feature_importance

        return feature_importance(self._forest, kind)

    def prepare(self) -> "Model":
        """Lay the model out for every kernel now, so that no later call has to. Returns the model."""
        self._engine.scorer.prepare()
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.leaves`` file, with the labels and options of this model. The write is atomic."""
        from leaves_py.readers import native

        native.save(self._forest, path)

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        from leaves_py import load
        from leaves_py.readers import native

        return load, (native.dumps(self._forest),)

    def __repr__(self) -> str:
        return (
            f"<leaves_py.Model {self.trainer} {self.objective!r}: n_trees={self.n_trees}, "
            f"n_features={self.n_features}, n_outputs={self.n_outputs}>"
        )

    @property
    def n_features(self) -> int:
        return self._forest.schema.n_features

    @property
    def n_outputs(self) -> int:
        """The number of raw scores in a row."""
        return self._engine.forest.n_outputs

    @property
    def n_trees(self) -> int:
        return len(self._forest.trees)

    @property
    def n_leaves(self) -> int:
        return len(self._forest.trees.value)

    @property
    def n_iterations(self) -> int:
        """The rounds in the model, those after the best one included."""
        return self._forest.n_iterations

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return self._forest.schema.feature_names

    @property
    def feature_types(self) -> tuple[str, ...]:
        """What a named column holds for each feature: numbers, codes, or labels of some type."""
        return self._encoder.feature_types

    @property
    def used_features(self) -> tuple[int, ...]:
        """The positions of the features that a score can depend on."""
        used = self._forest.used_features
        derived = used.max(initial=0) >= self.n_features
        return tuple(range(self.n_features) if derived else used.tolist())

    @property
    def categories(self) -> dict[Any, Any]:
        """The labels of each categorical feature, in training order."""
        return self._encoder.categories

    @property
    def classes(self) -> tuple[Label, ...] | None:
        """A classifier's labels, if the file holds them."""
        return self._forest.classes

    @property
    def task(self) -> Task:
        """``"regression"`` (ranking too), ``"binary"`` or ``"multiclass"``."""
        return self._engine.forest.task

    @property
    def objective(self) -> str:
        return self._forest.objective

    @property
    def trainer(self) -> str:
        return self._forest.trainer

    @cached_property
    def _class_engine(self) -> Engine:
        return self._engine if self._engine.forest is self._forest else Engine(self._forest)

    @cached_property
    def _labels(self) -> Array:
        classes = self.classes or range(max(self._forest.n_outputs, 2))
        return np.array(classes, object if len(set(map(type, classes))) > 1 else None)

    @cached_property
    def _explainer(self) -> "Explainer":
        from leaves_py.explaining.explainer import Explainer

        return Explainer(self._engine.forest, self._engine.scorer.reader.dense)

    def _require_classes(self, method: str) -> None:
        if self._forest.task == "regression" and self._forest.transform != "unknown":
            raise InputError(f"{method} needs a classifier, but the objective is {self.objective!r}: use predict")

    def _score(
        self,
        engine: Engine,
        X: Any,
        want: int,
        iterations: int | range | None,
        base_margin: Any,
        threads: int | None,
        out: Array | None = None,
    ) -> Any:
        rounds = None if iterations is None else arguments.rounds_of(self._forest, iterations)
        base = engine.forest.base_of(rounds)
        if base_margin is None and out is None and base is engine.forest.base:
            alone = threads is not None and checked(threads) == 1
            plain = type(X) is np.ndarray and self._passes_arrays
            result = engine.scorer.quick(X if plain else self._encoder.quick(X), not plain, want, rounds, alone)
            if result is not None:
                return result
        if self._forest.transform == "unknown" and want in (PREDICTION, PROBABILITY):
            raise ModelError("this file has lost its objective, so it gives raw scores only: pass raw=True")

        rows = self._encoder.rows(X)
        shape, dtype = engine.layout(rows, want, rounds)
        margin = None
        if base_margin is not None:
            margin = arguments.margin_of(base_margin, rows.n_rows, engine.forest.n_outputs)
        elif base is not engine.forest.base:
            margin = np.broadcast_to(base, (rows.n_rows, len(base)))
        if out is not None:
            arguments.check_out(out, shape, dtype)
        # Only an array can be shown not to overlap `out`, whose first rows are written before X is read.
        apart = out is not None and type(X) is np.ndarray and not np.may_share_memory(out, X)
        direct = apart and not np.may_share_memory(out, margin)
        result = out if out is not None and direct else np.empty(shape, dtype)
        engine.fill(result, rows, want, rounds, margin, threads)
        if out is None:
            return result if shape else result.item()
        if not direct:
            out[...] = result
        return out


_ONE = 1  # compared by identity, which True and 1.0 fail
