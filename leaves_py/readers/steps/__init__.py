"""Reads scikit-learn's pipelines and transformers, live or pickled, into the steps of a model."""

from collections.abc import Callable

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.columns import Columns
from leaves_py.readers.steps.compose import chain, flattened, inputs_of
from leaves_py.readers.steps.draft import Draft
from leaves_py.readers.steps.feeding import behind, joined, selected
from leaves_py.readers.steps.loose import with_preprocess

__all__ = ["joined", "read_pipeline", "selected", "with_preprocess"]


def read_pipeline(pipeline: Part, read: Callable[[Part], Ensemble]) -> Ensemble:
    if not (steps := flattened(pipeline)):
        raise ModelError(f"the {pipeline.path} holds no model")
    ensemble = read(steps.pop())
    if not steps:
        return ensemble
    schema, draft = ensemble.schema, Draft()
    names = inputs_of(steps) or schema.feature_names or [None] * schema.n_features
    framed = schema.feature_names is not None
    columns = chain(steps, Columns(draft, draft.raw(names)), framed=framed)
    if not framed and ensemble.head.trainer == "lightgbm":  # which reads an array of integers as float32
        columns = columns.cast("narrow")
    return behind(columns, ensemble)
