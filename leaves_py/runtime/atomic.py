"""Writes a file so that readers see the old content or the whole of the new, never a part."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

SPOOL_BYTES = 8 << 20  # beyond this, what waits for a stream waits on disk


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file whose content reaches `path` only if the block succeeds.

    A pipe, a device or a file that is open as one of the process's streams is written to, not replaced.
    """
    path = Path(path)
    descriptor = _descriptor(path) if path.exists() else None
    if descriptor is None and (path.is_file() or not path.exists()):
        with _drafted(path) as file:
            yield file
    else:
        target = path if descriptor is None else descriptor
        with open(target, "wb", closefd=descriptor is None) as stream, spooling(stream) as file:
            yield file


@contextmanager
def spooling(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """A file whose content reaches `stream` only if the block succeeds."""
    with tempfile.SpooledTemporaryFile(SPOOL_BYTES) as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, stream)
        stream.flush()


def _descriptor(path: Path) -> int | None:
    """Standard output or error, if that is the same file, or the descriptor that /dev/fd/N names."""
    named = path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve()
    for descriptor in [int(path.name)] if named else [1, 2]:
        with suppress(OSError):  # it is closed
            if named or os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
    return None


@contextmanager
def _drafted(path: Path) -> Iterator[IO[bytes]]:
    target = path.resolve()
    draft = target.with_name(f".leaves-py-{os.urandom(8).hex()}.tmp")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            if target.exists():
                draft.chmod(target.stat().st_mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
