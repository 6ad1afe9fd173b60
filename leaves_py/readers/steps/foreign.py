"""Reads the encoders of `category_encoders` and `feature_engine` that are a table of labels.

Each takes a whole frame, changes the columns that it names, and passes the others on.
"""

import math
from collections.abc import Callable, Mapping, Sequence

from leaves_py.forest.schema import Label
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.attributes import fitted, refusal, setting
from leaves_py.readers.steps.columns import Columns, Encoding
from leaves_py.readers.steps.features import is_null

UNKNOWN, MISSING = -1, -2  # category_encoders' own codes
Key = Label | None


def keys_in(step: Part) -> tuple[Key, ...] | None:
    """The columns that an encoder was fitted on. Before 2.6, category_encoders kept only those it gives."""
    if (found := step.get("feature_names_in_")) is not None:
        return found.labels()
    if (given := step.get("feature_names")) is None or _invariant(step):
        return None
    coder = step.get("base_n_encoder") or step
    tables = _listed(coder) if coder.get("ordinal_encoder") and coder.short_name in _SPREADING else {}
    sources = {name.label(): key for key, table in tables.items() for name, _ in table.pairs()}
    return tuple(dict.fromkeys(sources.get(name, name) for name in given.labels()))


def _places(step: Part, columns: Columns, keys: Sequence[Key]) -> list[int]:
    """The columns of an array have their positions for names."""
    known = keys_in(step) or [place if name is None else name for place, name in enumerate(columns.names)]
    places: dict[Key, int] = {key: place for place, key in enumerate(known)}
    if len(known) != len(columns) or not places.keys() >= set(keys):
        raise refusal(step, "is from a release that does not keep the order of its columns")
    return [places[key] for key in keys]


def _encoded(step: Part, columns: Columns, encodings: Mapping[Key, Encoding]) -> Columns:
    places = _places(step, columns, list(encodings))
    return columns.put(places, columns.take(places).encoded(list(encodings.values())))


def _table(part: Part) -> tuple[dict[Key, float], float | None]:
    """The number of each label in a dict or Series, and that of a null if it has one."""
    found = [(key.label(), math.nan if one.value is None else one.number()) for key, one in part.pairs()]
    nulls = (number for label, number in found if is_null(label))
    return {label: number for label, number in found if not is_null(label)}, next(nulls, None)


def _listed(step: Part) -> dict[Key, Part]:
    return {one.field("col").label(): one.field("mapping") for one in fitted(step, "mapping").items()}


def _invariant(step: Part) -> set[Key]:
    found = setting(step, "drop_invariant") and step.get("invariant_cols", "drop_cols")
    return set(found.labels()) if isinstance(found, Part) else set()


def _lumped(encoding: Encoding, lumps: Part | None, key: Key) -> Encoding:
    """Rare labels take the number of their group."""
    values, null = dict(encoding.values), encoding.null
    for label, group in own.pairs() if lumps and (own := lumps.entries().get(key)) else ():
        number = encoding.values.get(group.label(), math.nan)
        if is_null(label.label()):
            null = number
        else:
            values[label.label()] = number
    return encoding._replace(values=values, null=null)


def _codes(step: Part, coder: Part) -> dict[Key, Encoding]:
    """What `coder`, the OrdinalEncoder that `step` is or starts with, makes of each column."""
    unknown, missing = setting(coder, "handle_unknown"), setting(coder, "handle_missing")
    if isinstance(unknown, Part) or isinstance(missing, Part) or (step.get("composite_cols")):
        raise refusal(step, "joins columns, or calls a function for labels that it does not know")
    unseen = unknown if isinstance(unknown, int | float) else UNKNOWN if unknown == "value" else math.nan
    hole = missing if isinstance(missing, int | float) else math.nan if missing == "return_nan" else MISSING
    refuses = setting(step, "handle_unknown") == "error"
    found = {}
    for key, mapping in _listed(coder).items():
        values, null = _table(mapping)
        codes = Encoding(values, None, None if refuses else unseen)
        codes = codes._replace(null=codes.unseen if null is None else null)
        codes = _lumped(codes, step.get("min_group_lumping_"), key).then(
            lambda c: hole if c == MISSING else c
        )
        found[key] = codes._replace(null=None) if setting(step, "handle_missing") == "error" else codes
    return found


def _read_ordinal(step: Part, columns: Columns) -> Columns:
    return _encoded(step, columns, _codes(step, step))


def _read_target(step: Part, columns: Columns) -> Columns:
    codes = _codes(step, fitted(step, "ordinal_encoder"))

    def encoding(key: Key, table: Part) -> Encoding:
        if key not in codes:
            raise table.damaged("is for a column that has no codes")
        numbers = _table(table)[0]
        return codes[key].then(lambda code: numbers.get(code, math.nan))

    tables = fitted(step, "mapping").entries()
    return _encoded(step, columns, {key: encoding(key, table) for key, table in tables.items()})


