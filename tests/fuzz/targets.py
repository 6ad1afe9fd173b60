"""What is fuzzed: the seeds of each reader, and the calls made on every input."""

import contextlib
import gzip
import re
import struct
import zlib

import numpy as np

import leaves_py
from leaves_py import loading
from leaves_py.engine import dispatch
from leaves_py.forest import storage
from leaves_py.readers.budget import Budget
from leaves_py.readers.detect import File
from leaves_py.runtime import cpu
from tests.corpus import GOLDEN

ROUTES = [(name, method) for name in cpu.SUPPORTED for method in dispatch.methods(name)]
FIXTURES = GOLDEN.parent / "fixtures"
LARGEST_SEED = 40_000
VALUES = np.array([0, 1, -1, 2.5, 31, 32, 1e5, 2**31, 1e300, np.nan, np.inf, -np.inf])
NUMBERS = (
    b"-1 0 1 2 3 7 255 65536 16777216 2147483647 -2147483648 4294967296 1e999 NaN 0.5 null true [] {}".split()
)


def files(pattern, root=GOLDEN):
    return [path.read_bytes() for path in sorted(root.glob(pattern)) if path.stat().st_size <= LARGEST_SEED]


def unpacked(path):
    return File(path.read_bytes(), Budget()).data


def pickles():
    """Unpacked, so that their mutations get past the decompressor."""
    paths = sorted(path for path in FIXTURES.glob("pickles/*/*") if path.suffix in (".pkl", ".joblib"))
    return [data for data in map(unpacked, paths) if len(data) <= LARGEST_SEED and load_and_score(data)]


def leaves_files():
    sources = files("*/*-linear*/model.*") + files("*/*-cat*/model.*") + files("*/*-vector*/model.*")
    return [storage.dumps(loading.read_ensemble(data)) for data in sources]


def catboost_files(format):
    from tests.catboost_reader.models import saved, trained

    return [saved(trained(name), format) for name in ("numeric", "one-hot", "lossguide", "Counter")]


SEEDS = {
    "xgboost-json": lambda: files("xgboost/*/model.json"),
    "xgboost-ubjson": lambda: files("xgboost/*/model.ubj"),
    "xgboost-binary": lambda: files("xgboost/*/model.bin"),
    "lightgbm-text": lambda: files("lightgbm/*/model.txt"),
    "lightgbm-json": lambda: files("lightgbm/*/model.json"),
    "catboost-binary": lambda: catboost_files("cbm"),
    "catboost-json": lambda: catboost_files("json"),
    "pickle": pickles,
    "leaves": leaves_files,
    "gzip": lambda: [gzip.compress(data, mtime=0) for data in files("lightgbm/2.*/model.txt")],
}


def load_and_score(data):
    """Whether the data loads. If it does, it is scored on one of the kernels, which its length picks."""
    before = cpu.active, dispatch.forced
    cpu.active, dispatch.forced = ROUTES[len(data) % len(ROUTES)]
    try:
        model = leaves_py.load(data)
    except leaves_py.ModelError:
        return False
    else:
        if model.n_features * model.n_outputs <= 100_000:
            rows = VALUES[np.random.default_rng(0).integers(len(VALUES), size=(67, model.n_features))]
            for call in (model.predict, model.predict_leaf):
                with contextlib.suppress(leaves_py.LeavesError):
                    call(rows)
                    call(rows[0])
            with contextlib.suppress(leaves_py.LeavesError):
                model.explain(
                    rows[: 1 + len(data) % 2 * 20], background=rows[:3] if len(data) % 3 == 0 else None
                )
        return True
    finally:
        cpu.active, dispatch.forced = before


def repaired(data):
    """A `.leaves` file with its size and checksum made true again, or any other data as it is."""
    if not data.startswith(storage.MAGIC) or len(data) < 32:
        return data
    body = data[16:24] + struct.pack("<Q", len(data)) + data[32:]
    return data[:12] + struct.pack("<I", zlib.crc32(body)) + body


def mutate(data, rng):
    """One small change. Swapping a number keeps the syntax, so it reaches the checks behind the parser."""
    at = rng.randrange(len(data) + 1)
    number = re.compile(rb"-?\d[\d.eE+-]*").search(data, at)
    match rng.randrange(6):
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
    return data[:at] + rng.randbytes(1) + data[at + 1 :]
