"""`load`: from any source to a `Model`. The format is found from the content.

The readers of the commonest files come with the package, so that a first load is quick; the rest, on use.
"""

import codecs
import io
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from leaves_py.errors import ModelError
from leaves_py.forest import limits
from leaves_py.forest.ensemble import Ensemble
from leaves_py.inputs.options import with_options
from leaves_py.model import Model
from leaves_py.readers import xgboost
from leaves_py.readers.lightgbm import text_format
from leaves_py.readers.parsing._memory import read_bytes
from leaves_py.readers.xgboost import binary
from leaves_py.runtime.lazy import importing

CHUNK = 1 << 16
LIGHTGBM_TEXT = re.compile(rb"\s*+(tree\s|version=|num_class=)")
JSON_OBJECT = re.compile(rb'\s*+\{\s*+"')
# The first of these keys decides: XGBoost's, then LightGBM's, then CatBoost's.
JSON_MARK = re.compile(rb'"(learner|max_feature_idx|tree_info|ctr_data|features_info|oblivious_trees)"\s*+:')
SAVE_MODEL = "save it with booster.save_model('model.json')"
NOT_MODELS = {
    rb"\s*$": "the file is empty",
    rb"\0+$": "the file holds only zero bytes where a model should begin; copy it again",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the model; fetch it with `git lfs pull`",
    rb"(?i)\s*<(!doctype html|html|head|body)": "this is an HTML page, not a model; check its download",
    rb"\s*<": "this is XML, not a model: a download's error page, or PMML, which is not supported",
    rb'\s*(booster\[\d+\]:|0:(\[|leaf=)|bias:|\[\s*"?\s*(0:|\{(\\n|\s)*\\?"(nodeid|bias))|\{\s*"nodeid")': (
        f"this is an XGBoost dump, which lacks the base score and objective and cannot predict; {SAVE_MODEL}"
    ),
    rb"PK\x03\x04|.{257}ustar": "this is an archive; extract the model from it first",
}


def load(
    source: object,
    *,
    feature_names: Iterable[str] | None = None,
    categories: Mapping[Any, Iterable[Any]] | None = None,
    unseen: Literal["missing", "error"] | None = None,
    missing: float | None = None,
) -> Model:
    """Load a model, ready to predict.

    Args:
        source: A path, bytes, a binary file object, or a fitted booster or estimator. The format is found
            from the content, and gzip is unpacked.
        feature_names: Names for a model that was trained without any.
        categories: For each feature name, its labels in training order, where the file holds none.
            ``range(n)`` says that the column holds plain codes.
        unseen: Whether a label not seen in training is "missing" or an "error". By default, the
            trainer's rule.
        missing: A number that also means "missing". By default, the one in the file.

    Raises:
        ModelError: The model is damaged, unsupported or past a limit.
        InputError: An option does not fit the model.
        OSError: The file cannot be read.
    """
    ensemble = read_ensemble(source)
    return Model(
        with_options(
            ensemble, feature_names=feature_names, categories=categories, unseen=unseen, missing=missing
        )
    )


def read_ensemble(source: object) -> Ensemble:
    if isinstance(source, str) and ("\n" in source or source.startswith('{"')):
        raise ModelError("a string is taken as a path; to load a model's text, pass text.encode()")
    if isinstance(source, str | os.PathLike):
        return read(_read_path(source))
    if isinstance(source, bytes | bytearray | memoryview):
        _check_size(len(source))
        return read(bytes(source))
    if hasattr(type(source), "read") or isinstance(getattr(source, "closed", None), bool):
        return read(_read_stream(source))
    return read_object(source)


def _read_path(path: str | os.PathLike[str]) -> bytes:
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size)
        return _read_stream(file, read_bytes(file, size))


def _read_stream(file: Any, first: bytes = b"") -> bytes:
    """A pipe or a device gives no size, and may never end."""
    if not isinstance(file.read(0), bytes):
        raise ModelError("the file is open in text mode; open it with 'rb'")
    if not (chunk := file.read(CHUNK)):
        return first
    content = io.BytesIO()
    content.write(first)
    while chunk:
        content.write(chunk)
        _check_size(content.tell())
        chunk = file.read(CHUNK)
    return content.getvalue()


def _check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise ModelError(f"the file is larger than the limit of {limits.MAX_FILE_BYTES:,} bytes")


def read_object(obj: object) -> Ensemble:
    """Read a live booster or estimator, whose class may be a user's subclass."""
    with importing:
        from leaves_py.readers.objects import estimators, parts

    return estimators.read(parts.Part(obj, parts.Budget()))


def read(data: bytes) -> Ensemble:
    """Read the content of a model file."""
    packed_size = len(data)
    if data.startswith(b"\x1f\x8b\x08"):
        from leaves_py.readers.unpack import gzipped

        data = gzipped.unpack(data)
    if data.startswith(b"\x89LEAVES\n"):
        from leaves_py.forest import storage

        return storage.read(data)
    if data.startswith(b"CBM1"):
        from leaves_py.readers import catboost

        return catboost.read(data)
    # An old XGBoost model begins with an arbitrary float, so it is told before any shorter mark.
    if binary.recognises(data) or xgboost.UBJSON.match(data):
        return xgboost.read(data)
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-8-sig" if data[0] == 0xEF else "utf-16", errors="replace").encode()
    if LIGHTGBM_TEXT.match(data):
        sections = text_format.parse(data)
        del data  # category sets can grow to twice the size of the file
        return text_format.build(*sections)
    if JSON_OBJECT.match(data) and (mark := JSON_MARK.search(data)):
        return _read_json(data, mark[1])
    from leaves_py.readers.objects import pickles

    if pickles.is_pickle(data):
        return pickles.read(data, packed_size)
    raise _not_a_model(data[:4096])


def _read_json(data: bytes, mark: bytes) -> Ensemble:
    if mark == b"learner":
        return xgboost.read(data)
    if mark in (b"max_feature_idx", b"tree_info"):
        from leaves_py.readers.lightgbm import json_format

        return json_format.read(data)
    from leaves_py.readers import catboost

    return catboost.read_json(data)


def _not_a_model(head: bytes) -> ModelError:
    for pattern, message in NOT_MODELS.items():
        if re.match(pattern, head, re.DOTALL):
            return ModelError(message)
    return ModelError(
        f"this is not a model of XGBoost, LightGBM, scikit-learn or CatBoost; it begins with {head[:60]!r}"
    )
