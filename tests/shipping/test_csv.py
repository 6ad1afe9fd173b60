"""CSV as people and spreadsheets save it scores like a clean file, or gets a message with the cause."""

import csv
import io
import unicodedata

import lightgbm
import numpy as np
import pandas as pd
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
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("id,net spend,code", "id,Net_Spend ,CODE"),
    "blank lines": CLEAN.replace("\nc", "\n\n  \nc") + "\n\n",
    "bare separators": CLEAN.replace("\nc", "\n,,\nc") + ",,\n,,\n",
    "quoted bare separators": quoted(CLEAN + ",,\n"),
    "empty column": CLEAN.replace("\n", ",\n"),
    "missing spelled": CLEAN.replace("b,,", "b,N/A,"),
    "capital true": CLEAN.replace("true", "TRUE"),
    "accents apart": unicodedata.normalize("NFD", CLEAN),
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


def test_a_model_without_names_takes_columns_by_position(command, refused, saved, tmp_path):
    rows, model = np.random.default_rng(0).normal(size=(200, 4)), tmp_path / "model.txt"
    scores = train(model, rows, rows @ [1, 2, 3, 4]).predict(rows).tolist()
    expected = "prediction\n" + "".join(f"{score}\n" for score in scores)
    frame = pd.DataFrame(rows)
    for header in (False, True, list("abcd")):
        assert command("predict", model, saved(frame.to_csv(index=False, header=header))).out == expected
    indexed = saved(frame.set_axis(list("abcd"), axis=1).to_csv(index_label="id"))
    assert "5 columns and the model takes 4" in refused("predict", model, indexed)
    assert command("predict", model, indexed, "-k", "id").out.splitlines()[1] == f"0,{scores[0]}"
    assert command("predict", model, indexed, "--feature-names", "a,b,c,d").out == expected
    assert "line 1, column" in refused("predict", model, saved("1,x,3,4\n1,2,3,4\n"))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.lists(st.text('a,"\n', max_size=5), min_size=2, max_size=2)), st.integers(1, 20))
def test_chunks_hold_whole_records(rows, size):
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    stream, found, line = io.BytesIO(text.getvalue().encode()), [], 1
    for chunk in chunks.chunks(b"", lambda: stream.read(size), chunks.Dialect(",")):
        assert chunk.line == line
        found += csv.reader(io.StringIO(chunk.data.decode()), strict=True)
        line += chunk.data.count(b"\n")
    assert found == rows


def test_an_endless_record_is_refused(monkeypatch):
    monkeypatch.setattr(chunks, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(InputError, match="line 2 is longer than the limit"):
        list(chunks.chunks(b'a\n"', lambda: b"b\n" * 50, chunks.Dialect(",")))
