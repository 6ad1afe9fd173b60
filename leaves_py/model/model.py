"""The public `Model`."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from leaves_py.engine.engine import LEAF_NUMBERS, PREDICTION, PROBABILITY, Engine
from leaves_py.errors import InputError, ModelError
from leaves_py.explaining.explanation import Explanation
from leaves_py.forest.arrays import Array
from leaves_py.forest.forest import Forest, Task
from leaves_py.forest.schema import Label
from leaves_py.inputs import Encoder
from leaves_py.model import arguments
from leaves_py.model._calls import Front
from leaves_py.model.classes import Classes, converted_scores
from leaves_py.runtime.threads import checked

if TYPE_CHECKING:
    from leaves_py.explaining.explainer import Explainer


class Model(Front):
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
        super().__init__(self._engine.scorer, self._encoder)

    def predict_proba(
        self,
        X: Any,
        *,
        iterations: int | range | None = None,
        base_margin: Any = None,
        threads: int | None = None,
    ) -> Array:
        """The probability of each class: (n, classes). For several yes-or-no targets, that of each yes."""
        classes = self._classes
        if self._forest.objective == "custom":
            raise InputError(
                "the model was trained with a custom objective, whose probabilities are not known: "
                "apply your own link function to predict(X, raw=True)"
            )
        found: Array = self._score(
            classes.engine, X, PROBABILITY, iterations, base_margin, threads, None, classes.columns
        )
        return found

    def predict_class(
        self,
        X: Any,
        *,
        iterations: int | range | None = None,
        base_margin: Any = None,
        threads: int | None = None,
    ) -> Any:
        """Each row's label, or its class's index if the model holds no labels."""
        classes = self._classes
        return self._score(
            classes.engine, X, classes.label_scores, iterations, base_margin, threads, None, classes.labels
        )

    def predict_leaf(
        self, X: Any, *, iterations: int | range | None = None, threads: int | None = None
    ) -> Array:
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
        if self._forest.task == "binary_pair":
            self._classes.engine.scorer.prepare()
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.leaves`` file, with the labels and options of this model. The write is atomic."""
        from leaves_py.forest import storage

        storage.save(self._forest, path)

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        from leaves_py import load
        from leaves_py.forest import storage

        return load, (storage.dumps(self._forest),)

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
    def _classes(self) -> Classes:
        if self._forest.task == "regression" and self._forest.transform != "unknown":
            raise InputError(
                f"the model is not a classifier (its objective is {self.objective!r}), "
                "so it has no classes or probabilities of them: use predict"
            )
        return Classes(self._engine if self._engine.forest is self._forest else Engine(self._forest))

    @cached_property
    def _explainer(self) -> "Explainer":
        from leaves_py.explaining.explainer import Explainer

        return Explainer(self._engine.forest, self._engine.scorer.reader.dense)

    def _predict(self, X: Any, want: int, *options: Any) -> Any:
        return self._score(self._engine, X, want, *options)

    def _score(
        self,
        engine: Engine,
        X: Any,
        want: int,
        iterations: int | range | None,
        base_margin: Any,
        threads: int | None,
        out: Array | None = None,
        convert: Callable[[Any], Any] | None = None,
    ) -> Any:
        """The scores, in `out` if that is given; or what `convert` makes of them."""
        forest = engine.forest
        rounds, base = None, forest.base
        if iterations is not None:
            rounds = arguments.rounds_of(forest, iterations)
            base = forest.base_of(rounds)
        alone = threads is not None and checked(threads) == 1
        if base_margin is None and out is None and base is forest.base:
            plain = type(X) is np.ndarray and self._encoder.passes_arrays
            result = engine.scorer.quick(
                X if plain else self._encoder.quick(X), not plain, want, rounds, alone
            )
            if result is not None:
                return result if convert is None else convert(result)
        if forest.transform == "unknown" and want in (PREDICTION, PROBABILITY):
            raise ModelError(
                "this file has lost its objective, so it gives raw scores only: use raw=True in predict"
            )

        rows = self._encoder.rows(X)
        margin = None
        if base_margin is not None:
            margin = arguments.margin_of(forest, base_margin, rows.n_rows)
        elif base is not forest.base:
            margin = np.broadcast_to(base, (rows.n_rows, len(base)))
        if convert is not None and not rows.single:
            return converted_scores(engine, rows, want, rounds, margin, threads, convert)

        shape, dtype = engine.layout(rows, want, rounds)
        if out is None:
            result = np.empty(shape, dtype)
            engine.fill(result, rows, want, rounds, margin, threads)
            result = result if shape else result.item()
            return result if convert is None else convert(result)
        arguments.check_out(out, shape, dtype)
        # Only an array can be shown not to overlap `out`, whose first rows are written before X is read.
        if isinstance(X, np.ndarray) and not (
            np.may_share_memory(out, X) or np.may_share_memory(out, margin)
        ):
            engine.fill(np.asarray(out), rows, want, rounds, margin, threads)
        else:
            engine.fill(result := np.empty(shape, dtype), rows, want, rounds, margin, threads)
            out[...] = result
        return out
