"""The server's log: a line for each event, as ``event key=value ...``, with each value in JSON."""

import json
import logging
import os
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MAX_TEXT = 1000
MAX_QUEUED_LINES = 10_000

logger = logging.getLogger("leaves_py.serving")


def log(level: int, event: str, **fields: object) -> None:
    """Text is quoted and escaped, so that none can forge a line or steer a terminal."""
    if logger.isEnabledFor(level):
        known = {key: value for key, value in fields.items() if value is not None}
        logger.log(level, "%s", " ".join([event, *(f"{key}={_json(known[key])}" for key in known)]))


def _json(value: object) -> str:
    return json.dumps(value if isinstance(value, int | float) else str(value)[:MAX_TEXT])


class _StandardError(logging.Handler):
    """Writes on a thread, and drops lines sooner than let a full pipe hold up requests."""

    def __init__(self) -> None:
        super().__init__()
        formatter = logging.Formatter(
            "%(asctime)s.%(msecs)03dZ %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S"
        )
        formatter.converter = time.gmtime
        self.setFormatter(formatter)
        self._writer_pid, self._dropped = 0, 0

    def emit(self, record: logging.LogRecord) -> None:
        if self._writer_pid != os.getpid():  # a forked worker needs a thread of its own
            self._writer_pid, self._dropped = os.getpid(), 0
            self._lines: queue.Queue[str] = queue.Queue(MAX_QUEUED_LINES)
            threading.Thread(target=self._write, name="leaves_py_log", daemon=True).start()
        try:
            lost = f" lines_dropped_before={self._dropped}" if self._dropped else ""
            self._lines.put_nowait(f"{self.format(record)}{lost}\n")
            self._dropped = 0
        except queue.Full:
            self._dropped += 1

    def _write(self) -> None:
        while line := self._lines.get():
            with suppress(OSError):
                os.write(
                    2, line.encode()
                )  # not sys.stderr, whose lock the interpreter needs in order to exit
            self._lines.task_done()

    def flush(self) -> None:
        deadline = time.monotonic() + 0.2
        while (
            self._writer_pid == os.getpid() and self._lines.unfinished_tasks and time.monotonic() < deadline
        ):
            time.sleep(0.002)


def flush() -> None:
    for handler in logger.handlers:
        handler.flush()


@contextmanager
def to_standard_error() -> Iterator[None]:
    """Unless the program has set logging up itself."""
    handler, level = _StandardError(), logger.level
    if not logger.hasHandlers():
        logger.addHandler(handler)
    logger.setLevel(level or logging.INFO)
    try:
        yield
    finally:
        handler.flush()
        logger.removeHandler(handler)
        logger.setLevel(level)
