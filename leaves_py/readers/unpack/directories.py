"""Folders of files, on disk or in an archive, and the layouts that MLflow and Spark give them."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from leaves_py.errors import ModelError
from leaves_py.forest import limits
from leaves_py.forest.ensemble import Ensemble
from leaves_py.readers import xgboost
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File
from leaves_py.readers.objects.records import Record
from leaves_py.readers.unpack.files import read_path

Content = Callable[[], bytes]

_MLFLOW, _SPARK = "MLmodel", "metadata/part-00000"
_TREE_FLAVOUR = re.compile(rb"^ +(sklearn|xgboost|lightgbm|catboost):\s", re.MULTILINE)
_SPARK_METADATA = re.compile(r"(|.*/)metadata/part-00000[^/]*")
_SPARK_MODEL = re.compile(r"xgboost\.spark\.\w+\.SparkXGB(Classifier|Regressor|Ranker)Model")
_HIDDEN = re.compile(r"(^|/)(\.[^./]|__MACOSX/|__pycache__/)")
# A file named so, and of no known format, is a damaged part of the model, not something beside it.
_PICKLE_NAME = re.compile(r"\.(pkl|pickle|joblib|skops|sav)(\.\w+)?$")


class Unreadable(Record):
    """Something in a container that may matter, and the reason why it cannot be read."""

    def __init__(self, name: str, reason: object) -> None:
        super().__init__(name)
        self.reason = str(reason)


class SparkModel(Record):
    """An `xgboost.spark` model, whose wrapper is in the metadata and whose JSON is cut into lines."""

    def __init__(self, metadata: dict[str, Any], pieces: list[Content]) -> None:
        super().__init__("xgboost.spark model")
        self._metadata, self._pieces = metadata, pieces

    def model(self) -> Ensemble:
        maps = [self._metadata.get(name, {}) for name in ("defaultParamMap", "paramMap")]
        if not self._pieces or not all(isinstance(found, dict) for found in maps):
            raise ModelError("the xgboost.spark directory lacks its model or parameters; copy it again")
        settings = maps[0] | maps[1]
        wrapper = {"missing": settings.get("missing")}
        if "Classifier" in self._metadata["class"]:
            wrapper["_estimator_type"] = "classifier"
        ensemble = xgboost.read(b"".join(piece() for piece in self._pieces).replace(b"\n", b""), wrapper)
        match settings.get("iteration_range"):
            case None | [0, 0]:
                pass
            case [0, int(end)] if 0 < end <= ensemble.forest.n_iterations:
                ensemble = ensemble.changed(best_iterations=end)
            case other:
                raise ModelError(
                    f"the xgboost.spark model predicts with the rounds {other!r:.60}, not from 0"
                )
        names = settings.get("features_cols")
        if ensemble.schema.feature_names is None and isinstance(names, list) and names:
            return ensemble.changed(feature_names=tuple(map(str, names)))
        return ensemble


class Folder(Record):
    def __init__(self, name: str, files: Iterable[tuple[str, Content]]) -> None:
        super().__init__(name)
        self._files: dict[str, Content] = {}
        for number, (path, content) in enumerate(files):
            if number >= limits.MAX_FILES:
                raise ModelError(
                    f"the {name} is past the limit of {limits.MAX_FILES:,} files; load the model's own file"
                )
            if not _HIDDEN.search(path := posixpath.normpath(path.replace("\\", "/"))):
                self._files[path] = content

    def opened(self, budget: Budget) -> Iterator[tuple[str, Any]]:
        """The name of each file and what it holds. The files of a Spark model count as one."""
        files, pieces = dict(sorted(self._files.items())), dict[str, list[str]]()
        for path in files:
            if posixpath.basename(path).startswith("part-"):
                pieces.setdefault(posixpath.dirname(path), []).append(path)
        for found in filter(None, map(_SPARK_METADATA.fullmatch, list(files))):
            if found[0] in files and (metadata := _spark_metadata(files[found[0]]())):
                del files[found[0]]
                if _SPARK_MODEL.fullmatch(kind := metadata["class"]):
                    own = pieces.pop(found[1] + "model", [])
                    yield found[1] + "model", SparkModel(metadata, [files.pop(path) for path in own])
                else:
                    yield (
                        found[0],
                        Unreadable(ascii(kind[:200])[1:-1], "only xgboost.spark's models are read"),
                    )
        for path, content in files.items():
            try:
                yield path, _opened(path, File(content(), budget))
            except ModelError as error:
                yield path, Unreadable("unreadable file", error)


def _opened(path: str, file: File) -> Any:
    if posixpath.basename(path) == _MLFLOW and not _TREE_FLAVOUR.search(file.data):
        return Unreadable("MLflow model", "its flavour is not sklearn, xgboost, lightgbm or catboost")
    if file.format is None and _PICKLE_NAME.search(path):
        file.model()
    return file.objects()


def _spark_metadata(data: bytes) -> dict[str, Any] | None:
    try:
        found = json.loads(data)
    except (ValueError, RecursionError):
        raise ModelError("the metadata of the Spark model are damaged; copy the directory again") from None
    return found if isinstance(found, dict) and isinstance(found.get("class"), str) else None


def is_model_directory(path: str | os.PathLike[str]) -> bool:
    """Whether MLflow or Spark wrote this directory for one model."""
    return Path(path, _MLFLOW).is_file() or any(Path(path).glob(_SPARK + "*"))


def read_directory(path: str | os.PathLike[str], budget: Budget) -> Folder:
    def files() -> Iterator[tuple[str, Content]]:
        for folder, inner, names in os.walk(path, onerror=_raise):
            inner[:] = [name for name in inner if not name.startswith(".")]
            for file in (Path(folder, name) for name in names):
                if file.is_file() or not file.exists():  # a broken link is an error; a pipe is passed over
                    yield file.relative_to(path).as_posix(), partial(read_path, file, budget)

    return Folder("directory", files())


def _raise(error: OSError) -> None:
    raise error
