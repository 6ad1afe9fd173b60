"""Changes that keep a file's syntax, and so reach the checks behind its parser."""

import contextlib
import io
import pickle
import re
import struct
import tarfile
import zipfile
import zlib

from leaves_py.forest import storage
from tests.archives import tarred, zipped

NUMBERS = (
    b"-1 0 1 2 3 7 255 65536 16777216 2147483647 -2147483648 4294967296 1e999 NaN 0.5 null true [] {}".split()
)
ODD = (None, True, -1, 0, 1, 2, 2**40, 0.5, float("nan"), float("inf"), "", "drop", "passthrough", [], (), {})
# As opcodes that store nothing, so that the numbers of later objects hold.
PICKLED = [pickle.dumps(value, 3)[2:-1].removesuffix(b"q\0") for value in ODD]
ATTRIBUTE = re.compile(rb"\x8c.[a-z_]{3,}\x94|X.\0\0\0[a-z_]{3,}[qr]", re.DOTALL)
SMALL_INTEGER = re.compile(rb"(?<=[\x94(])K.", re.DOTALL)
STRING = re.compile(rb'"[\w.]*"')


def repaired(data):
    """A `.leaves` file with its size and checksum made true again, or any other data as it is."""
    if not data.startswith(storage.MAGIC) or len(data) < 32:
        return data
    body = data[16:24] + struct.pack("<Q", len(data)) + data[32:]
    return data[:12] + struct.pack("<I", zlib.crc32(body)) + body


def mutate(data, rng):
    if rng.random() < 0.7:
        if data.startswith(b"\x80"):
            return in_pickle(data, rng)
        if files := members(data):
            name = rng.choices(list(files), [len(content) + 1 for content in files.values()])[0]
            files[name] = mutate(files[name], rng)
            return zipped(files, zipfile.ZIP_STORED) if data.startswith(b"PK") else tarred(files)
    return in_bytes(data, rng)


def in_pickle(data, rng):
    """Puts an odd value, or another of the file's objects, in place of the one before a name."""
    other = rng.choice([rng.choice(PICKLED), b"j" + struct.pack("<I", rng.randrange(len(data) // 20 + 1))])
    if found := rng.choice([ATTRIBUTE, ATTRIBUTE, SMALL_INTEGER]).search(data, rng.randrange(len(data))):
        at = found.start() if found.re is ATTRIBUTE else found.end()
        return data[:at] + pickle.POP + other + data[at:]
    return in_bytes(data, rng)


def members(data):
    with contextlib.suppress(Exception):  # these modules raise many kinds on a damaged archive
        if data.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                return {name: archive.read(name) for name in archive.namelist()}
        if data[257:262] == b"ustar":
            with tarfile.open(fileobj=io.BytesIO(data)) as archive:
                return {member.name: archive.extractfile(member).read() for member in archive}
    return {}


def in_bytes(data, rng):
    at = rng.randrange(len(data) + 1)
    number = re.compile(rb"-?\d[\d.eE+-]*").search(data, at)
    match rng.randrange(7):
        case 0 | 1 if number:
            return data[: number.start()] + rng.choice(NUMBERS) + data[number.end() :]
        case 2:
            return data[:at] + data[at + rng.choice([1, 4, 20, 200]) :]
        case 3:
            word = rng.choice([0, 1, 2, 2**31 - 1, 2**31, 2**32 - 1]).to_bytes(
                4, rng.choice(["big", "little"])
            )
            return data[:at] + word + data[at + 4 :]
        case 4:
            return data[:at] + data[rng.randrange(len(data) + 1) :][:40] + data[at:]
        case 5 if (string := STRING.search(data, at)) and (other := STRING.search(data, rng.randint(0, at))):
            return data[: string.start()] + other[0] + data[string.end() :]
    return data[:at] + rng.randbytes(1) + data[at + 1 :]
