"""`Estimator`: a model with scikit-learn's conventions, to stand in for what `joblib.load` gave."""

from typing import Any

import numpy as np

from leaves_py.errors import InputError, LeavesError
from leaves_py.explaining.importance import as_the_trainer_weighs
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.head import Head, Want
from leaves_py.forest.heads import OneVsRest, Targets
from leaves_py.forest.labels import as_answer
from leaves_py.forest.link import Link
from leaves_py.model.model import Model
from leaves_py.runtime.lazy import importing


class Estimator:
    """Made by `Model.as_estimator`. It is fitted, and has only the methods that its model can answer."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __repr__(self) -> str:
        return f"{self.model!r}.as_estimator()"

    def predict(self, X: Any) -> Any:
        """Labels for a classifier, 1 for an inlier and -1 for an outlier, and otherwise the predictions."""
        if self._estimator_type == "outlier_detector":
            return np.where(self.decision_function(X) < 0, -1, 1)[()]
        return self.model.predict(X) if self._estimator_type == "regressor" else self.model.predict_class(X)

    @property
    def predict_proba(self) -> Any:
        """(n, classes); a list of those, one for each target, where scikit-learn gives a list."""
        self._require(Want.PROBABILITY, "predict_proba")
        return _named(self._probabilities, "predict_proba")

    @property
    def predict_log_proba(self) -> Any:
        probabilities = self.predict_proba
        return _named(lambda X: np.log(probabilities(X)), "predict_log_proba")

    @property
    def decision_function(self) -> Any:
        if self._estimator_type == "outlier_detector":
            return _named(self._outlier_decision, "decision_function")
        if isinstance(self._head, Link) and self._head.forest.average == "raw":
            raise AttributeError("a forest has no decision_function; use predict_proba")
        self._require(Want.DECISION, "decision_function")
        return _named(lambda X: self.model._ask(Want.DECISION, X), "decision_function")

    @property
    def score_samples(self) -> Any:
        if self._estimator_type != "outlier_detector":
            raise AttributeError("only an isolation forest has score_samples")
        return self.model.predict

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of a classifier, or the mean R² of a regressor's outputs."""
        found = np.asarray(self.predict(X))
        found, y = found.reshape(len(found), -1), np.asarray(y).reshape(len(y), -1)
        if found.shape != y.shape:
            raise InputError(f"y has the shape {y.shape}, but the predictions have {found.shape}")
        if self._estimator_type != "regressor":
            return float(np.average((found == y).all(axis=1), weights=sample_weight))
        errors = (y - other for other in (found, np.average(y, 0, sample_weight)))
        left, whole = (np.average(np.square(error, dtype=np.float64), 0, sample_weight) for error in errors)
        return float(np.where(whole == 0, left == 0, 1 - left / np.where(whole == 0, 1, whole)).mean())

    def fit(self, X: Any, y: Any = None, **options: Any) -> "Estimator":
        """Refuses. Scikit-learn's tools take only objects that have this method."""
        raise InputError("a loaded model cannot be fitted again; fit the original estimator, and load that")

    @property
    def classes_(self) -> Any:
        head = self._head
        if self._estimator_type != "classifier":
            raise AttributeError("the model is not a classifier, so it has no classes_")
        labels = list(map(as_answer, head.labels))
        classes = np.array(labels, object if any(isinstance(label, str) for label in labels) else None)
        if self._sizes is None:
            return classes if head.n_targets == 1 else np.arange(head.n_targets)
        return (
            np.split(classes, starts_of(self._sizes)[1:-1])
            if head.task != "binary"
            else [classes] * head.n_targets
        )

    @property
    def n_features_in_(self) -> int:
        return self.model.n_features

    @property
    def feature_names_in_(self) -> Array:
        if self.model.feature_names is None:
            raise AttributeError("the model was trained without feature names")
        return np.array(self.model.feature_names, object)

    @property
    def feature_importances_(self) -> Array:
        """As the trainer's estimator gives them; for CatBoost, each feature's share of the splits."""
        try:
            return as_the_trainer_weighs(
                self.model._routes.fed_terms(), self.n_features_in_, self.model.trainer
            )
        except LeavesError as error:
            raise AttributeError(str(error)) from None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"model": self.model}

    def __sklearn_clone__(self) -> "Estimator":
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Any:
        with importing:
            from sklearn import utils

        kind = self._estimator_type
        return utils.Tags(
            estimator_type=kind,
            target_tags=utils.TargetTags(required=kind != "outlier_detector"),
            classifier_tags=utils.ClassifierTags() if kind == "classifier" else None,
            regressor_tags=utils.RegressorTags() if kind == "regressor" else None,
            input_tags=utils.InputTags(allow_nan=True, sparse=True, categorical=True, string=True),
        )

    @property
    def _estimator_type(self) -> str:
        if isinstance(self._head, Link) and self._head.transform == "isolation":
            return "outlier_detector"
        return "regressor" if self._head.task == "regression" else "classifier"

    @property
    def _head(self) -> Head:
        return self.model._ensemble.head

    @property
    def _sizes(self) -> list[int] | None:
        """The number of classes of each target, where scikit-learn answers with a list."""
        head = self._head
        if isinstance(head, Targets) and not isinstance(head, OneVsRest):
            return [member.n_answers for member in head.members]
        lists = isinstance(head, Link) and head.trainer == "scikit-learn" and head.n_targets > 1
        return [2] * head.n_targets if lists else None

    def _require(self, want: Want, name: str) -> None:
        try:
            self._head.require_classes()
            self.model._route(want, b"")
        except LeavesError as error:
            raise AttributeError(f"the model has no {name}: {error}") from None

    def _probabilities(self, X: Any) -> Any:
        found = self.model.predict_proba(X)
        if self._sizes is None:
            return found
        if found.shape[-1] == sum(self._sizes):
            return np.split(found, starts_of(self._sizes)[1:-1], axis=-1)
        return [np.stack([1 - yes, yes], axis=-1) for yes in found.T]

    def _outlier_decision(self, X: Any) -> Any:
        if not (offset := self.model._ensemble.link.class_threshold):
            raise InputError("this file does not hold the forest's offset_; load the estimator's own file")
        return self.model.predict(X) - offset


def _named(function: Any, name: str) -> Any:
    """Scikit-learn tells methods apart by their names."""

    def method(X: Any) -> Any:
        return function(X)

    method.__name__ = name
    return method
