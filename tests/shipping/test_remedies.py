"""What a message tells the user to type works. The tests of tables and labels do so for their own."""

import json
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import LabelEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from leaves_py.cli.messages import REMEDIES
from tests.shipping.samples import CHURN, CUSTOMERS, REVENUE, ROW, customers, dumped, trainer_predicts

ROWS = customers()[["visits", "months"]]
KINDS = np.arange(20) % 2
SMALL = {"verbose": -1, "min_data_in_leaf": 2, "min_data_per_group": 1, "num_threads": 1}


@pytest.fixture
def follow(command, refused, monkeypatch, tmp_path):
    """Checks that one `predict` is refused with the advice, and gives the last column of another."""
    monkeypatch.chdir(tmp_path)
    ROWS.to_csv("rows.csv", index=False)

    def run(wrong, advice, right):
        assert advice in refused("predict", *wrong)
        ran = command("predict", *right)
        assert ran.status == 0, ran.err
        return [float(line.split(",")[-1]) for line in ran.out.splitlines()[1:]]

    return run


def saved(value, name="model.pkl"):
    return dumped(Path(name), value)


def tree(rows):
    return DecisionTreeRegressor(max_depth=3, random_state=0).fit(rows, np.arange(20))


def test_unseen(follow):
    pd.DataFrame([ROW | {"city": "zurich"}]).to_csv("rows.csv", index=False)
    found = follow(given := [CHURN, "rows.csv"], REMEDIES["unseen"], [*given, "--unseen", "missing"])
    np.testing.assert_allclose(found, trainer_predicts(CHURN, pd.DataFrame([ROW | {"city": None}])), 1e-6)


@pytest.mark.parametrize(("key", "names"), [("0", []), ("city", ["--feature-names", "city"])])
def test_categories(follow, key, names):
    codes = KINDS[:, None].astype(float)
    booster = lightgbm.train(SMALL, lightgbm.Dataset(codes, KINDS, categorical_feature=[0]), 2)
    Path("model.txt").write_text(booster.model_to_string().partition("pandas_categorical")[0])
    Path("rows.csv").write_text("city\noslo\nrome\n")
    Path("labels.json").write_text(json.dumps({key: ["oslo", "rome"]}))
    given = ["model.txt", "rows.csv", "--header", *names]
    found = follow(given, REMEDIES["categories"], [*given, "--categories", "labels.json"])
    np.testing.assert_array_equal(found, booster.predict(codes[:2]))


def test_dummies_and_feature_names(follow):
    rows = pd.get_dummies(customers()[["visits", "plan"]])
    named, nameless = saved(trained := tree(rows)), saved(tree(rows.to_numpy()), "nameless.pkl")
    found = follow([named, CUSTOMERS], REMEDIES["dummies"], [named, CUSTOMERS, "--dummies", "plan"])
    np.testing.assert_array_equal(found, trained.predict(rows))
    given = [nameless, CUSTOMERS, "--dummies", "plan"]
    assert follow(given, REMEDIES["feature_names"], [*given, "--feature-names", ",".join(rows)]) == found


def test_an_encoder_for_no_column(follow):
    encoder = LabelEncoder().fit(customers()["plan"])
    rows = ROWS.assign(plan=encoder.transform(customers()["plan"]))
    given = [saved(trained := tree(rows)), CUSTOMERS, "--preprocess"]
    found = follow([*given, saved(encoder, "plan.pkl")], REMEDIES["preprocess"], [*given, "plan=plan.pkl"])
    assert follow(["plan.pkl", CUSTOMERS], REMEDIES["preprocess"], [*given, "plan=plan.pkl"]) == found
    np.testing.assert_array_equal(found, trained.predict(rows))


def test_a_step_that_cannot_be_read(command, follow):
    trained = make_pipeline(PCA(), StandardScaler(), DecisionTreeRegressor()).fit(ROWS, np.arange(20))
    model = saved(trained)
    _, scaler, last = (line.partition("\t")[0] for line in command("parts", model).out.splitlines())
    np.savetxt("done.csv", trained[0].transform(ROWS), delimiter=",")
    found = follow([model, "rows.csv"], REMEDIES["unpack"], [last, "done.csv", "--preprocess", scaler])
    np.testing.assert_array_equal(found, trained.predict(ROWS))


def test_a_ridge_classifier_has_no_probabilities(follow):
    trained = StackingClassifier([("tree", DecisionTreeClassifier(random_state=0))], RidgeClassifier(), cv=2)
    given = [saved(trained.fit(ROWS, KINDS)), "rows.csv"]
    found = follow([*given, "--proba"], REMEDIES["predict_class"], [*given, "--classes"])
    np.testing.assert_array_equal(found, trained.predict(ROWS))


def test_a_vote_is_explained_member_by_member(command, follow):
    members = [(str(depth), DecisionTreeClassifier(max_depth=depth, random_state=0)) for depth in (1, 2, 3)]
    given = [saved(VotingClassifier(members).fit(ROWS, KINDS)), "rows.csv"]
    member = command("parts", given[0]).out.partition("\t")[0]
    found = follow([*given, "--classes", "--shap"], REMEDIES["unpack"], [member, "rows.csv", "--shap"])
    np.testing.assert_allclose(found, KINDS.mean())


def test_a_regressor_has_no_classes(follow):
    for flag in ("--proba", "--classes"):
        found = follow([REVENUE, CUSTOMERS, flag], REMEDIES["predict"], [REVENUE, CUSTOMERS])
        np.testing.assert_array_equal(found, trainer_predicts(REVENUE))


def squared_error(truth, raw):
    return raw - truth, np.ones_like(raw)


def test_a_custom_objective_has_raw_scores(follow):
    trained = lightgbm.LGBMClassifier(n_estimators=2, objective=squared_error, **SMALL).fit(ROWS, KINDS)
    given = [saved(trained), "rows.csv"]
    found = follow([*given, "--proba"], REMEDIES["raw"], [*given, "--raw"])
    np.testing.assert_array_equal(found, trained.booster_.predict(ROWS, raw_score=True))


def test_tables_that_need_a_flag(command, follow):
    expected, given = list(trainer_predicts(REVENUE)), [REVENUE, "rows.csv"]
    customers()[list(ROW)].to_csv("rows.csv", index=False, header=False)
    assert follow(given, "pass --no-header", [*given, "--no-header"]) == expected
    customers().assign(prediction=1).to_csv("rows.csv", index=False)
    assert follow([*given, "--keep-all"], "others to --keep", [*given, "--keep", "id"]) == expected
    given.append(CUSTOMERS)
    assert follow([*given, "--keep-all"], "--keep", [*given, "--keep", "id"]) == 2 * expected
    given = [REVENUE, CUSTOMERS, "-o"]
    follow([*given, "out.dat"], "give --format", [*given, "out.dat", "--format", "csv"])
    follow([*given, "out.parquet.gz"], "leave out .gz", [*given, "out.parquet"])
    assert Path("out.dat").read_text() == command("predict", REVENUE, CUSTOMERS).out
    assert pd.read_parquet("out.parquet")["prediction"].tolist() == expected


@pytest.mark.parametrize(("flag", "n_rows"), [("--header", 1), ("--no-header", 2)])
def test_a_first_line_that_may_be_names(follow, flag, n_rows):
    Path("rows.csv").write_text("0,1\n5,7\n")
    given = [saved(trained := tree(ROWS.to_numpy())), "rows.csv"]
    found = follow(given, "pass --header or --no-header", [*given, flag])
    np.testing.assert_array_equal(found, trained.predict([[0, 1], [5, 7]][-n_rows:]))
