"""`dummies=`: reads what `pandas.get_dummies` did off the names of the columns that it made."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from leaves_py.errors import InputError
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.schema import Label
from leaves_py.readers.steps.columns import Encoding

Dummies = dict[str, tuple[str, Encoding]]  # by name: the raw column, and what its labels become


def read_dummies(ensemble: Ensemble, raw: Sequence[str], known: Sequence[str], *, scaled: bool) -> Dummies:
    """`known` are the transformers' names. `scaled` says that one without names changes every feature."""
    schema, found = ensemble.schema, {}
    joined = schema.feature_names if schema.joins_words else ()
    others = {*raw, *(() if scaled else _not_flags(ensemble, known))}
    for source in sorted(raw, key=len, reverse=True):
        texts = {}
        for name in dict.fromkeys((*known, *(schema.feature_names or ()))):
            stem = source.replace(" ", "_") if joined and name not in known else source
            if name.startswith(f"{stem}_") and name not in found and name not in others:
                texts[name] = name[len(stem) + 1 :]
        if not texts:
            raise InputError(
                f"dummies names {source!r}, but no feature's name starts with {source + '_'!r}",
                option="dummies" if schema.feature_names else "feature_names",
                remedy="" if schema.feature_names else "Load the model with feature_names=[...]",
            )
        labels = _labels([text for text in texts.values() if text != "nan"])
        for name, text in texts.items():
            joins = bool(joined) and name not in known
            values: dict[Label | None, float] = {} if text == "nan" else {labels[text]: 1.0}
            found[name] = source, Encoding(values, float(text == "nan"), 0.0, joins_words=joins)
    return found


def _not_flags(ensemble: Ensemble, known: Sequence[str]) -> set[str]:
    """The features that the trees split where no column of zeros and ones would be, such as `city_size`."""
    if not ensemble.is_bare or (names := ensemble.schema.feature_names) is None:
        return set()
    trees = ensemble.forest.trees
    # To set holes apart, trainers split at a huge threshold, or just past the last value.
    outside = (np.abs(trees.threshold - 0.5) > 1.6) & (np.abs(trees.threshold) < 1e30)
    return {names[feature] for feature in np.unique(trees.feature[outside]) if feature < len(names)} - set(
        known
    )


def _labels(texts: Sequence[str]) -> dict[str, Label]:
    """The values that pandas would print as these texts."""
    for kind in (int, float, {"True": True, "False": False}.get):
        with suppress(ValueError):
            if all(str(kind(text)) == text != "None" for text in texts):
                return {text: kind(text) for text in texts}  # type: ignore[misc]
    return {text: text for text in texts}
