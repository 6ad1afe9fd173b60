"""`Routes`: how each method of a model is answered by the kernels of one forest."""

import math
from typing import TYPE_CHECKING

from leaves_py.engine.engine import scorer_of
from leaves_py.errors import InputError, ModelError
from leaves_py.explaining.term import Term
from leaves_py.forest.head import Want
from leaves_py.forest.link import Link
from leaves_py.model._calls import Route
from leaves_py.runtime.lazy import cached_property

if TYPE_CHECKING:
    from leaves_py.engine._kernels import Scorer
    from leaves_py.model._calls import Form


class Routes:
    def __init__(self, link: Link) -> None:
        self._link, self.predicted = link, link.predicted()
        self.scorer = scorer_of(self.predicted)
        self.reading, self.used = link.forest.reading, link.forest.used_features
        self.dense = self.scorer.reader.dense

    def terms(self) -> list[Term]:
        return [Term(self.predicted.forest, self.dense)]

    fed_terms = terms

    @cached_property
    def _whole(self) -> "Scorer":
        return self.scorer if self.predicted is self._link else scorer_of(self._link)

    def prepare(self) -> None:
        self.scorer.prepare()
        self._whole.prepare()

    def route(self, want: Want) -> Route:
        link, dtype = self._link, self._link.forest.base.dtype
        if want == Want.LEAF_NUMBERS and link.forest.linear_model is not None:
            raise ModelError("a linear model has no leaves")
        if want in (Want.RAW, Want.LEAF_NUMBERS, Want.DECISION):
            return Route(
                self.scorer, Want.RAW if want == Want.DECISION else want, self.predicted.forest, dtype
            )
        if want == Want.PROBABILITY and link.objective == "custom" and link.task != "regression":
            raise InputError(
                "the model was trained with a custom objective, whose probabilities are not known",
                option="raw",
                remedy="Apply your own link function to predict(X, raw=True)",
            )
        by_score = want == Want.CLASS and link.class_rule != "probability"
        if link.transform == "unknown" and not by_score:
            raise ModelError(
                "this file has lost its objective, so it gives raw scores only",
                option="raw",
                remedy="Use raw=True in predict",
            )
        if want == Want.PREDICTION:
            return Route(self.scorer, want, self.predicted.forest, dtype)
        link.require_classes()
        if want == Want.PROBABILITY and not link.has_probabilities:
            cause = f"a {link.objective} has no probabilities"
            raise InputError(cause, option="predict_class", remedy="Use predict_class")
        lone, binary = link.forest.n_outputs == 1, link.task == "binary" and link.predicted_output is None
        if want == Want.PROBABILITY:
            form: Form = "as scored" if not lone else "both classes" if binary else "one class"
            return Route(self._whole, want, link.forest, dtype, form)

        scores = self._whole, Want.RAW if by_score else Want.PREDICTION, link.forest, dtype
        labels = link.classes or tuple(range(2 if binary else max(link.forest.n_outputs, 2)))
        if not binary and not lone:
            indexed = link.transform == "argmax" and not by_score
            return Route(*scores, "indexed" if indexed else "highest", labels)
        # Nothing is above the threshold of a model that was trained on one class.
        threshold = math.inf if not binary else link.class_threshold if by_score else 0.5
        if link.class_rule == "nonnegative_score" and binary:
            threshold = math.nextafter(threshold, -math.inf)
        return Route(*scores, "above", labels, threshold)
