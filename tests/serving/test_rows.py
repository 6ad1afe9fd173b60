"""JSON rows, read straight into a block, against the same rows as dicts and lists."""

import json
import random

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from starlette.testclient import TestClient

import leaves_py
from leaves_py.serving import create_app
from tests.serving.running import metric
from tests.shipping.samples import CHURN, REVENUE, ROW, customers, records

TOWNS = ["Zürich", 'the "old" one', "a\\b", "x" * 40, "", "rome"]
ODD = [
    None,
    np.nan,
    np.inf,
    -np.inf,
    True,
    -0.0,
    7,
    7.0,
    2**53 + 1,
    10**30,
    1e-320,
    "7",
    "é",
    [],
    [1],
    {"a": {}},
]


def trained():
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "größe m": draw.normal(size=400),
            "town": draw.choice(TOWNS, 400),
            "zone": draw.choice([3, 7, 2**53 + 1], 400),
        }
    )
    y = frame["größe m"] + frame["town"].str.len() % 7 + frame["zone"] % 5
    labelled = frame.astype({"town": "category", "zone": "category"})
    hashed = catboost.CatBoostRegressor(
        10, verbose=0, allow_writing_files=False, cat_features=["town", "zone"]
    )
    return records(frame), {
        "lightgbm": lightgbm.LGBMRegressor(n_estimators=10, verbose=-1).fit(labelled, y),
        "hist": HistGradientBoostingRegressor(max_iter=10).fit(labelled[["größe m", "town"]], y),
        "catboost": hashed.fit(frame, y),
    }


@pytest.fixture(scope="module")
def cases():
    rows, estimators = trained()
    found = {name: (leaves_py.load(estimator), rows) for name, estimator in estimators.items()}
    return found | {path.stem: (leaves_py.load(path), records(customers())) for path in (CHURN, REVENUE)}


def disturbed(draw, row):
    row, key = dict(row), draw.choice(list(row))
    match draw.randrange(6):
        case 0:
            del row[key]
        case 1:
            row = dict(draw.sample(list(row.items()), len(row)))
        case 2:
            row["extra"] = draw.choice(ODD)
        case 3:
            row[key] = None
        case _:
            row[key] = draw.choice(ODD)
    return row


@pytest.mark.parametrize("name", ["churn", "revenue", "lightgbm", "hist", "catboost"])
def test_answers_and_errors_are_those_of_dicts_and_lists(cases, name):
    (model, sound), draw, statuses = cases[name], random.Random(name), set()
    with TestClient(create_app({name: model})) as client:
        for _ in range(120):
            rows = draw.choices(sound, k=draw.choice([1, 1, 3, 20, 300]))
            for _ in range(draw.choice([0, 1, 1, 3])):
                rows[at] = disturbed(draw, rows[at := draw.randrange(len(rows))])
            if draw.random() < 0.2:
                codes = {"city": 2, "plan": 1} | ({} if name == "catboost" else {"town": 1})
                rows = [[codes.get(key, value) for key, value in row.items() if key != "id"] for row in rows]
            style = draw.choice([{}, {"indent": 1}, {"separators": (",", ":")}, {"ensure_ascii": False}])
            answer = client.post(f"/models/{name}/predict", content=json.dumps({"rows": rows}, **style))
            try:
                expected = {"predictions": model.predict(rows).tolist()}
            except leaves_py.InputError as error:
                expected = {"error": str(error)}
            assert answer.json() == expected
            statuses.add(answer.status_code)
    assert statuses == {200, 400}


def test_no_damage_to_the_text_is_scored_otherwise_than_as_json():
    model, draw = leaves_py.load(CHURN), random.Random(0)
    sound = json.dumps({"rows": [ROW, ROW | {"age": None}, ROW]}).encode()
    with TestClient(create_app({"churn": model})) as client:
        for at in range(len(sound)):
            for body in (
                sound[:at],
                sound[:at] + bytes([draw.choice(b'"\\,:{}[] 1\0\xff')]) + sound[at + 1 :],
            ):
                answer = client.post("/models/churn/predict", content=body)
                if answer.status_code != 400:
                    assert answer.json()["predictions"] == model.predict(json.loads(body)["rows"]).tolist()


def test_a_repeated_key_counts_last_and_a_byte_order_mark_is_passed():
    model = leaves_py.load(CHURN)
    row = '{"age": 80, ' + json.dumps(ROW)[1:]
    with TestClient(create_app({"churn": model})) as client:
        answer = client.post("/models/churn/predict", content=f'\ufeff{{"rows": [{row}, {row}]}}'.encode())
    assert answer.json()["predictions"] == model.predict([ROW, ROW]).tolist()


def test_unseen_labels_are_counted_on_every_route():
    new = ROW | {"city": "zurich"}
    rows = [
        ROW,
        new,
        new,
        ROW | {"city": None},
        dict(reversed(new.items())) | {"x": []},
        new | {"plan": "gold"},
    ]
    tensors = [
        {"name": key, "shape": [6], "datatype": "BYTES", "data": [str(row[key]) for row in rows]}
        for key in ROW
    ]
    text = pd.DataFrame(rows)[list(ROW)].to_csv(index=False)
    with TestClient(create_app({"m": leaves_py.load(CHURN, unseen="missing")})) as client:
        client.post("/models/m/predict", json={"rows": rows}).raise_for_status()
        client.post("/v2/models/m/infer", json={"inputs": tensors}).raise_for_status()
        client.post("/invocations", content=text, headers={"content-type": "text/csv"}).raise_for_status()
        assert metric(client, "leaves_unseen_labels_total", model="m", feature="city") == 3 * 4
        assert metric(client, "leaves_unseen_labels_total", model="m", feature="plan") == 3
    with TestClient(create_app({"m": leaves_py.load(CHURN)})) as client:
        assert client.post("/models/m/predict", json={"rows": rows}).status_code == 400
        assert metric(client, "leaves_unseen_labels_total", feature="city") == 1
