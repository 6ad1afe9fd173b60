"""What was done to the target in training, as the steps that undo it."""

from dataclasses import replace
from typing import Any, get_args

import numpy as np

from leaves_py.errors import InputError, ModelError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.heads import Inverse, Rescaled
from leaves_py.forest.heads.inverse import Function
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.wrappers.members import Read, described

_NAMED: dict[str, Function] = {"log": "exp", "log1p": "expm1"}
_FUNCTIONS = {"numpy": get_args(Function), "scipy": ("exp10", "expit", "expm1", "exp2")}
# For each scaler: an operation, the attribute that holds its operand, and the option that turns it off.
_SCALERS: dict[str, list[tuple[Any, str, str]]] = {
    "StandardScaler": [("multiply", "scale_", "with_std"), ("add", "mean_", "with_mean")],
    "RobustScaler": [("multiply", "scale_", "with_scaling"), ("add", "center_", "with_centering")],
    "MinMaxScaler": [("subtract", "min_", ""), ("divide", "scale_", "")],
    "MaxAbsScaler": [("multiply", "scale_", "")],
}


def read_transformed_target(model: Part, read: Read) -> Ensemble:
    return _rescaled(read(model.fitted("regressor_")), _inverses(model.field("transformer_")))


def with_target(ensemble: Ensemble, target: str | Part) -> Ensemble:
    if ensemble.head.task != "regression":
        raise InputError("target is for regressors; give a classifier's labels as classes", option="target")
    if isinstance(target, str) and target not in _NAMED:
        raise InputError(f"target must be 'log', 'log1p' or a fitted scaler, not {target!r}", option="target")
    inverses = [Inverse(kind=_NAMED[target])] if isinstance(target, str) else _inverses(target)
    if not all(inverse.fits(n_outputs := ensemble.head.n_outputs) for inverse in inverses):
        raise InputError(
            f"the target's scaler was not fitted on the model's {n_outputs} outputs", option="target"
        )
    return _rescaled(ensemble, inverses)


def _rescaled(ensemble: Ensemble, inverses: list[Inverse]) -> Ensemble:
    head = ensemble.head
    fields = described(head.objective, [head], None)
    return replace(ensemble, head=Rescaled(inverses=tuple(inverses), **fields)) if inverses else ensemble


def _inverses(transformer: Part) -> list[Inverse]:
    def is_on(option: str) -> bool:
        return (found := transformer.get(option)) is None or bool(found.integer())

    def by(kind: Any, name: str) -> Inverse:
        return Inverse(kind=kind, operand=transformer.fitted(name).floats()[None])

    match transformer.class_in("sklearn"):
        case scaler if scaler in _SCALERS:
            return [by(kind, name) for kind, name, option in _SCALERS[scaler] if is_on(option)]
        case "PowerTransformer":
            power = by(
                "box-cox" if transformer.field("method").text() == "box-cox" else "yeo-johnson", "lambdas_"
            )
            return [*(_inverses(transformer.field("_scaler")) if is_on("standardize") else ()), power]
        case "QuantileTransformer":
            quantiles = transformer.fitted("quantiles_").array("f", 2).astype(np.float64)
            normal = transformer.field("output_distribution").text() == "normal"
            return [Inverse(kind="normal_cdf")] * normal + [Inverse(kind="quantiles", operand=quantiles)]
        case "Pipeline":
            steps = [pair.several(2)[1] for pair in transformer.field("steps").items()]
            steps = [step for step in steps if step.value is not None and not isinstance(step.value, str)]
            return [inverse for step in reversed(steps) for inverse in _inverses(step)]
        case "FunctionTransformer":
            if (function := transformer.get("inverse_func")) is None:
                return []
            name = function.global_name or "a function"
            kind: Any = name.rpartition(".")[2]
            options = transformer.get("inv_kw_args")
            if kind in _FUNCTIONS.get(name.partition(".")[0], ()) and not (options and options.pairs()):
                return [Inverse(kind=kind)]
        case _:
            name = transformer.short_name
    raise ModelError(
        f"the target is restored by {name}, which is not supported",
        option="unpack",
        remedy="Load leaves_py.unpack(source)['regressor'], and restore its predictions yourself",
    )
