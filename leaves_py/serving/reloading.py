"""Loads the models at the start, and again when asked to or when their files change."""

import logging
from collections.abc import Callable, Mapping
from queue import Empty, SimpleQueue
from typing import TypeAlias

from leaves_py.errors import InputError, LeavesError, ModelError
from leaves_py.readers import NotAModel
from leaves_py.serving.app import Service
from leaves_py.serving.files import ModelFile, ModelFiles, Stamp
from leaves_py.serving.logs import log
from leaves_py.serving.served import Served

TICK_SECONDS = 0.25

Changes: TypeAlias = Mapping[str, Served | None]  # None withdraws a model


def apply(service: Service, changes: Changes) -> None:
    models = {**service.models, **changes}
    service.show({name: served for name, served in models.items() if served is not None})


class Reloader:
    def __init__(self, files: ModelFiles | None, watch: bool) -> None:
        self._files, self._watch = files or ModelFiles([]), watch
        self._asked: SimpleQueue[None] = SimpleQueue()  # which a signal's handler may safely add to
        self._origins: dict[str, ModelFile] = {}  # of the models being served
        self._tried: dict[ModelFile, Stamp] = {}
        self._seen: dict[ModelFile, Stamp] = {}  # at the last look

    def ask(self, *_: object) -> None:
        self._asked.put(None)

    def load(self) -> dict[str, Served]:
        """At the start any fault is fatal, since there is nothing else to serve."""
        files = list(self._files.find())
        self._tried = {file: self._files.stamp(file) for file in files}
        models = {}
        for file in files:
            if served := self._load(file, None):
                if file.name in models:
                    raise self._clash(file)
                models[file.name], self._origins[file.name] = served, file
        if not models:
            raise ModelError(f"there is no model in {', '.join(map(str, self._files.arguments))}")
        return models

    def step(self, service: Service, hand_out: Callable[[Changes], None]) -> None:
        """Wait a moment, then do what reloading is due. `hand_out` takes changes to other processes."""
        try:
            self._asked.get(timeout=TICK_SECONDS)
            asked = True
            while not self._asked.empty():
                self._asked.get()
        except Empty:
            asked = False
        if not asked and not self._watch:
            return
        try:
            before, self._seen = self._seen, {file: self._files.stamp(file) for file in self._files.find()}
        except OSError as error:
            if asked or self._seen:
                log(logging.ERROR, "reload_failed", why=error)
            self._seen = {}
            return
        if asked and not self._files.arguments:
            log(logging.WARNING, "reload_failed", why="the models were not given as files")
        for file, stamp in self._seen.items():
            # A watched file must hold still for a tick, as one that is being written does not.
            if asked or stamp == before.get(file) != self._tried.get(file):
                self._tried[file] = stamp
                self._reload(file, service, hand_out)
        for name, file in list(self._origins.items()):
            if file not in self._seen and (asked or file not in before) and len(self._origins) > 1:
                apply(service, {name: None})
                hand_out({name: None})
                del self._origins[name]
                log(logging.INFO, "withdrawn", model=name, path=file.path)
        self._tried = {file: stamp for file, stamp in self._tried.items() if file in self._seen}

    def _reload(self, file: ModelFile, service: Service, hand_out: Callable[[Changes], None]) -> None:
        old = service.models.get(file.name)
        try:
            if (served := self._load(file, old)) is None:
                return
            if (origin := self._origins.get(file.name, file)) != file and origin in self._seen:
                raise self._clash(file)
            if served is not old:
                apply(service, {file.name: served})
        except Exception as error:
            why = error if isinstance(error, LeavesError | OSError) else repr(error)
            service.metrics.record_reload("failed")
            log(logging.ERROR, "reload_failed", model=file.name, why=why, still_serving=old and old.sha256)
            return
        if served is not old:
            hand_out({file.name: served})
            service.metrics.record_reload("loaded")
        self._origins[file.name] = file
        log(logging.INFO, "reloaded", model=file.name, sha256=served.sha256, changed=served is not old)

    def _load(self, file: ModelFile, old: Served | None) -> Served | None:
        """None for a file in a folder that is no model, and never was."""
        sha256 = self._files.sha256(file)
        if old is not None and old.sha256 == sha256:
            return old
        try:
            model = self._files.load(file.path)
        except NotAModel:
            if not file.in_folder or self._origins.get(file.name) == file:
                raise
            log(logging.INFO, "skipped", path=file.path, why="it is not a model")
            return None
        if sha256 is not None and self._files.stamp(file) != self._tried[file]:
            raise ModelError(f"{file.path} changed while it was read; try again once it is whole")
        return Served(file.name, model, sha256)

    def _clash(self, file: ModelFile) -> InputError:
        other = self._origins[file.name].path
        return InputError(
            f"{other} and {file.path} would both be named {file.name!r}; rename one, or give NAME=PATH"
        )
