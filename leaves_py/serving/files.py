"""Which files the models come from, what they are named, and whether they have changed."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from leaves_py.loading import load
from leaves_py.model import Model
from leaves_py.readers.unpack.directories import is_model_directory
from leaves_py.runtime.lazy import cached_property

Stamp: TypeAlias = tuple[object, ...]
DRAFTS = (".tmp", ".part", ".partial", ".bak", "~")


class ModelFile(NamedTuple):
    name: str
    path: Path
    in_folder: bool = False  # it was found and not named, so it may be no model, and may go


@dataclass(frozen=True)
class ModelFiles:
    """`arguments` are paths of models or of folders of models, or ``NAME=PATH``."""

    arguments: Sequence[str | os.PathLike[str]]
    load: Callable[[Path], Model] = load
    side_files: Sequence[Path] = ()  # those that `load` reads besides
    file_of: Callable[[Path], Path] = Path  # where `load` takes a path to mean a part of a file

    def find(self) -> Iterator[ModelFile]:
        for given in self._given:
            if isinstance(given, ModelFile):
                yield given
            else:
                yield from (ModelFile(_name(entry), entry, True) for entry in self._entries(given))

    @cached_property
    def _given(self) -> list[ModelFile | Path]:
        """Models and folders. Settled once, since a model's half-written directory looks like a folder."""
        return [_model_or_folder(os.fspath(argument)) for argument in self.arguments]

    def _entries(self, folder: Path) -> Iterator[Path]:
        sides = {path.resolve() for path in self.side_files}
        for path in sorted(folder.iterdir()):
            if path.name.startswith((".", "_")) or path.name.endswith(DRAFTS) or path.resolve() in sides:
                continue
            if path.is_file() or (path.is_dir() and is_model_directory(path)):
                yield path

    def stamp(self, model: ModelFile) -> Stamp:
        """Changes when any of the model's files is written or replaced, or a link to one is turned."""
        try:
            found = [(path, path.stat()) for path in self._parts(model)]
        except OSError as error:
            return (error.errno,)
        return tuple((path, it.st_ino, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for path, it in found)

    def sha256(self, model: ModelFile) -> str | None:
        """Of a lone file, what `sha256sum` prints. Of several, the hash of their hashes, a line each."""
        if not all(path.is_file() for path in self._parts(model)):  # a pipe can be read only once
            return None
        hashes = []
        for path in self._parts(model):
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        if len(hashes) == 1:
            return hashes[0]
        return hashlib.sha256("".join(f"{one}\n" for one in hashes).encode()).hexdigest()

    def _parts(self, model: ModelFile) -> list[Path]:
        paths = dict.fromkeys([self.file_of(model.path), *self.side_files])
        return [part for path in paths for part in (_files_in(path) if path.is_dir() else [path])]


def _model_or_folder(argument: str) -> ModelFile | Path:
    name, equals, rest = argument.partition("=")
    if equals and "/" not in name and not os.path.lexists(argument):
        return ModelFile(name, Path(rest))
    path = Path(argument)
    return path if path.is_dir() and not is_model_directory(path) else ModelFile(_name(path), path)


def _files_in(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.rglob("*")))


def _name(path: Path) -> str:
    if path.is_dir():
        return Path(os.path.abspath(path)).name
    return Path(path.name.removesuffix(".gz")).stem.removesuffix(".tar")
