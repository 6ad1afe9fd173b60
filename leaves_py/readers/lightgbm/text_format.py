"""LightGBM's text format: a header, a block for each tree, and a trailer."""

import re

import numpy as np

from leaves_py.errors import ModelError
from leaves_py.forest.arrays import Array, starts_of
from leaves_py.forest.ensemble import Ensemble
from leaves_py.forest.forest import LinearLeaves
from leaves_py.forest.link import Transform
from leaves_py.forest.trees import Trees, run_of
from leaves_py.readers.lightgbm import common, forests
from leaves_py.readers.lightgbm._text import read_trees
from leaves_py.readers.parsing import _json
from leaves_py.readers.parsing._splits import lightgbm_splits
from leaves_py.readers.parsing._table import Table
from leaves_py.readers.parsing.fields import Field, check_numbering, damaged, member

KINDS = {
    **dict.fromkeys(("Tree", "num_leaves", "num_cat", "split_feature", "left_child", "right_child"), "i4"),
    **dict.fromkeys(("threshold", "leaf_value", "leaf_count", "internal_count"), "f8"),
    **{"split_gain": "f4", "decision_type": "u1", "cat_boundaries": "i4", "cat_threshold": "u4"},
    **{
        "is_linear": "u1",
        "leaf_const": "f8",
        "num_features": "i4",
        "leaf_features": "i4",
        "leaf_coeff": "f8",
    },
}
HEADER_END = re.compile(rb"\n(?:Tree=|end of trees|feature.importances:)")
SECOND_MODEL = re.compile(r"\nTree=0\r?\nnum_leaves=")
TRAILER = re.compile(r"end of trees|feature.importances:")
PARAMETER = re.compile(r"\[(\w+): ([\w.]*)\]")
CUT = "the file is cut short; copy or download it again"


def read(data: bytes) -> Ensemble:
    sections = parse(data)
    del data  # the caller may have handed over its only reference
    return build(*sections)


def parse(data: bytes) -> tuple[dict[str, str], Table, str]:
    """The header, the trees and the trailer. A caller can then free `data` before `build`."""
    if (hole := data.find(b"\0")) >= 0:
        raise damaged(f"byte {hole} of the text is zero")
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if (header_end := HEADER_END.search(data)) is None:
        raise ModelError(f"the LightGBM model ends in its header: {CUT}")
    lines = data[: header_end.start()].decode(errors="replace").split("\n")
    header = {key: value for key, _, value in (line.strip(" \t\r").partition("=") for line in lines)}
    table = Table("tree", {**KINDS, **({"internal_value": "f8"} if _is_early_forest(header) else {})})
    trailer = data[read_trees(data, header_end.start(), table) :].decode(errors="replace")
    return header, table, trailer


def build(header: dict[str, str], table: Table, trailer: str) -> Ensemble:
    n_features, n_outputs = common.read_sizes(header)
    if "tree_sizes" in header and (stated := len(header["tree_sizes"].split())) != table.n_rows:
        raise ModelError(
            f"the file announces {stated} trees, but holds {table.n_rows}: it is cut short or damaged; "
            "copy or download it again"
        )
    parameters, label_lists = _read_trailer(trailer, table.n_rows)
    _check_header(header, parameters)
    trees, categorical = _read_trees(table, n_outputs)
    if len(categorical) and label_lists is False and not parameters and _ends_early(trailer):
        raise ModelError(f"the LightGBM model ends before its parameters and category labels: {CUT}")

    def holds_predictions(transform: Transform) -> bool:
        if not _is_early_forest(header):
            return False
        # Files from before 2.2 have no version, another trailer, or fewer parameters.
        fewer = bool(parameters) and "refit_decay_rate" not in parameters
        if "version" not in header or not trailer.startswith("end of trees") or fewer:
            return True
        values = Field(table, "internal_value").optional(np.diff(trees.split_starts))
        return forests.holds_predictions(trees, values, parameters, transform)

    found = common.Header(
        version=header.get("version", ""),
        n_features=n_features,
        n_outputs=n_outputs,
        names=_words(member(header, "feature_names", str)),
        infos=_words(member(header, "feature_infos", str)),
        objective=header.get("objective", ""),
        average="average_output" in header,
        label_lists=label_lists,
        holds_predictions=holds_predictions,
    )
    return common.build_ensemble(found, trees, _read_linear(table, trees), categorical)


def _is_early_forest(header: dict[str, str]) -> bool:
    return "average_output" in header and header.get("version", "v2") == "v2"


def _words(line: str) -> tuple[str, ...]:
    """Only the ASCII space parts names; other white space belongs to them."""
    return tuple(filter(None, line.split(" ")))


def _ends_early(trailer: str) -> bool:
    """Releases that write 'end of trees' go on to write the parameters."""
    return trailer.startswith("end of trees") and trailer.strip() != "end of trees"


def _read_trailer(trailer: str, n_trees: int) -> tuple[dict[str, str], object]:
    """The parameters that are one word or number, and `pandas_categorical` or False."""
    if not TRAILER.match(trailer):
        raise ModelError(f"the LightGBM model breaks off in or after tree {n_trees - 1}: {CUT}")
    if SECOND_MODEL.search(trailer):
        raise damaged("a second model follows the first")
    rest, marker, lists = trailer.rpartition("\npandas_categorical:")
    if not marker:
        rest = trailer
    _, opened, settings = rest.replace("\r", "").partition("\nparameters:\n")
    settings, closed, tail = settings.partition("end of parameters")
    if opened and (not closed or tail.strip()):
        raise ModelError(f"the LightGBM model breaks off in or after its parameters: {CUT}")
    parameters = dict(PARAMETER.findall(settings))
    try:
        return parameters, _json.parse(lists.encode()) if marker else False
    except ModelError as error:
        raise ModelError(f"after 'pandas_categorical:', {error}") from None


