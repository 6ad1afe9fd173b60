"""Decimals are rounded correctly, and the JSON and UBJSON parsers agree with the standard library."""

import io
import json
import math
import struct
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leaves_py import ModelError
from leaves_py.forest.limits import MAX_NESTING
from leaves_py.readers.parsing import _json, _ubjson
from leaves_py.readers.parsing._table import Table


def parse_numbers(texts, kind):
    return _json.parse(f'{{"x": [{",".join(texts)}]}}'.encode(), {"x": kind})["x"]


def assert_same_bits(found, expected):
    assert_array_equal(
        found.view(f"u{found.itemsize}"), np.array(expected, found.dtype).view(f"u{found.itemsize}")
    )


def test_doubles_equal_pythons():
    rng = np.random.default_rng(0)
    anywhere = rng.integers(0, 2**64, 5_000, dtype=np.uint64).view(np.float64)
    everyday = rng.normal(size=20_000) * 10.0 ** rng.integers(-60, 60, 20_000)
    texts = [f"{x:.17g}" for x in (*anywhere[np.isfinite(anywhere)], *everyday)]
    for digits in range(1, 22):
        texts += [f"{x:.{digits}g}" for x in everyday[:1_000]]
    texts += [f"{2**53 + i}{zeros}e-{len(zeros)}" for i in range(50) for zeros in ("", "0", "000")]  # ties
    texts += ["-0.0", "0e999", "1e-999", "1e999", "1e" + "9" * 30, "0." + "0" * 40 + "1", "0" * 30, "1E+2"]
    texts += [f"{2**64}", f"{10**19 - 1}", "1e72", "1e-72", "1e73", "1e23", "4.9e-324", "Infinity", "-inf"]
    assert_same_bits(parse_numbers(texts, "f8"), [float(text) for text in texts])


def test_floats_are_rounded_once():
    """Just beside a tie between two floats, a decimal's nearest double is the tie itself."""
    bits = np.random.default_rng(1).integers(0, 0x7F7FFFFF, 500, dtype=np.uint32)
    bits[:3] = 0, 0x007FFFFF, 0x7F7FFFFF
    lows, highs = bits.view(np.float32), (bits + 1).view(np.float32)
    texts, expected = [], []
    with localcontext(prec=200):
        for low, high, odd in zip(lows, highs, bits & 1, strict=True):
            tie = (Decimal(float(low)) + Decimal(min(float(high), 2.0**128))) / 2
            texts += [str(tie * (1 + Decimal(side) / 10**25)) for side in (-1, 0, 1)]
            expected += [low, high if odd else low, high]
    assert_same_bits(parse_numbers(texts, "f4"), expected)
    assert_same_bits(parse_numbers([f"-{text}" for text in texts], "f4"), np.negative(expected))
    assert parse_numbers(["7.038531E-26"], "f4")[0] != np.float32(7.038531e-26)


def test_floats_survive_their_shortest_spelling():
    floats = np.random.default_rng(2).integers(0, 0x7F800000, 20_000, dtype=np.uint32).view(np.float32)
    assert_same_bits(parse_numbers(map(str, floats), "f4"), floats)


@pytest.mark.parametrize(
    "text", ["2147483648", "-2147483649", "1.5", "NaN", "null", '"1"', "1e", "-", "1 2", ""]
)
def test_integers_must_fit(text):
    assert parse_numbers(["3.0", "-2147483648", "true"], "i4").tolist() == [3, -(2**31), 1]
    with pytest.raises(ModelError, match="'x'"):
        parse_numbers(["0", text], "i4")


DOCUMENT = {
    "": [],
    'quo"te\\': {
        "東京 😀\n": [None, True, False, {}],
        "n": [0, -7, 255, 300, 2**31, -(2**63), 0.1, -math.inf],
    },
}


@pytest.mark.parametrize("options", [{}, {"indent": "\t"}, {"ensure_ascii": False}])
def test_json_round_trip(options):
    assert repr(_json.parse(json.dumps(DOCUMENT, **options).encode())) == repr(DOCUMENT)


def to_ubjson(value, counted):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else [(None, item) for item in value]
        body = b"".join(
            (b"" if key is None else to_ubjson(key, counted)[1:]) + to_ubjson(item, counted)
            for key, item in items
        )
        opener, closer = (b"{", b"}") if isinstance(value, dict) else (b"[", b"]")
        return opener + b"#" + to_ubjson(len(value), counted) + body if counted else opener + body + closer
    if isinstance(value, str):
        return b"S" + to_ubjson(len(value.encode()), counted) + value.encode()
    if value is None or isinstance(value, bool):
        return {None: b"Z", True: b"T", False: b"F"}[value]
    if isinstance(value, float):
        return struct.pack(">cd", b"D", value)
    ranges = [(b"i", "b", 7), (b"U", "B", 8 * (value > 0)), (b"I", "h", 15), (b"l", "i", 31), (b"L", "q", 64)]
    marker, code, _ = next(one for one in ranges if abs(value) < 2 ** one[2])
    return struct.pack(f">c{code}", marker, value)


ENCODINGS = {
    "json": (_json.parse, lambda value: json.dumps(value).encode()),
    "ubjson": (_ubjson.parse, lambda value: to_ubjson(value, counted=False)),
    "in pieces": (
        lambda data, *layout: _ubjson.parse(io.BytesIO(data), *layout, piece=1),
        lambda value: to_ubjson(value, counted=False),
    ),
    "counted": (_ubjson.parse, lambda value: to_ubjson(value, counted=True)),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_only_the_whole_document_parses(encoding):
    parse, write = ENCODINGS[encoding]
    data = write(DOCUMENT)
    assert parse(data) == DOCUMENT
    for broken in [*(data[:size] for size in range(len(data))), data + data, data + b"\0"]:
        with pytest.raises(ModelError):
            parse(broken)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_table_gathers_fields(encoding):
    parse, write = ENCODINGS[encoding]
    rows = [{"a": [1, 2], "other": [{"rows": [{"a": 9}]}]}, {}, {"inner": {"a": "3"}, "b": 0.5}]
    table = parse(write({"rows": rows}), {"rows": Table("row", {"a": "i4", "b": "f4"})})["rows"]
    assert table.n_rows == 3
    assert [part.tolist() for part in table.pop("a")] == [[1, 2, 3], [0, 2], [2, 1]]
    assert [part.tolist() for part in table.pop("b")] == [[0.5], [2], [1]]


def test_nesting_has_a_limit():
    assert len(_json.parse(b"[" * MAX_NESTING + b"]" * MAX_NESTING)) == 1
    table = {"rows": Table("row", {})}
    for parse, data in (
        (_json.parse, b"[" * 2 * MAX_NESTING),
        (_json.parse, b'{"rows":[' + b'{"a":' * 2 * MAX_NESTING),
        (_ubjson.parse, b"[" * 1000),
        (_ubjson.parse, b"{i\4rows[" + b"{i\1a" * 1000),
    ):
        with pytest.raises(ModelError, match="nested deeper"):
            parse(data, table)
