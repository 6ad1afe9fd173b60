"""One table from a file's signature to its reader. The name of a file is never looked at.

The readers of the commonest files come with the package, so that a first load is quick; the rest, on use.
"""

import re
from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal, NamedTuple

import numpy as np

import leaves_py.readers.lightgbm.text_format  # noqa: F401
from leaves_py.errors import ModelError
from leaves_py.forest import limits
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers import NotAModel, xgboost
from leaves_py.readers.budget import Budget
from leaves_py.readers.objects.records import PICKLE, Record
from leaves_py.readers.xgboost import binary
from leaves_py.runtime.lazy import importing

__all__ = ["FORMATS", "File", "NotAModel"]

_LIGHTGBM_KEYS = (b"max_feature_idx", b"tree_info")
_CATBOOST_KEYS = (b"ctr_data", b"features_info", b"oblivious_trees")


class Format(NamedTuple):
    name: str
    holds: Literal["bytes", "model", "objects"]
    recognises: Callable[[bytes], object]
    reader: str  # module and function: from data to a model, or from data and a budget to the other two

    def function(self) -> Any:
        module, _, name = self.reader.rpartition(".")
        with importing:
            return getattr(import_module(f".{module}", "leaves_py.readers"), name)


def _starts(pattern: bytes) -> Callable[[bytes], object]:
    return lambda data: re.match(pattern, data, re.DOTALL)


def _json_with(*keys: bytes) -> Callable[[bytes], object]:
    """Whether the first key of any trainer's in a JSON object is one of these."""
    mark = rb'"(%b)"\s*+:' % b"|".join((b"learner", *_LIGHTGBM_KEYS, *_CATBOOST_KEYS))
    is_object = _starts(rb'\s*+\{\s*+"')
    return lambda data: is_object(data) and (found := re.search(mark, data)) and found[1] in keys


_CODEC, _ARCHIVE = "unpack.codecs.from_", "unpack.archives.read_"

# A tar begins with any name, and an old XGBoost model with any float, so they come before short marks.
FORMATS = (
    Format("tar archive", "objects", _starts(rb".{257}ustar(\x0000|  \0)"), _ARCHIVE + "tar"),
    Format("gzip", "bytes", _starts(rb"\x1f\x8b\x08"), _CODEC + "gzip"),
    Format("leaves model", "model", _starts(rb"\x89LEAVES\n"), ".forest.storage.read"),
    Format("CatBoost model", "model", _starts(rb"CBM1"), "catboost.read"),
    Format("zip archive", "objects", _starts(rb"PK(\x03\x04|\x05\x06)"), _ARCHIVE + "zip"),
    Format("XGBoost model", "model", binary.recognises, "xgboost.read"),
    Format("XGBoost model", "model", xgboost.UBJSON.match, "xgboost.read"),
    Format(
        "LightGBM model", "model", _starts(rb"\s*+(tree\s|version=|num_class=)"), "lightgbm.text_format.read"
    ),
    Format("XGBoost model", "model", _json_with(b"learner"), "xgboost.read"),
    Format("LightGBM model", "model", _json_with(*_LIGHTGBM_KEYS), "lightgbm.json_format.read"),
    Format("CatBoost model", "model", _json_with(*_CATBOOST_KEYS), "catboost.read_json"),
    Format("pickle", "objects", PICKLE.match, "objects.machine.run"),
    Format("NumPy file", "objects", _starts(rb"\x93NUMPY"), "objects.npy.read"),
    Format("Unicode text", "bytes", _starts(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff"), _CODEC + "marked_text"),
    # Of the two marks that are also text, "x^", what follows is not.
    Format("zlib", "bytes", _starts(rb"\x78([\x01\x9c\xda]|\^.{0,16}[\0-\x08\x80-\xff])"), _CODEC + "zlib"),
    Format("bz2", "bytes", _starts(rb"BZh[1-9]1AY&SY"), _CODEC + "bz2"),
    Format("xz", "bytes", _starts(rb"\xfd7zXZ\x00|\x5d\x00\x00..(\xff{8}|.{5}\0{3})"), _CODEC + "xz"),
    Format("lz4", "bytes", _starts(rb"\x04\x22\x4d\x18"), _CODEC + "lz4"),
)

# Files that stand where a model was meant to.
_MISTAKES = {
    rb"\s*$": "the file is empty",
    rb"\0+$": "the file holds only zero bytes where a model should begin; copy it again",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the model; fetch it with `git lfs pull`",
    rb"(?i)\s*<(!doctype html|html|head|body)": "this is an HTML page, not a model; check its download",
    rb"\s*<": "this is XML, not a model: a download's error page, or PMML, which is not supported",
    rb'\s*(booster\[\d+\]:|0:(\[|leaf=)|bias:|\[\s*"?\s*(0:|\{(\\n|\s)*\\?"(nodeid|bias))|\{\s*"nodeid")': (
        "this is an XGBoost dump, which lacks the base score and objective and cannot predict; "
        "save it with booster.save_model('model.json')"
    ),
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "zstd, 7z and RAR files are not read; extract the model first",
    rb"ZF0x": "this was compressed by joblib 0.9 or older; load it there, and save it with `pickle.dump`",
}


class File(Record):
    """The content of a file, unpacked, and its format if that is known."""

    def __init__(self, data: bytes, budget: Budget) -> None:
        for _ in range(limits.MAX_CODECS + 1):
            found = next((each for each in FORMATS if each.recognises(data)), None)
            if found is None or found.holds != "bytes":
                super().__init__(found.name if found else "file")
                self.data, self.format, self.budget = data, found, budget
                return
            data = found.function()(data, budget)
        raise ModelError(f"the file is packed more than {limits.MAX_CODECS} times over; extract it first")

    @property
    def holds(self) -> str | None:
        return self.format.holds if self.format else None

    def objects(self) -> Any:
        """What a pickle, an archive or the like holds. Any other file stands for itself."""
        if self.format is None or self.format.holds != "objects":
            return self
        self.budget.content_size += len(self.data)
        return self.format.function()(self.data, self.budget)

    def model(self, *, keep: bool = True) -> Ensemble:
        """Unless the data are to be kept, the reader can free them before it builds the trees."""
        if self.format is not None:
            with np.errstate(all="ignore"):  # damaged numbers end as NaN, which `Ensemble` refuses
                ensemble: Ensemble = self.format.function()(self.data if keep else vars(self).pop("data"))
            return ensemble
        for pattern, message in _MISTAKES.items():
            if re.match(pattern, self.data[:4096], re.DOTALL):
                raise ModelError(message)
        raise NotAModel(
            "this is not a model of XGBoost, LightGBM, scikit-learn or CatBoost; "
            f"it begins with {self.data[:60]!r}"
        )
