"""The attributes that transformers have in common, across releases."""

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array
from leaves_py.forest.steps.choices import TypeCharacter
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.objects.remedies import remedy


def refusal(step: Part, why: str) -> ModelError:
    return ModelError(f"the step {step.class_name} {why}", option="unpack", remedy=remedy(step))


def fitted(step: Part, *names: str) -> Part:
    if (found := step.get(*names)) is None:
        raise ModelError(f"the {step.short_name} is not fitted. Call `fit` before loading or saving it.")
    return found


def setting(step: Part, *names: str) -> object:
    """The first of these attributes that is there, if it is a number, a text or a truth value."""
    found = step.get(*names)
    return None if found is None else found.value if isinstance(found.value, str | int | float) else found


def each_of(part: Part, count: int) -> list[Part]:
    """One item for each of `count` columns."""
    if len(found := part.items()) != count:
        raise part.damaged(f"describes {len(found)} columns, not {count}")
    return found


def numbers_of(part: Part, count: int) -> Array:
    """One for each of `count` columns: float32 if they were stored so, and else float64."""
    if len(found := part.floats()) != count:
        raise part.damaged(f"describes {len(found)} columns, not {count}")
    return found.astype(np.float32) if getattr(part.value, "dtype", None) == np.float32 else found


def places_of(part: Part, count: int) -> list[int]:
    """Positions among `count` columns, which may be counted from the end."""
    places = [item.integer() for item in part.items()]
    if not all(-count <= place < count for place in places):
        raise part.damaged(f"names a column beyond the {count} that there are")
    return [place % count for place in places]


def output_type(step: Part) -> TypeCharacter:
    """The step's `dtype`. An integer of 32 bits or more mixes with floats as float64 does."""
    character = "d" if (dtype := step.get("dtype")) is None else dtype.dtype().char
    return character if character in "?bBhHef" else "d"  # type: ignore[return-value]


def names_in(step: Part, keys: tuple[object, ...] | None) -> tuple[str, ...] | None:
    """The names of the columns that the step was fitted on, if all were text."""
    found = step.get("feature_names_in_", "_feature_names_in", "_df_columns")
    names = keys or (() if found is None else found.labels_and_nulls())
    texts = tuple(name for name in names if isinstance(name, str))
    return texts if texts and len(texts) == len(names) else None
