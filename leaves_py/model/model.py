"""The public `Model`."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from leaves_py.explaining.explanation import Explanation
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.head import Task, Want
from leaves_py.forest.schema import Label
from leaves_py.inputs import Encoder
from leaves_py.model import arguments
from leaves_py.model._calls import Calls, Route
from leaves_py.model.routes import Routes
from leaves_py.model.scoring import score

if TYPE_CHECKING:
    from leaves_py.explaining.explainer import Explainer


class Model(Calls):
    """A loaded model: immutable, safe to share between threads, and picklable. Made by `leaves_py.load`.

    Every scoring method takes rows as an array, a sparse matrix, a frame, dicts or lists (docs/input.md).
    One row without a row axis gives one result without it. ``iterations`` is a number of rounds or a
    range of them. ``threads`` defaults to as many as pay off, and never changes a result. Rows or
    arguments that do not fit raise `InputError`.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._forest = ensemble, ensemble.forest
        self._encoder = Encoder(ensemble.schema, self._forest.reading, self._forest.used_features)
        self._routes = Routes(ensemble.link)
        self._known: dict[int, Route] = {}
        super().__init__(self._encoder, False)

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
            self._encoder.rows_from(X, self._encoder.quick(X)),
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
        self._routes.prepare()
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.leaves`` file, with the labels and options of this model. The write is atomic."""
        from leaves_py.forest import storage

        storage.save(self._ensemble, path)

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        from leaves_py import load
        from leaves_py.forest import storage

        return load, (storage.dumps(self._ensemble),)

    def __repr__(self) -> str:
        return (
            f"<leaves_py.Model {self.trainer} {self.objective!r}: n_trees={self.n_trees}, "
            f"n_features={self.n_features}, n_outputs={self.n_outputs}>"
        )

    @property
    def n_features(self) -> int:
        return self._ensemble.schema.n_features

    @property
    def n_outputs(self) -> int:
        """The number of raw scores in a row."""
        return self._ensemble.head.n_outputs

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
        return self._ensemble.schema.feature_names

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
        return self._ensemble.head.classes

    @property
    def task(self) -> Task:
        """``"regression"`` (ranking too), ``"binary"`` or ``"multiclass"``."""
        return self._ensemble.head.task

    @property
    def objective(self) -> str:
        return self._ensemble.head.objective

    @property
    def trainer(self) -> str:
        return self._ensemble.head.trainer

    @cached_property
    def _explainer(self) -> "Explainer":
        from leaves_py.explaining.explainer import Explainer

        return Explainer(
            self._ensemble.schema, self._routes.predicted.forest, self._routes.scorer.reader.dense
        )

    def _route(self, want: int, dtypes: bytes) -> Route:
        if want not in self._known:
            self._known[want] = self._routes.route(Want(want))
        return self._known[want]

    def _rounds(self, iterations: int | range) -> range:
        return arguments.rounds_of(self._forest, iterations)

    def _score(
        self,
        want: int,
        X: Any,
        encoded: Array | None,
        rounds: range | None,
        base_margin: Any,
        threads: int | None,
        out: Array | None,
    ) -> Any:
        """The calls that `Calls` does not finish. `encoded` is what it made of X."""
        rows = self._encoder.rows_from(X, encoded)
        route = self._route(want, b"")
        return score(
            route,
            rows,
            rounds,
            arguments.margin_of(route.forest, base_margin, rounds, rows.n_rows),
            threads,
            out,
            X,
        )
