"""The public `Model`."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

from leaves_py.explaining.explanation import Explanation
from leaves_py.forest.arrays import Array
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import Forest
from leaves_py.forest.head import Task, Want
from leaves_py.forest.schema import Label
from leaves_py.inputs import Encoder
from leaves_py.inputs.blocks import Rows
from leaves_py.inputs.values import instance_of
from leaves_py.model import arguments
from leaves_py.model._calls import Calls, Route
from leaves_py.model.routes import Routes
from leaves_py.model.scoring import score
from leaves_py.runtime.lazy import cached_property, importing

if TYPE_CHECKING:
    from leaves_py.explaining.whole import ModelExplainer
    from leaves_py.model.combined import Combined
    from leaves_py.model.estimator import Estimator

MOST_PLANS = 16  # one for each way in which the input's dtypes change a pipeline's arithmetic


class Model(Calls):
    """A loaded model: immutable, safe to share between threads, and picklable. Made by `leaves_py.load`.

    Every scoring method takes rows as an array, a sparse matrix, a frame, dicts or lists (docs/input.md).
    One row without a row axis gives one result without it. ``iterations`` is a number of rounds or a
    range of them. ``threads`` defaults to as many as pay off, and never changes a result. Rows or
    arguments that do not fit raise `InputError`.
    """

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._forests = ensemble, [link.forest for link in ensemble.head.links()]
        self._plan = _Plan(ensemble, b"")
        self._plans: dict[bytes, _Plan] = {}
        self._routes = self._plan.routes
        self._encoder = Encoder(ensemble.schema, self._routes.reading, self._routes.used)
        super().__init__(self._encoder, not ensemble.is_bare)

    def explain(
        self,
        X: Any,
        *,
        interactions: bool = False,
        background: Any = None,
        iterations: int | range | None = None,
        base_margin: Any = None,
        threads: int | None = None,
    ) -> Explanation:
        """Exact SHAP values of the raw score: path-dependent, or against ``background`` rows."""
        rounds = None if iterations is None else self._rounds(iterations)
        rows = self._encoder.rows_from(X, self._encoder.at_once(X))
        explainer = self._plan_for(rows).explainer(self)
        return explainer.explain(
            rows,
            rounds=rounds,
            margin=arguments.margin_of(self._only_forest, base_margin, rounds, rows.n_rows),
            interactions=interactions,
            background=None if background is None else self._encoder.rows(background),
            threads=threads,
            index=X.index if instance_of(X, "pandas", "DataFrame") else None,
        )

    def feature_importance(self, kind: Literal["gain", "split", "cover"] = "gain") -> Array:
        """For each feature, the total gain, the number of splits or the total cover."""
        with importing:
            from leaves_py.explaining.importance import feature_importance

        return feature_importance(self._routes.fed_terms(), self.n_features, kind)

    def as_estimator(self) -> "Estimator":
        """The model with scikit-learn's conventions: its `predict` gives a classifier's labels."""
        with importing:
            from leaves_py.model.estimator import Estimator

        return Estimator(self)

    def prepare(self) -> "Model":
        """Lay the model out for every kernel now, so that no later call has to. Returns the model."""
        self._routes.prepare()
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a ``.leaves`` file, with the labels and options of this model. The write is atomic."""
        with importing:
            from leaves_py.forest import storage

        storage.save(self._ensemble, path)

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        with importing:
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
        return sum(len(forest.trees) for forest in self._forests)

    @property
    def n_leaves(self) -> int:
        return sum(len(forest.trees.value) for forest in self._forests)

    @property
    def n_iterations(self) -> int:
        """The rounds in the model, those after the best one included; of several members, the most."""
        return max(forest.n_iterations for forest in self._forests)

    @property
    def best_iterations(self) -> int | None:
        """The rounds up to the best one, if training stopped early and the file says so."""
        forest = self._only_forest
        return None if forest is None else forest.best_iterations or forest.noted_iterations

    @property
    def default_iterations(self) -> int:
        """The rounds that a call uses unless it is given ``iterations``."""
        return max(len(forest.default_rounds) for forest in self._forests)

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
        used = self._routes.used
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
    def _only_forest(self) -> Forest | None:
        first, *others = self._ensemble.head.links()
        return None if others else first.forest

    def _seconds(self, n_rows: int, explain: bool = False) -> float:
        """About how long a call takes on one thread."""
        if explain:
            return n_rows * self._plan.explainer(self).seconds_per_row()
        route = self._route(Want.LEAF_NUMBERS if self.n_trees else Want.RAW, b"")
        return n_rows * route.scorer.survey(route.want, None)[1]

    def _plan_for(self, rows: Rows) -> "_Plan":
        return self._plan if self._ensemble.is_bare else self._plan_of(rows.dtypes)

    def _plan_of(self, dtypes: bytes) -> "_Plan":
        if not dtypes:
            return self._plan
        if (plan := self._plans.get(dtypes)) is None:
            with importing:
                from leaves_py.model.bound import dtypes_key

            key = dtypes_key(self._ensemble.head, dtypes)
            plan = self._plans.get(key) or (_Plan(self._ensemble, key) if key else self._plan)
            if len(self._plans) > 2 * MOST_PLANS:
                self._plans.clear()
            self._plans[key] = self._plans[dtypes] = plan
        return plan

    def _route(self, want: int, dtypes: bytes) -> Route:
        return self._plan_of(dtypes).route(want)

    def _rounds(self, iterations: int | range) -> range:
        return arguments.rounds_of(self._only_forest, iterations)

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
        route = self._plan_for(rows).route(want)
        return score(
            route,
            rows,
            rounds,
            arguments.margin_of(route.forest, base_margin, rounds, rows.n_rows),
            threads,
            out,
            X,
        )


class _Plan:
    """A model bound to the kernels, for input of certain dtypes."""

    def __init__(self, ensemble: Ensemble, dtypes: bytes) -> None:
        self._known: dict[int, Route] = {}
        self._explainer: ModelExplainer | None = None
        self.routes: Routes | Combined
        if ensemble.is_bare:
            self.routes = Routes(ensemble.link)
        else:
            with importing:
                from leaves_py.model.combined import routes_of

            self.routes = routes_of(ensemble, dtypes)

    def route(self, want: int) -> Route:
        if want not in self._known:
            self._known[want] = self.routes.route(Want(want))
        return self._known[want]

    def explainer(self, model: Model) -> "ModelExplainer":
        if self._explainer is None:
            with importing:
                from leaves_py.explaining.whole import ModelExplainer

            routes, schema = self.routes, model._ensemble.schema
            self._explainer = ModelExplainer(
                schema, routes.terms(), routes.dense, routes.used, routes.reading.precision, model.categories
            )
        return self._explainer
