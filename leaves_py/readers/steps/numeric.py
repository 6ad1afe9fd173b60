"""Reads the transformers of numbers: scalers, power and quantile transforms, bins and functions."""

from typing import Any, get_args

import numpy as np

from leaves_py.forest.arrays import Array
from leaves_py.forest.steps.arithmetic import Arithmetic, Function, FunctionName, Power, Quantiles
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.attributes import each_of, fitted, numbers_of, output_type, refusal, setting
from leaves_py.readers.steps.columns import Columns
from leaves_py.readers.steps.draft import lookup

QUANTILE_MARGIN = 1e-7  # scikit-learn's BOUNDS_THRESHOLD
NORMAL_LIMITS = -5.199337582605575, 5.19933758270342  # the normal quantiles at that margin
_UNCHANGED = {
    "numpy.asarray",
    "numpy.array",
    "numpy.copy",
    "numpy.positive",
    "pandas.DataFrame",
    "pandas.core.frame.DataFrame",
}


def _divided(columns: Columns, scale: Array, *, rounded: bool = False) -> Columns:
    if columns.sparse:
        return columns.arithmetic("multiply", 1 / scale)
    operand, reciprocal = scale.astype(np.float64), (1 / scale).astype(np.float64)
    return columns.computed(
        Arithmetic, operation="divide", operand=operand, reciprocal=reciprocal, rounds_operand=rounded
    )


def _clipped(columns: Columns, low: float, high: float) -> Columns:
    return columns.arithmetic("maximum", low, rounded=True).arithmetic("minimum", high, rounded=True)


def read_standard(step: Part, columns: Columns) -> Columns:
    fitted(step, "n_samples_seen_", "scale_", "mean_")
    columns, rounded = columns.cast("float"), step.release() >= (1, 8)
    if setting(step, "with_mean"):
        columns = columns.arithmetic(
            "subtract", numbers_of(step.field("mean_"), len(columns)), rounded=rounded
        )
    if setting(step, "with_std"):
        columns = _divided(columns, numbers_of(step.field("scale_"), len(columns)), rounded=rounded)
    return columns


def read_min_max(step: Part, columns: Columns) -> Columns:
    scale, least = (
        numbers_of(fitted(step, "scale_"), len(columns)),
        numbers_of(step.field("min_"), len(columns)),
    )
    columns = columns.cast("float").arithmetic("multiply", scale).arithmetic("add", least)
    return (
        _clipped(columns, *numbers_of(step.field("feature_range"), 2)) if setting(step, "clip") else columns
    )


def read_max_abs(step: Part, columns: Columns) -> Columns:
    columns = _divided(columns.cast("float"), numbers_of(fitted(step, "scale_"), len(columns)))
    return _clipped(columns, -1, 1) if setting(step, "clip") else columns


def read_robust(step: Part, columns: Columns) -> Columns:
    columns = columns.cast("float")
    if setting(step, "with_centering"):
        columns = columns.arithmetic("subtract", numbers_of(fitted(step, "center_"), len(columns)))
    if setting(step, "with_scaling"):
        columns = _divided(columns, numbers_of(fitted(step, "scale_"), len(columns)))
    return columns


def read_power(step: Part, columns: Columns) -> Columns:
    exponent, method = numbers_of(fitted(step, "lambdas_"), len(columns)), setting(step, "method")
    if method != "box-cox":
        method = "yeo-johnson" if step.release() >= (1, 9) else "yeo-johnson by powers"
    columns = columns.cast("float").computed(Power, method=method, exponent=exponent)
    return read_standard(step.field("_scaler"), columns) if setting(step, "standardize") else columns


def read_quantile(step: Part, columns: Columns) -> Columns:
    quantiles = fitted(step, "quantiles_").array("f", 2).T.astype(np.float64)
    if columns.sparse:
        raise refusal(step, "cannot be read after a step whose output is sparse")
    if step.release() < (0, 21):
        raise refusal(step, "is from a release before 0.21, whose arithmetic differs")
    normal = setting(step, "output_distribution") == "normal"
    columns = columns.cast("float").computed(
        Quantiles,
        quantiles=quantiles,
        shares=step.field("references_").floats(),
        margin=QUANTILE_MARGIN * normal,
    )
    return _clipped(columns.computed(Function, name="normal_quantile"), *NORMAL_LIMITS) if normal else columns


def read_bins(step: Part, columns: Columns) -> Columns:
    edges = [own.floats()[1:-1] for own in each_of(fitted(step, "bin_edges_"), len(columns))]
    columns.refuse_nulls()
    columns = columns.cast("float")
    if step.get("dtype") is not None:
        columns.use_as_numbers()
        columns = columns.cast("float32" if output_type(step) == "f" else "float64")
    if step.release() < (1, 1):  # a value just below an edge was counted as on it
        columns = columns.computed(Function, name="tolerant")
    distinct = [np.unique(own) for own in edges]
    tables = [
        (keys, np.append(0, np.searchsorted(own, keys, "right")))
        for keys, own in zip(distinct, edges, strict=True)
    ]
    columns = columns.computed(lookup, tables=tables, null=np.nan, dtype=None)
    if (encode := setting(step, "encode")) == "ordinal":
        return columns
    names = [
        name and f"{name}_{i:.1f}"
        for name, own in zip(columns.names, edges, strict=True)
        for i in range(len(own) + 1)
    ]
    columns = columns.one_hot([range(len(own) + 1) for own in edges], None).named(names)
    return columns.cast("each", "sparse" if encode == "onehot" else "dense")


def read_binarizer(step: Part, columns: Columns) -> Columns:
    columns.refuse_nulls()
    columns = columns.cast("common").arithmetic("greater", step.field("threshold").number(), rounded=True)
    return columns.cast("each", "sparse") if columns.sparse else columns


def read_function(step: Part, columns: Columns) -> Columns:
    if setting(step, "validate"):
        columns.refuse_nulls()
        columns = columns.cast("common")
    if (function := step.get("func")) is None:
        return columns
    name: Any = function.global_name or ""
    arguments = step.get("kw_args")
    if arguments is not None and arguments.pairs():
        raise refusal(step, f"passes arguments to {name or 'its function'}, which cannot be read")
    if name in _UNCHANGED:
        return columns
    if step.get("feature_names_in_") is None and not columns.are_raw:
        columns = columns.cast("common")
    if name in ("numpy.float32", "numpy.float64"):
        columns.use_as_numbers()
        return columns.cast(name.removeprefix("numpy."))
    if name == "numpy.negative":
        return columns.arithmetic("multiply", -1)
    if name.startswith("numpy.") and name.removeprefix("numpy.") in get_args(FunctionName):
        return columns.computed(Function, name=name.removeprefix("numpy."))
    raise refusal(
        step, f"calls {name or 'a function of its own'}, which is not a monotone function of NumPy's"
    )
