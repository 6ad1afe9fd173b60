"""CSV as people and spreadsheets save it scores like a clean file, or gets a message with the cause."""

import csv
import io
import unicodedata

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leaves_py.cli.tables import chunks
from leaves_py.errors import InputError

CODES = ["007", "7", "NA", "köln", "0042", "true"]
CLEAN = "id,net spend,code\na,1250.5,007\nb,,7\nc,-3.5,NA\nd,0.25,köln\ne,12,\nf,5,true\n"


def train(path, rows, target):
    settings = {"verbose": -1, "min_data_per_group": 1, "cat_smooth": 0, "max_cat_to_onehot": 9}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, target), 10)
    booster.save_model(path)
    return booster


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """A model's path, and what the command should print for CLEAN."""
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("csv") / "model.txt"
    codes = random.integers(-1, len(CODES), 1000)
    rows = pd.DataFrame(
        {"net spend": random.normal(0, 9, 1000), "code": pd.Categorical.from_codes(codes, CODES)}
    )
    booster = train(path, rows, rows["net spend"] + 10 * codes)
    clean = pd.read_csv(io.StringIO(CLEAN), dtype={"code": "category"}, keep_default_na=False, na_values=[""])
    scores = booster.predict(clean[list(rows)]).tolist()
    return path, "id,prediction\n" + "".join(f"{a},{b}\n" for a, b in zip(clean["id"], scores, strict=True))


def quoted(text):
    return "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines())