def _check_header(header: dict[str, str], parameters: dict[str, str]) -> None:
    """Two lines of the header are optional, so only the parameters can show that one was lost."""
    trained = parameters.get("objective") or "custom"
    if not header.get("objective") and trained not in common.CUSTOM:
        raise damaged(f"the model was trained with the objective {trained!r}, but its header names none")
    if parameters.get("boosting") == "rf" and "average_output" not in header:
        raise damaged("the model is a random forest, but its header lacks 'average_output'")


def _read_trees(table: Table, n_outputs: int) -> tuple[Trees, Array]:
    """The trees, and the feature of each categorical split."""
    check_numbering(Field(table, "Tree").sized(1))
    n_leaves = Field(table, "num_leaves").sized(1).astype(np.int64)
    n_splits = n_leaves - 1
    value = Field(table, "leaf_value").sized(n_leaves)
    feature, threshold, decision, left, right = (
        Field(table, name).sized(n_splits)
        for name in ("split_feature", "threshold", "decision_type", "left_child", "right_child")
    )
    split_starts, leaf_starts = starts_of(n_splits), starts_of(n_leaves)
    common.check_splits(decision, threshold, split_starts)
    categorical = np.flatnonzero(decision & 1)
    sets = _find_sets(table, categorical, threshold[categorical], split_starts)
    trees = Trees(
        split_starts=split_starts,
        leaf_starts=leaf_starts,
        output=common.tree_outputs(table.n_rows, n_outputs),
        feature=feature,
        children=np.stack([left, right], axis=1),
        value=value[:, None],
        split_cover=Field(table, "internal_count").optional(n_splits),
        leaf_cover=_leaf_counts(Field(table, "leaf_count"), n_leaves),
        gain=Field(table, "split_gain").optional(n_splits),
        **lightgbm_splits(decision, threshold, *sets, packed=True),
    )
    return trees, feature[categorical]


def _leaf_counts(counts: Field, n_leaves: Array) -> Array | None:
    """Some releases write no count for a tree's only leaf, where any count serves."""
    blank = (n_leaves == 1) & (counts.sizes == 0)
    values = counts.optional(n_leaves - blank)
    if values is None or not blank.any():
        return values
    return np.insert(values, starts_of(counts.sizes)[:-1][blank], 1)


def _find_sets(table: Table, splits: Array, index: Array, split_starts: Array) -> tuple[Array, Array, Array]:
    """Each categorical split's first word and number of words, and the words of all bitsets."""
    counts = Field(table, "num_cat")
    if table.n_rows and not len(counts.rows):
        raise ModelError("the trees have no 'num_cat': the file is damaged, or older than LightGBM 2.0.10")
    n_sets = counts.sized(1).astype(np.int64)
    bounds = Field(table, "cat_boundaries").sized(n_sets + (n_sets > 0)).astype(np.int64)
    words = Field(table, "cat_threshold")
    if not (len(splits) or len(bounds) or len(words.values)):
        return bounds, bounds, words.values
    found = np.diff(np.searchsorted(splits, split_starts))
    if (found != n_sets).any():
        tree = (found != n_sets).argmax()
        raise damaged(f"tree {tree} has {found[tree]} categorical splits, but 'num_cat' is {n_sets[tree]}")
    trees = np.repeat(np.arange(table.n_rows), n_sets)
    wrong = ~((index >= 0) & (index < n_sets[trees]) & (index == np.floor(index)))
    if wrong.any():
        raise damaged(f"tree {trees[wrong.argmax()]} refers to a category set that it lacks")
    bound_starts = starts_of(n_sets + (n_sets > 0))
    at = bound_starts[trees] + index.astype(np.int64)
    sizes = bounds[at + 1] - bounds[at]
    wrong = (sizes < 0) | (bounds[bound_starts[trees]] != 0) | (np.bincount(at)[at] > 1)
    wrong |= bounds[bound_starts[trees + 1] - 1] != words.sizes[trees]
    if wrong.any():
        raise damaged(f"tree {trees[wrong.argmax()]}: 'cat_boundaries' does not fit its splits and bitsets")
    return starts_of(words.sizes)[trees] + bounds[at], sizes, words.values


def _read_linear(table: Table, trees: Trees) -> LinearLeaves | None:
    flags, constants = Field(table, "is_linear"), Field(table, "leaf_const")
    if not (flags.values.any() or len(constants.rows)):
        return None
    n_leaves, is_linear = np.diff(trees.leaf_starts), flags.by_row(0) != 0
    in_linear = np.repeat(is_linear, n_leaves)
    constant, n_terms = trees.value[:, 0].copy(), np.zeros(len(in_linear), np.int64)
    constant[in_linear] = constants.sized(n_leaves * is_linear)
    n_terms[in_linear] = Field(table, "num_features").sized(n_leaves * is_linear)
    if (n_terms < 0).any():
        raise damaged(
            f"tree {run_of(trees.leaf_starts, int(n_terms.argmin()))} has a negative 'num_features'"
        )
    starts = starts_of(n_terms)
    per_tree = np.diff(starts[trees.leaf_starts])
    return LinearLeaves(
        constant=constant,
        starts=starts,
        feature=Field(table, "leaf_features").sized(per_tree),
        coefficient=Field(table, "leaf_coeff").sized(per_tree),
    )
