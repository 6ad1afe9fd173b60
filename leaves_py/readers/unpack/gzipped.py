"""Unpacks gzip within the limit on a model's size."""

import gzip
import io
import zlib

from leaves_py.errors import ModelError
from leaves_py.forest import limits

CHUNK = 1 << 20
# Models pack 3 to 30 times. Past MIN_LIMIT bytes, a far higher ratio is refused before it fills the memory.
MAX_RATIO = 200
MIN_LIMIT = 128 << 20


def unpack(data: bytes) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            return read_bounded(stream, len(data))
    except (OSError, EOFError, zlib.error) as error:
        raise ModelError(f"the gzip file is damaged or cut short ({error}); copy it again") from None


def read_bounded(stream: io.BufferedIOBase, packed_size: int) -> bytes:
    """All that a decompressing stream gives, unless that is too much for a model packed to this size."""
    limit = min(limits.MAX_FILE_BYTES, max(MIN_LIMIT, MAX_RATIO * packed_size))
    unpacked = io.BytesIO()
    while chunk := stream.read(CHUNK):
        if unpacked.tell() + len(chunk) > limit:
            raise ModelError(
                f"the file's {packed_size:,} bytes unpack to more than the limit of {limit:,}; "
                "if it is a model, unpack it first"
            )
        unpacked.write(chunk)
    return unpacked.getvalue()
