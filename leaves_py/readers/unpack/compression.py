"""Unpacks joblib's compressed files, within the same limits as gzip."""

import io
import zlib

from leaves_py.errors import ModelError
from leaves_py.readers.unpack.gzipped import read_bounded
from leaves_py.runtime.extras import needs


def unpack(data: bytes, method: str) -> bytes:
    """`method` is "zlib", "bz2", "xz", "lzma" or "lz4"."""
    stream, errors = _open(io.BytesIO(data), method)
    try:
        with stream:
            return read_bounded(stream, len(data))
    except (errors, EOFError, MemoryError) as error:
        raise ModelError(f"the {method} file is damaged or cut short ({error}); copy it again") from None


def _open(file: io.BytesIO, method: str) -> tuple[io.BufferedIOBase, type[Exception]]:
    """The unpacked stream, and what it raises for damage. A Python can be built without bz2 or lzma."""
    if method == "zlib":
        return _ZlibFile(file), zlib.error
    if method == "bz2":
        import bz2

        return bz2.BZ2File(file), OSError
    if method == "lz4":
        with needs("lz4"):
            import lz4.frame

        return lz4.frame.LZ4FrameFile(file), RuntimeError
    import lzma

    return lzma.LZMAFile(file), lzma.LZMAError


class _ZlibFile(io.BufferedIOBase):
    def __init__(self, file: io.BytesIO) -> None:
        self._file, self._inflater = file, zlib.decompressobj()

    def read(self, size: int | None = -1) -> bytes:
        while not self._inflater.eof:
            packed = self._inflater.unconsumed_tail or self._file.read(1 << 16)
            if chunk := self._inflater.decompress(packed, max(size or 0, 0)):
                return chunk
            if not packed:
                raise EOFError("it has no end marker")
        return b""
