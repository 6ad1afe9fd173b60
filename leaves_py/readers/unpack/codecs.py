"""One decompressor for every codec, within the limit on a model's size. Python may lack bz2 or lzma."""

import io
import zlib
from collections.abc import Callable
from typing import Any

from leaves_py.errors import ModelError
from leaves_py.readers.budget import Budget
from leaves_py.runtime.extras import needs
from leaves_py.runtime.lazy import importing

_CHUNK = 1 << 14  # lz4 unpacks at most 255 times this, and one block of 4 MiB
_LZMA_MEMORY = 1 << 28  # four times what `xz -9` needs


def from_gzip(data: bytes, budget: Budget) -> bytes:
    return _decompress("gzip", lambda: zlib.decompressobj(16 + zlib.MAX_WBITS), zlib.error, data, budget)


def from_zlib(data: bytes, budget: Budget) -> bytes:
    return _decompress("zlib", zlib.decompressobj, zlib.error, data, budget)


def from_deflate(data: bytes, budget: Budget) -> bytes:
    return _decompress("zip", lambda: zlib.decompressobj(-zlib.MAX_WBITS), zlib.error, data, budget)


def from_bz2(data: bytes, budget: Budget) -> bytes:
    with importing:
        import bz2

    return _decompress("bz2", bz2.BZ2Decompressor, OSError, data, budget)


def from_xz(data: bytes, budget: Budget) -> bytes:
    """Also the older lzma format."""
    with importing:
        import lzma

    return _decompress(
        "xz", lambda: lzma.LZMADecompressor(memlimit=_LZMA_MEMORY), lzma.LZMAError, data, budget
    )


def from_lz4(data: bytes, budget: Budget) -> bytes:
    with needs("lz4"):
        import lz4.frame

    return _decompress("lz4", lz4.frame.LZ4FrameDecompressor, RuntimeError, data, budget)


def from_marked_text(data: bytes, budget: Budget) -> bytes:
    """Text with a byte-order mark, as UTF-8 without one."""
    return data.decode("utf-8-sig" if data[0] == 0xEF else "utf-16", errors="replace").encode()


def _decompress(
    name: str, new: Callable[[], Any], fault: type[Exception], data: bytes, budget: Budget
) -> bytes:
    """A file may hold several streams one after another, and zero bytes after any of them."""
    unpacked, stream = io.BytesIO(), new()
    try:
        for start in range(0, len(data), _CHUNK):
            rest = data[start : start + _CHUNK]
            while rest := rest.lstrip(b"\0") if stream.eof else rest:
                stream = new() if stream.eof else stream
                # lz4 would allocate all that it is allowed to give.
                chunk = stream.decompress(rest, -1 if name == "lz4" else budget.unpacked_left + 1)
                budget.count_unpacked(len(chunk))
                unpacked.write(chunk)
                rest = stream.unused_data or b""
    except fault as error:
        raise ModelError(f"the {name} file is damaged ({error}); copy it again") from None
    if not stream.eof:
        raise ModelError(f"the {name} file is cut short; copy it again")
    return unpacked.getvalue()
