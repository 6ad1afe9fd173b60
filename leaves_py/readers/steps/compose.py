"""The one dispatch from a transformer to its reader, and the transformers that hold others.

`framed` says whether what follows a transformer takes a frame, in which each column keeps its dtype.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from leaves_py.readers.objects.members import is_pipeline, is_sampler
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps import encoders, foreign, imputers, numeric, selectors
from leaves_py.readers.steps.attributes import fitted, names_in, places_of, refusal, setting
from leaves_py.readers.steps.columns import Columns

_READERS: dict[str, Callable[[Part, Columns], Columns]] = {
    "SimpleImputer": imputers.read_simple,
    "KNNImputer": imputers.read_neighbours,
    "MissingIndicator": imputers.read_indicator,
    "StandardScaler": numeric.read_standard,
    "MinMaxScaler": numeric.read_min_max,
    "MaxAbsScaler": numeric.read_max_abs,
    "RobustScaler": numeric.read_robust,
    "PowerTransformer": numeric.read_power,
    "QuantileTransformer": numeric.read_quantile,
    "KBinsDiscretizer": numeric.read_bins,
    "Binarizer": numeric.read_binarizer,
    "FunctionTransformer": numeric.read_function,
    "OneHotEncoder": encoders.read_one_hot,
    "OrdinalEncoder": encoders.read_ordinal,
    "TargetEncoder": encoders.read_target,
    "LabelEncoder": encoders.read_label_encoder,
    "DictVectorizer": encoders.read_vectorizer,
}
_BYTES_A_COLUMN = 32  # charged to the file's budget, so that a small one cannot ask for much work
# Attributes with an item for each column, for the releases that do not store the count.
_PER_COLUMN = (
    "categories_",
    "statistics_",
    "scale_",
    "center_",
    "lambdas_",
    "bin_edges_",
)


def flattened(step: Part) -> list[Part]:
    """The steps that a pipeline stands for when it predicts, or else the step itself."""
    if step.value is None or isinstance(step.value, str) or is_sampler(step):
        return []
    if step.class_in("sklearn") == "FrozenEstimator":
        return flattened(step.field("estimator"))
    if not is_pipeline(step):
        return [step]
    return [inner for pair in step.field("steps").items() for inner in flattened(pair.several(2)[1])]


def inputs_of(steps: Sequence[Part]) -> Sequence[str | None] | None:
    """The name, if it has one, of each column that these steps take. None if they would take any."""
    for step in steps:
        kind = step.class_in("sklearn")
        if kind == "DictVectorizer":
            return list(encoders.vectorized(step))
        if kind == "FeatureUnion":
            found = (inputs_of(flattened(member)) for _, member, _ in _branches(step))
            if own := next(filter(None, found), None):
                return own
        elif names := names_in(step, foreign.keys_in(step) if foreign.is_foreign(step) else None):
            return names
        elif count := step.get("n_features_in_", "_n_features", "_dim"):
            step.budget.spend(_BYTES_A_COLUMN * count.count())
            return [None] * count.count()
        elif kind in selectors.SUPPORTS:
            return [None] * len(selectors.SUPPORTS[kind](step))
        elif kind and (each := step.get(*_PER_COLUMN)):
            return [None] * len(each.items())
    return None


def chain(steps: Sequence[Part], columns: Columns, *, framed: bool) -> Columns:
    for place, step in enumerate(steps):
        taken = inputs_of(steps[place + 1 :])
        columns = _transformed(step, columns, framed=framed if taken is None else None not in taken)
    return columns


def _transformed(step: Part, columns: Columns, *, framed: bool) -> Columns:
    kind = step.class_in("sklearn")
    step.budget.count_model(step.value)
    step.budget.spend(_BYTES_A_COLUMN * len(columns))
    if (taken := inputs_of([step])) is not None:
        if len(taken) != len(columns):
            raise step.damaged(f"was fitted on {len(taken):,} columns, but is given {len(columns):,}")
        columns = columns if None in taken else columns.named(taken)
    if kind in ("ColumnTransformer", "FeatureUnion"):
        return _read_branches(step, columns, framed=framed)
    if kind in selectors.SUPPORTS:
        return selectors.read_selector(step, columns if framed else columns.cast("common"))
    if foreign.is_foreign(step):
        return foreign.read_foreign(step, columns).cast("each" if framed else "frame")
    if kind not in _READERS or "transform" in step.state:
        raise refusal(step, "is not among those that can be read")
    return _READERS[kind](step, columns)


def _branches(step: Part) -> list[tuple[str, Part, Part | None]]:
    """The name, transformer and columns of each branch that is not dropped."""
    listed = step.get("transformer_list") or fitted(step, "transformers_")
    return [
        (name.text(), member, chosen[0] if chosen else None)
        for name, member, *chosen in (branch.several(2, 3) for branch in listed.items())
        if member.value is not None and not (isinstance(member.value, str) and member.value == "drop")
    ]


def _read_branches(step: Part, columns: Columns, *, framed: bool) -> Columns:
    weights, parts = step.get("transformer_weights"), []
    for name, member, chosen in _branches(step):
        if not len(own := columns if chosen is None else columns.take(_places(chosen, columns))):
            continue
        own = chain(flattened(member), own, framed=framed)
        if weight := weights and weights.get(name):
            own = own.arithmetic("multiply", weight.number(), rounded=True)
        if setting(step, "verbose_feature_names_out") in (None, True):
            own = own.named(inner and f"{name}__{inner}" for inner in own.names)
        parts.append(own if framed else own.cast("frame"))
    is_union, none = step.short_name == "FeatureUnion", columns.take([])
    if any(part.sparse for part in parts) if is_union else setting(step, "sparse_output_"):
        parts = [part if part.sparse else part.cast("each", "sparse") for part in parts]
        return replace(none.beside(*parts).cast("common"), sparse=True)
    whole = none.beside(*parts)
    if is_union:  # which passes sparse input on
        return replace(whole if framed else whole.cast("common"), sparse=False)
    return whole.cast("each" if framed else "common", "dense")


def _places(chosen: Part, columns: Columns) -> Sequence[int]:
    """A ColumnTransformer's choice of columns: by position, name or mask, alone, listed or as a slice."""
    by_name = {name: place for place, name in enumerate(columns.names)}

    def named(key: object) -> int:
        if not isinstance(key, str) or key not in by_name:
            raise chosen.damaged(f"names the column {key!r:.100}, which is not there")
        return by_name[key]

    if isinstance(span := chosen.value, slice):
        start, stop, stride = (
            chosen.child(end, "slice").label() for end in (span.start, span.stop, span.step)
        )
        if isinstance(start, str) or isinstance(stop, str):  # which includes its last column
            start, stop, stride = start and named(start), stop and named(stop) + 1, None
        if stride == 0 or not all(end is None or isinstance(end, int) for end in (start, stop, stride)):
            raise chosen.damaged("is not a slice of columns")
        return range(len(columns))[slice(start, stop, stride)]  # type: ignore[arg-type]
    if isinstance(chosen.value, str | int):
        chosen = chosen.child([chosen.value], 0)
    keys = chosen.labels()
    if keys and isinstance(keys[0], bool) and len(keys) == len(columns):
        return [place for place, kept in enumerate(keys) if kept]
    return list(map(named, keys)) if keys and isinstance(keys[0], str) else places_of(chosen, len(columns))
