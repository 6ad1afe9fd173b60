"""`preprocess=` and `dummies=`, against the scripts that they stand for."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import LabelEncoder, MinMaxScaler, OneHotEncoder, StandardScaler

import leaves_py
from leaves_py import InputError
from tests.pipelines.tables import HOLED, NUMBERS, saved, table

ROWS, TARGET = table()
COLUMNS = ["age", "city", "income", "plan", "debt"]
RAW = ROWS[COLUMNS]


def trained(columns, trainer=xgboost.XGBRegressor, **options):
    return trainer(n_estimators=15, n_jobs=1, **options).fit(columns, TARGET)


def check(trees, columns, rows=RAW, **options):
    model = leaves_py.load(trees, **options)
    np.testing.assert_array_equal(model.predict(rows), trees.predict(columns))
    return model


def coded():
    encoders = {name: LabelEncoder().fit(RAW[name]) for name in ("plan", "city")}
    return encoders, RAW.assign(**{name: one.transform(RAW[name]) for name, one in encoders.items()})


@pytest.mark.parametrize("named", [True, False])
def test_files_in_order(named, tmp_path):
    rows = ROWS[NUMBERS + HOLED] if named else ROWS[NUMBERS + HOLED].to_numpy()
    steps, paths = [SimpleImputer(), StandardScaler()], [tmp_path / "imputer.pkl", tmp_path / "scaler.pkl"]
    columns = steps[1].fit_transform(steps[0].fit_transform(rows))
    for step, path in zip(steps, paths, strict=True):
        joblib.dump(step, path)
    model = check(trained(columns), columns, rows, preprocess=paths)
    assert model.feature_names == (tuple(NUMBERS + HOLED) if named else None)


def test_label_encoders_and_a_scaler_of_some_columns(tmp_path):
    encoders, columns = coded()
    columns[["income", "age"]] = (scaler := StandardScaler()).fit_transform(columns[["income", "age"]])
    joblib.dump(encoders | {"churn": LabelEncoder().fit(["no", "yes"])}, tmp_path / "encoders.pkl")
    trees = trained(columns)
    for steps in ([encoders, scaler], [scaler, tmp_path / "encoders.pkl"]):
        model = saved(check(trees, columns, preprocess=steps), tmp_path)
        assert model.feature_names == tuple(COLUMNS)
        np.testing.assert_array_equal(model.predict(RAW.to_numpy()), trees.predict(columns))
    with pytest.raises(InputError, match="atlantis"):
        model.predict(RAW.assign(city="atlantis"))


@pytest.mark.parametrize("named", ["scaler", "model"])
def test_the_order_comes_from_whoever_states_it(named):
    encoders, columns = coded()
    columns = (scaler := MinMaxScaler()).fit_transform(columns if named == "scaler" else columns.to_numpy())
    options = {"feature_names": COLUMNS} if named == "model" else {}
    model = check(trained(columns), columns, preprocess=[encoders, scaler], **options)
    assert model.feature_names == tuple(COLUMNS)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("names", ["none", "its own", "others", "cut and reversed", "cut and chosen"])
def test_a_column_transformer(names):
    step = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["city"]), (StandardScaler(), ["age"])
    )
    columns = step.fit_transform(RAW)
    if names != "none":
        others = [f"c{number}" for number in range(columns.shape[1])]
        columns = pd.DataFrame(columns, columns=others if names == "others" else step.get_feature_names_out())
    if names.startswith("cut"):
        columns = columns.rename(columns=lambda name: name.split("__")[1])
        columns = columns.iloc[:, :: -1 if names.endswith("reversed") else -2]
    model = check(trained(columns, lightgbm.LGBMRegressor, verbose=-1), columns, preprocess=step)
    assert model.feature_names == tuple(COLUMNS)


@pytest.mark.parametrize("n_columns", [None, -2])
@pytest.mark.parametrize("trainer", [xgboost.XGBRegressor, lightgbm.LGBMRegressor])
def test_a_sparse_encoder_whose_columns_were_put_in_a_frame(trainer, n_columns):
    flags = (encoder := OneHotEncoder()).fit_transform(RAW[["city", "plan"]]).toarray()
    columns = pd.DataFrame(flags, columns=encoder.get_feature_names_out()).join(RAW[["age", "debt"]])
    check(
        trained(columns.iloc[:, :n_columns], trainer, verbosity=0),
        columns.iloc[:, :n_columns],
        preprocess=encoder,
    )


@pytest.mark.parametrize("method", ["hist", "approx", "exact"])
@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("dense", [False, True])
def test_the_splits_show_whether_a_sparse_output_was_made_dense(dense, named, method):
    steps = make_column_transformer(
        (OneHotEncoder(), ["city", "plan"]), ("passthrough", ["age"]), sparse_threshold=1
    )
    columns = steps.fit_transform(RAW).toarray() if dense else steps.fit_transform(RAW)
    names = steps.get_feature_names_out() if named else None
    check(trained(columns, tree_method=method), columns, preprocess=steps, feature_names=names)


@pytest.mark.parametrize("options", [{}, {"drop_first": True}, {"dummy_na": True}])
@pytest.mark.parametrize("trainer", [xgboost.XGBRegressor, lightgbm.LGBMRegressor])
def test_dummies(trainer, options):
    names = ["city", "job", "level", "member"]
    rows = ROWS[[*names, "age"]].rename(columns={"age": "city_age"})
    columns = pd.get_dummies(rows, columns=names, **options)
    trees = trained(columns, trainer, verbosity=0)
    model = check(trees, columns, rows, dummies=names)
    assert sorted(model.feature_names) == sorted(rows)
    zeros = columns.assign(**{name: False for name in columns if name.startswith("job_")})
    np.testing.assert_array_equal(model.predict(rows.assign(job="unseen")), trees.predict(zeros))


def test_dummies_before_a_scaler_and_after_an_imputer():
    rows = ROWS[["job", "age", "city"]]
    imputer = SimpleImputer(strategy="most_frequent").fit(rows[["job"]])
    columns = pd.get_dummies(rows.assign(job=imputer.transform(rows[["job"]])[:, 0]))
    columns = (scaler := StandardScaler()).fit_transform(columns)
    check(trained(columns), columns, rows, preprocess=[imputer, scaler], dummies=["job", "city"])


def test_dummies_before_a_scaler_without_names():
    dummies = pd.get_dummies(rows := ROWS[["city", "age"]])
    columns = (scaler := StandardScaler()).fit_transform(dummies.to_numpy(float))
    check(trained(columns), columns, rows, preprocess=scaler, dummies=["city"], feature_names=list(dummies))


def test_nothing_is_guessed():
    encoders, columns = coded()
    named, unnamed = trained(columns), trained(columns.to_numpy())
    some = columns[["age", "income"]]
    for trees, options, message in [
        (unnamed, {"preprocess": StandardScaler().fit(some)}, "nothing says which"),
        (unnamed, {"preprocess": [encoders]}, "nothing says which"),
        (named, {"preprocess": StandardScaler().fit(some.to_numpy())}, "nothing says which"),
        (named, {"preprocess": StandardScaler().fit(ROWS[["score"]])}, "takes none of the columns.*score"),
        (named, {"preprocess": [{"churn": encoders["plan"]}]}, "takes none of the columns.*churn"),
        (named, {"preprocess": encoders["plan"]}, "does not say which column"),
        (named, {"dummies": ["job"]}, "no feature's name starts with 'job_'"),
        (unnamed, {"dummies": ["job"]}, "feature_names="),
    ]:
        with pytest.raises(InputError, match=message):
            leaves_py.load(trees, **options)