def _read_count(step: Part, columns: Columns) -> Columns:
    def rule(name: str, key: Key) -> object:
        found = step.field(f"_{name}").entries().get(key)
        return found and found.value

    def encoding(key: Key, table: Part) -> Encoding:
        (values, null), unknown = _table(table), rule("handle_unknown", key)
        # Only the releases that have an ordinal encoder inside know the rule "value".
        zero = (
            unknown == "value" and rule("handle_missing", key) != "return_nan" and step.get("ordinal_encoder")
        )
        unseen = (
            unknown if isinstance(unknown, int) else None if unknown == "error" else 0 if zero else math.nan
        )
        found = Encoding(values, unseen if null is None or math.isnan(null) else null, unseen)
        found = _lumped(
            _lumped(found, step.get("_min_group_categories"), key), step.get("min_group_lumping_"), key
        )
        return found._replace(null=None) if setting(step, "handle_missing") == "error" else found

    tables = fitted(step, "mapping").entries()
    return _encoded(step, columns, {key: encoding(key, table) for key, table in tables.items()})


def _read_spread(step: Part, columns: Columns) -> Columns:
    """A frame, with a row for each code, holds the columns that take the place of one."""
    coder = step.get("base_n_encoder") or step
    codes, tables = _codes(coder, fitted(coder, "ordinal_encoder")), _listed(coder)
    coded = _encoded(step, columns, codes)
    spread = dict(zip(_places(step, columns, list(tables)), tables.values(), strict=True))
    parts = []
    for place in range(len(coded)):
        made = [] if place not in spread else spread[place].pairs()
        own = coded.take([place] * len(made) if place in spread else [place])
        if made:
            rows = made[0][1].field("index").floats()
            own = own.encoded([_nonzero(rows.tolist(), series) for _, series in made])
            own = own.named(str(name.label()) for name, _ in made)
        parts.append(own)
    return columns.take([]).beside(*parts)


def _nonzero(codes: list[float], series: Part) -> Encoding:
    numbers = series.floats()
    if len(numbers) != len(codes):
        raise series.damaged("does not have a number for each code")
    values: dict[Key, float] = {codes[row]: numbers[row] for row in numbers.nonzero()[0].tolist()}
    return Encoding(values, values.get(MISSING, 0.0) if MISSING in codes else math.nan, 0.0)


_SPREADING = "OneHotEncoder", "BinaryEncoder", "BaseNEncoder"
_CATEGORY_ENCODERS: dict[str, Callable[[Part, Columns], Columns]] = {
    "OrdinalEncoder": _read_ordinal,
    "CountEncoder": _read_count,
    **dict.fromkeys(_SPREADING, _read_spread),
    **dict.fromkeys(("TargetEncoder", "WOEEncoder", "MEstimateEncoder", "JamesSteinEncoder"), _read_target),
}


def _read_engine_table(step: Part, columns: Columns) -> Columns:
    rule = setting(step, "unseen", "errors")
    unseen = step.field("_unseen").number() if rule == "encode" else None if rule == "raise" else math.nan
    null = unseen if setting(step, "missing_values") == "ignore" else None
    tables = fitted(step, "encoder_dict_").entries()
    return _encoded(
        step, columns, {key: Encoding(_table(one)[0], null, unseen) for key, one in tables.items()}
    )


def _read_engine_one_hot(step: Part, columns: Columns) -> Columns:
    """The new columns come last."""
    tables = {key: one.labels() for key, one in fitted(step, "encoder_dict_").entries().items()}
    places = _places(step, columns, list(tables))
    encodings = [Encoding({label: i for i, label in enumerate(own)}, None, -1) for own in tables.values()]
    made = columns.take(places).encoded(encodings).one_hot([range(len(own)) for own in tables.values()], "d")
    made = made.named(f"{key}_{label}" for key, own in tables.items() for label in own)
    return columns.take(sorted(set(range(len(columns))).difference(places))).beside(made)


def _read_engine_imputer(step: Part, columns: Columns) -> Columns:
    fills = fitted(step, "imputer_dict_").entries()
    places = _places(step, columns, list(fills))
    return columns.put(places, columns.take(places).filled(None, [fill.label() for fill in fills.values()]))


_FEATURE_ENGINE: dict[str, Callable[[Part, Columns], Columns]] = {
    "OneHotEncoder": _read_engine_one_hot,
    **dict.fromkeys(
        ("OrdinalEncoder", "MeanEncoder", "CountFrequencyEncoder", "WoEEncoder"), _read_engine_table
    ),
    **dict.fromkeys(
        ("MeanMedianImputer", "ArbitraryNumberImputer", "EndTailImputer", "CategoricalImputer"),
        _read_engine_imputer,
    ),
}


def is_foreign(step: Part) -> bool:
    return (
        step.class_in("category_encoders") in _CATEGORY_ENCODERS
        or step.class_in("feature_engine") in _FEATURE_ENGINE
    )


def read_foreign(step: Part, columns: Columns) -> Columns:
    if step.class_in("feature_engine"):
        return _FEATURE_ENGINE[step.short_name](step, columns)
    made, invariant = _CATEGORY_ENCODERS[step.short_name](step, columns), _invariant(step)
    if not all(isinstance(name, str) for name in invariant) or not invariant <= set(made.names):
        raise refusal(step, "drops columns whose names it does not keep")
    return made.take(place for place, name in enumerate(made.names) if name not in invariant)