SAME = {
    "clean": CLEAN,
    "mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "quotes": quoted(CLEAN),
    "padded": CLEAN.replace(",", ", "),
    "spaces": CLEAN.replace(",köln", ", köln ").replace("0.25", " 0.25 "),
    "title": 'Customers, "May"\n\n' + CLEAN,
    "padded title": "Customers,,\nExported,2024-05-01,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("id,net spend,code", "id,Net_Spend ,CODE"),
    "blank lines": CLEAN.replace("\nc", "\n\n  \nc") + "\n\n",
    "bare separators": CLEAN.replace("\nc", "\n,,\nc") + ",,\n,,\n",
    "quoted bare separators": quoted(CLEAN + ",,\n"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "missing spelled": CLEAN.replace("b,,", "b,N/A,"),
    "capital true": CLEAN.replace("true", "TRUE"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
    "two stray quotes": CLEAN.replace("\n", ",x\n").replace("007,x", '007,5"').replace("NA,x", 'NA,6"'),
    "stray quote": CLEAN.replace("\n", ',5" pipe\n'),
}
REFUSED = {
    "": "empty",
    CLEAN.replace("0.25", "#DIV/0!"): "line 5, column 'net_spend': '#DIV/0!' is not a number",
    CLEAN.replace("\nd,0.25", "\n\n,,\nd,x"): "line 7, column 'net_spend'",
    CLEAN.replace("1250.5", "1,250.5"): "line 2 has 4 fields",
    CLEAN.replace("0.25", "0,25"): "line 5 has 4 fields",
    CLEAN + "g,1": "line 8 has 2 fields",
    CLEAN.replace("köln", '"köln'): "line 5 has a misplaced or unclosed quote",
    CLEAN.replace(",", ";").replace(".", ","): "--decimal-comma",
    CLEAN.replace("köln", "Köln"): "'Köln' is not a label, but 'köln' is",
    CLEAN.replace("köln", "\uff4böln."): "is not a label, but 'köln' is",
    CLEAN.replace("007", "42"): "'42' is not a label, but '0042' is",
    CLEAN + "Total,1264.25,\n": "line 8 starts with 'Total'",
    CLEAN.replace("code", "kind"): "no column 'code'",
    CLEAN.replace("id", "code"): "columns 1 and 3 are both called 'code'",
    CLEAN.partition("\n")[2]: "--no-header",
    "z,1,7\n" + CLEAN: "line 1 looks like a row",
    "May\nz,,köln\n" + CLEAN: "--skip-lines 2",
    "1,2\n" + CLEAN: "--skip-lines 1",
    CLEAN + CLEAN: "the header repeats",
}


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (path := tmp_path / "rows [1].csv").write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize("name", SAME)
def test_scores_like_the_clean_file(command, named, saved, name):
    assert command("predict", named[0], saved(SAME[name]), "-k", "id") == (0, named[1], "")


@pytest.mark.parametrize(("text", "cause"), REFUSED.items(), ids=REFUSED.values())
def test_names_the_cause(refused, named, saved, text, cause):
    assert cause in refused("predict", named[0], saved(text))


def test_decimal_commas(command, refused, named, saved):
    text = CLEAN.replace(",", ";").replace(".", ",")
    assert command("predict", named[0], saved(text), "-k", "id", "--decimal-comma").out == named[1]
    assert "no point" in refused(
        "predict", named[0], saved(text.replace("1250,5", "1.250")), "--decimal-comma"
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(command, refused, named, saved, encoding):
    rows = saved(CLEAN, encoding)
    assert "--encoding" in refused("predict", named[0], rows)
    assert command("predict", named[0], rows, "-k", "id", "--encoding", encoding).out == named[1]


def test_a_row_of_missing_features_is_not_dropped(command, refused, named, saved):
    assert command("predict", named[0], saved("net spend,code\n,\n1,7\n")).out.count("\n") == 3
    rows = saved("net spend,code\n1,7\n,\n")
    assert "line 3, the last" in refused("predict", named[0], rows)
    assert command("predict", named[0], rows, "--empty-rows", "score").out.count("\n") == 3
    assert command("predict", named[0], rows, "--empty-rows", "skip").out.count("\n") == 2


def test_lines_above_the_header_can_be_skipped(command, refused, named, saved):
    text = "May\nz,,köln\n" + CLEAN
    assert command("predict", named[0], saved(text), "-k", "id", "--skip-lines", 2) == (0, named[1], "")
    assert "line 7," in refused("predict", named[0], saved(text.replace("0.25", "x")), "--skip-lines", 2)


@pytest.fixture(scope="module")
def nameless(tmp_path_factory):
    """A model's path, rows with the columns a to d, and what the command should print for them."""
    rows, model = np.random.default_rng(0).normal(size=(200, 4)), tmp_path_factory.mktemp("csv") / "model.txt"
    scores = train(model, rows, rows @ [1, 2, 3, 4]).predict(rows).tolist()
    return model, pd.DataFrame(rows, columns=list("abcd")), "prediction\n" + "".join(f"{s}\n" for s in scores)


def test_a_model_without_names_takes_columns_by_position(command, refused, saved, nameless):
    model, frame, expected = nameless
    assert command("predict", model, saved(frame.to_csv(index=False, header=False))) == (0, expected, "")
    for header in (list("0123"), True):
        for index in (False, True):
            ran = command("predict", model, rows := saved(frame.to_csv(index=index, header=header)), rows)
            assert ran.out == expected + expected.partition("\n")[2]
            assert ran.err.count("by position") == 1
    indexed = saved(frame.to_csv(index_label="id"))
    assert "5 columns and the model takes 4" in refused("predict", model, indexed)
    assert command("predict", model, indexed, "-k", "id").out.split()[1] == f"0,{expected.split()[1]}"
    assert command("predict", model, indexed, "--feature-names", "a,b,c,d") == (0, expected, "")
    assert "line 1, column" in refused("predict", model, saved("1,x,3,4\n1,2,3,4\n"))


def test_an_index_never_stands_in_for_a_feature(command, refused, saved, nameless, tmp_path):
    model, frame, expected = nameless
    short = frame[list("bcd")]
    assert "3 columns besides" in refused("predict", model, saved(short.to_csv()))
    assert "exported index" in refused("predict", model, saved(short[:2].reset_index().to_csv(index=False)))
    for header, flag in ((True, "--header"), (False, "--no-header")):
        rows = saved(short.to_csv(header=header, index_label="id"))
        assert f"pass {flag}" in refused("predict", model, rows)
        assert command("predict", model, rows, flag).status == 0
    short.set_index(frame["a"].rename("id")).to_parquet(rows := tmp_path / "rows.parquet")
    assert "3 columns besides" in refused("predict", model, rows)
    frame.set_index(frame["a"].rename("id")).to_parquet(rows)
    assert command("predict", model, rows).out == expected


def test_files_and_lines_must_agree_on_positions(command, refused, saved, nameless, tmp_path):
    model, frame, expected = nameless
    frame[list("bacd")].to_csv(other := tmp_path / "other.csv", index=False)
    assert "where the first has" in refused("predict", model, saved(frame.to_csv(index=False)), other)
    assert command("predict", model, other, "--feature-names", "a,b,c,d").out == expected
    full, short = '{"a": 1, "b": 2, "c": 3, "d": 4}\n', '{"b": 2, "c": 3, "d": 4}\n'
    nulled = command("predict", model, saved(full.replace("1", "null") + full)).out
    assert command("predict", model, saved(short + full)).out == nulled
    for text in (short + short.replace("b", "a"), full + '{"b": 1, "a": 2}'):
        assert "in doubt" in refused("predict", model, saved(text))
        assert command("predict", model, saved(text), "--feature-names", "a,b,c,d").status == 0


_FIELDS = st.text('a,"\n', max_size=5).map(lambda text: '"' + text.replace('"', '""') + '"')
_FIELDS |= st.text('a"', max_size=3).map("a".__add__)  # a bare quote is a letter


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.lists(_FIELDS, min_size=2, max_size=2)), st.integers(1, 20))
def test_chunks_hold_whole_records(rows, size):
    text = "".join(",".join(row) + "\n" for row in rows)
    stream, found, line = io.BytesIO(text.encode()), [], 1
    for chunk in chunks.chunks(b"", lambda: stream.read(size), chunks.Dialect(",")):
        assert chunk.line == line
        found += (records := list(csv.reader(io.StringIO(chunk.data.decode()), strict=True)))
        if chunk.paired and records:
            assert pl.read_csv(chunk.data, has_header=False, infer_schema=False).rows() == [
                *map(tuple, records)
            ]
        assert chunk.n_separators == len(records)
        line += chunk.data.count(b"\n")
    assert found == list(csv.reader(io.StringIO(text)))


def test_a_bare_quote_does_not_join_the_rest_of_the_file(monkeypatch):
    monkeypatch.setattr(chunks, "MAX_RECORD_BYTES", 1000)
    stream = io.BytesIO(b'a,5" nail\n' + b"b,c\n" * 1000)
    assert max(len(c.data) for c in chunks.chunks(b"", lambda: stream.read(100), chunks.Dialect(","))) < 200


def test_an_endless_record_is_refused(monkeypatch):
    monkeypatch.setattr(chunks, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(InputError, match="line 2 is longer than the limit"):
        list(chunks.chunks(b'a\n"', lambda: b"b\n" * 50, chunks.Dialect(",")))
