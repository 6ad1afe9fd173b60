"""Reads models from pickle and joblib files. Nothing that a file names is ever imported or called."""

import re

from leaves_py.errors import ModelError
from leaves_py.forest.ensemble import Ensemble

__all__ = ["is_pickle", "read"]

# A real pickle has fewer than 5 opcodes for each byte of its file, however tightly that is packed.
FREE_STEPS, STEPS_A_BYTE, MAX_STEPS = 500_000, 20, 50_000_000

# Protocols 2 to 5 announce themselves. Protocols 0 and 1 open with a global or a container.
PLAIN = re.compile(
    rb"\x80[\x02-\x05][\x95\x8c\x8f(\]})cXCBUKMJGN\x88\x89]"
    rb"|\({0,9}[ci][\w.]{1,200}\r?\n[\w.]{1,200}\r?\n"
    rb"|\([dl]p[01]\r?\n|[\]}]q[\x00\x01]"
)
PACKED = re.compile(
    rb"(?P<zlib>\x78[\x01\x5e\x9c\xda])|(?P<bz2>BZh[1-9]1AY&SY)|(?P<xz>\xfd7zXZ\x00)"
    rb"|(?P<lzma>\x5d\x00\x00..\xff{8})|(?P<lz4>\x04\x22\x4d\x18)",
    re.DOTALL,
)


def is_pickle(data: bytes) -> bool:
    """Whether the bytes start like a pickle, or like one of joblib's compressed files other than gzip."""
    if (packed := PACKED.match(data)) and packed.lastgroup == "zlib":
        import zlib

        try:  # two bytes are weak evidence: an old XGBoost model starts with an arbitrary float
            return bool(zlib.decompressobj().decompress(data[:4096], 16))
        except zlib.error:
            return False
    return bool(packed or PLAIN.match(data))


def read(data: bytes, packed_size: int | None = None) -> Ensemble:
    """Read the model in a pickle. `packed_size` is the size of the file, if the caller has unpacked it."""
    from leaves_py.readers.objects import estimators, machine, parts
    from leaves_py.readers.unpack import compression

    packed_size = packed_size or len(data)
    if packed := PACKED.match(data):
        if packed_size != len(data):
            raise ModelError("the file is compressed twice; unpack it first")
        data = compression.unpack(data, str(packed.lastgroup))
        if not PLAIN.match(data):
            raise ModelError(f"the {packed.lastgroup} file does not hold a pickle; unpack it first")
    root = machine.run(data, min(MAX_STEPS, FREE_STEPS + STEPS_A_BYTE * packed_size))
    return estimators.read(parts.Part(root, parts.Budget(len(data))))
