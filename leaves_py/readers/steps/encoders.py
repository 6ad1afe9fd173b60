"""Reads scikit-learn's encoders of labels."""

import math
from collections import defaultdict
from dataclasses import replace

from leaves_py.forest.schema import UNSEEN_CODE, Label
from leaves_py.readers.objects.parts import Part
from leaves_py.readers.steps.attributes import each_of, fitted, numbers_of, output_type, refusal, setting
from leaves_py.readers.steps.columns import Columns, Encoding
from leaves_py.readers.steps.features import is_null

Categories = tuple[Label | None, ...]


def _categories(step: Part, columns: Columns) -> list[Categories]:
    return [own.labels_and_nulls() for own in each_of(fitted(step, "categories_"), len(columns))]


def _groups(step: Part, count: int) -> list[list[int] | None]:
    """For each column with infrequent labels, the index of each label. The infrequent share the last."""
    if not setting(step, "_infrequent_enabled"):
        return [None] * count
    return [
        None if own.value is None else [item.count() for item in own.items()]
        for own in each_of(step.field("_default_to_infrequent_mappings"), count)
    ]


def read_one_hot(step: Part, columns: Columns) -> Columns:
    if step.release() < (0, 22) and (step.release() < (0, 20) or setting(step, "_legacy_mode")):
        raise refusal(step, "encodes integers by the rules of releases before 0.22")
    categories, unknown = _categories(step, columns), setting(step, "handle_unknown")
    found = step.get("_drop_idx_after_grouping", "drop_idx_")
    drops = [None] * len(columns) if found is None else [own.label() for own in each_of(found, len(columns))]
    encodings, indices, names = [], [], []
    for labels, groups, drop, name in zip(
        categories, _groups(step, len(columns)), drops, columns.names, strict=True
    ):
        shown = dict(zip(groups or range(len(labels)), labels, strict=False))
        unseen = None if unknown == "error" else -1
        if groups:
            shown[max(groups)] = "infrequent_sklearn"
            unseen = max(groups) if unknown in ("infrequent_if_exist", "warn") else unseen
        encodings.append(Encoding.of(labels, groups or range(len(labels)), unseen))
        indices.append([index for index in sorted(shown) if index != drop])
        names += [name and f"{name}_{shown[index]}" for index in indices[-1]]
    layout = "sparse" if setting(step, "sparse_output", "sparse") else "dense"
    return columns.encoded(encodings).one_hot(indices, output_type(step)).named(names).cast("each", layout)  # type: ignore[arg-type]


def read_ordinal(step: Part, columns: Columns) -> Columns:
    categories = _categories(step, columns)
    unseen = (
        step.field("unknown_value").number()
        if setting(step, "handle_unknown") == "use_encoded_value"
        else None
    )
    missing = math.nan if (found := step.get("encoded_missing_value")) is None else found.number()
    encodings = []
    for labels, groups in zip(categories, _groups(step, len(columns)), strict=True):
        # The groups leave out NaN, which is the last label.
        indices = [*(groups or range(len(labels))), missing]
        values = [missing if label != label else index for label, index in zip(labels, indices, strict=False)]
        encodings.append(Encoding.of(labels, values, unseen))
    return replace(columns.encoded(encodings, output_type(step)), sparse=False)


def read_target(step: Part, columns: Columns) -> Columns:
    categories, means = _categories(step, columns), fitted(step, "target_mean_").floats().tolist()
    spread = columns.take(place for place in range(len(columns)) for _ in means)
    encodings = [
        Encoding.of(
            labels := categories[i // len(means)],
            numbers_of(own, len(labels)).tolist(),
            means[i % len(means)],
        )
        for i, own in enumerate(each_of(step.field("encodings_"), len(spread)))
    ]
    if setting(step, "target_type_") == "multiclass":
        classes = [own.label() for own in each_of(step.field("classes_"), len(means))]
        spread = spread.named(name and f"{name}_{label}" for name in columns.names for label in classes)
    return spread.encoded(encodings)


def read_label_encoder(step: Part, columns: Columns) -> Columns:
    labels = fitted(step, "classes_").labels_and_nulls()
    encoding = Encoding.of(labels, range(len(labels)), None)
    if not any(map(is_null, labels)):  # `astype(str)`, which usually comes first, makes text of a hole
        encoding = encoding._replace(null=encoding.values.get("nan"))
    return columns.encoded([encoding] * len(columns))


def vectorized(step: Part) -> dict[str, dict[str | None, int]]:
    """For each key of a DictVectorizer's rows, the output of each label, and under None that of a number."""
    separator, found = step.field("separator").text(), defaultdict[str, dict[str | None, int]](dict)
    if not separator:
        raise refusal(step, "has no separator between a key and its label")
    for place, name in enumerate(fitted(step, "feature_names_").texts()):
        key, parted, label = name.partition(separator)
        found[key][label if parted else None] = place
    return found


def read_vectorizer(step: Part, columns: Columns) -> Columns:
    dtype, sparse = output_type(step), setting(step, "sparse")
    if not columns.are_raw or step.field("dtype").dtype().kind != "f":
        raise refusal(step, "can be read only as the first step, and with a float dtype")
    places, parts = [], []
    for number, outputs in enumerate(vectorized(step).values()):
        own, labels = columns.take([number]), [label for label in outputs if label is not None]
        if not labels:  # a zero that a row holds is stored, even in a sparse matrix
            own.use_as_numbers()
            own.each[0].feature.is_optional = True
            parts.append(own.cast("float32" if dtype == "f" else "float64", "dense"))
        else:
            own.each[0].feature.defaults.append(UNSEEN_CODE)
            indices = own.encoded([Encoding.of(labels, range(len(labels)), -1)])
            parts.append(
                indices.one_hot([range(len(labels))], dtype).cast("each", "sparse" if sparse else "dense")
            )
            if None in outputs:  # training had holes among the labels, and took each for the number NaN
                holes = own.encoded([Encoding({}, math.nan, 0)], dtype)
                parts.append(holes.cast("each", "sparse" if sparse else "dense"))
        places += [outputs[label] for label in (*labels, None) if label in outputs]
    found = columns.take([]).beside(*parts).take(sorted(range(len(places)), key=places.__getitem__))
    names = step.field("feature_names_").texts()
    return replace(found.named(names[place] for place in sorted(places)), sparse=bool(sparse))
