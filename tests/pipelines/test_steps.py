"""What the random pipelines do not draw: rarer steps and options, nulls, errors, and other inputs."""

import pickle

import catboost
import category_encoders
import feature_engine.encoding
import feature_engine.imputation
import imblearn
import numpy as np
import pandas as pd
import polars
import pytest
import scipy.sparse
import skops.io
import xgboost
from sklearn import feature_selection, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor

import leaves_py
from leaves_py import InputError
from tests.pipelines.tables import HOLED, NUMBERS, assert_same, boosted, light, saved, table, with_unseen

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS, TARGET = table()
FRESH = with_unseen(table(1)[0])
TEXTS = ["city", "plan", "job"]


def check(steps, names, fresh=FRESH, target=TARGET, rows=ROWS):
    pipeline = make_pipeline(*steps).fit(rows[names], target)
    model = leaves_py.load(pickle.dumps(pipeline))
    for frame in (rows[names], fresh[names]):
        assert_same(model, pipeline, frame)
    return model, pipeline


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "step",
    [
        preprocessing.PowerTransformer(),
        preprocessing.PowerTransformer("box-cox", standardize=False),
        preprocessing.QuantileTransformer(n_quantiles=50, output_distribution="normal"),
        preprocessing.KBinsDiscretizer(7, strategy="kmeans", dtype=np.float32),
        *(preprocessing.FunctionTransformer(own) for own in (np.log, np.log1p, np.rint, np.float32)),
    ],
    ids=repr,
)
def test_curves(step, dtype):
    names = ["age", "income"]
    check([step, boosted()], names, FRESH[names].astype(dtype), rows=ROWS[names].astype(dtype))


def test_values_outside_a_functions_domain_are_missing():
    check([preprocessing.FunctionTransformer(np.log1p), boosted()], ["score", "weight"])


@pytest.mark.parametrize(
    "selector",
    [
        feature_selection.SelectPercentile(feature_selection.f_regression, percentile=40),
        feature_selection.SelectFpr(feature_selection.f_regression),
        feature_selection.SelectFdr(feature_selection.f_regression),
        feature_selection.SelectFwe(feature_selection.f_regression),
        feature_selection.GenericUnivariateSelect(feature_selection.f_regression, mode="k_best", param=3),
        feature_selection.SelectKBest(lambda X, y: np.arange(X.shape[1]) // 2, k=3),
        feature_selection.RFECV(Ridge(), cv=2, step=4),
        feature_selection.SequentialFeatureSelector(Ridge(), n_features_to_select=1, cv=2),
        feature_selection.SelectFromModel(Lasso(0.05)),
        feature_selection.SelectFromModel(Ridge(), threshold="0.5*median", max_features=4),
        feature_selection.SelectFromModel(RandomForestRegressor(3, random_state=0), threshold="median"),
        feature_selection.SelectFromModel(GradientBoostingRegressor(n_estimators=5)),
        feature_selection.SelectFromModel(boosted()),
        feature_selection.SelectFromModel(light()),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_selectors(selector):
    names = [*NUMBERS, *HOLED, "level", "rate"]
    pipeline = make_pipeline(SimpleImputer(), selector, DecisionTreeRegressor()).fit(ROWS[names], TARGET)
    kept = FRESH[names].loc[:, selector.get_support()]
    assert_same(leaves_py.load(pipeline), pipeline, FRESH[names], kept)


def foreign_encoders():
    one_hot, count = category_encoders.OneHotEncoder, category_encoders.CountEncoder
    for kind in (category_encoders.OrdinalEncoder, category_encoders.TargetEncoder, one_hot, count):
        yield kind()
        yield kind(handle_unknown="return_nan", handle_missing="return_nan")
        yield kind(cols=[*TEXTS, "level"], return_df=False, drop_invariant=True)
    yield from (category_encoders.WOEEncoder(), category_encoders.MEstimateEncoder())
    yield from (category_encoders.JamesSteinEncoder(), category_encoders.BinaryEncoder())
    yield one_hot(use_cat_names=True, handle_unknown="indicator", handle_missing="indicator")
    yield from (count(min_group_size=30, normalize=False), count(handle_unknown=7, normalize=True))
    yield category_encoders.TargetEncoder(min_group_size=30)
    yield make_pipeline(SimpleImputer(strategy="constant"), one_hot(cols=[1, 2, 3], return_df=False))
    engine = feature_engine.encoding
    yield engine.OrdinalEncoder(missing_values="ignore")
    yield engine.MeanEncoder(missing_values="ignore", unseen="encode")
    yield engine.CountFrequencyEncoder(missing_values="ignore", unseen="encode")
    yield make_pipeline(feature_engine.imputation.CategoricalImputer(), engine.OneHotEncoder(drop_last=True))
    yield make_pipeline(feature_engine.imputation.CategoricalImputer(), engine.WoEEncoder(fill_value=1))


@pytest.mark.parametrize("encoder", list(foreign_encoders()), ids=lambda encoder: type(encoder).__name__)
def test_encoders_of_other_libraries(encoder):
    rows, fresh = (own.astype(dict.fromkeys(TEXTS, object)) for own in (ROWS, FRESH))
    fresh.loc[::7, "job"] = np.nan
    target = (np.median(TARGET) < TARGET).astype(int)
    check([encoder, DecisionTreeRegressor()], ["age", *TEXTS, "level"], fresh, pd.Series(target), rows)


@pytest.mark.parametrize("sparse", [True, False])
@pytest.mark.parametrize("trees", [boosted(), RandomForestRegressor(3)], ids=["xgboost", "forest"])
def test_a_dict_vectorizer_takes_rows_that_lack_keys(trees, sparse):
    def records(rows):
        kept = rows[["city", "job", "visits", "debt", "member"]].to_dict("records")
        return [{key: value for key, value in row.items() if value == value} for row in kept]

    pipeline = make_pipeline(DictVectorizer(sparse=sparse), trees).fit(records(ROWS), TARGET)
    assert_same(leaves_py.load(pipeline), pipeline, [*records(FRESH), {}])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "step",
    [preprocessing.MaxAbsScaler(), StandardScaler(with_mean=False), SimpleImputer(strategy="constant")],
    ids=repr,
)
def test_sparse_input(step, dtype):
    rows, fresh = (
        scipy.sparse.csr_array(own[["visits", "debt", "level"]].to_numpy(dtype)) for own in (ROWS, FRESH)
    )
    pipeline = make_pipeline(step, boosted()).fit(rows, TARGET)
    model = leaves_py.load(pipeline)
    for given in (rows, fresh, fresh.toarray()):
        assert_same(model, pipeline, given)


def test_trees_that_read_labels_themselves(tmp_path):
    cats = {"iterations": 10, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
    coder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, dtype=int)
    categories = ROWS.astype({"plan": "category"})
    for step, trees, rows in [
        ("passthrough", catboost.CatBoostRegressor(cat_features=(0,), **cats), ROWS),
        (SimpleImputer(strategy="constant"), catboost.CatBoostRegressor(cat_features=(0,), **cats), ROWS),
        (coder, catboost.CatBoostRegressor(cat_features=(0,), **cats), ROWS),
        (coder, HistGradientBoostingRegressor(max_iter=5, categorical_features=[0]), ROWS),
        (coder, light(categorical_feature="0"), ROWS),
        ("passthrough", light(), categories),
        ("passthrough", boosted(enable_categorical=True), categories),
    ]:
        columns = make_column_transformer((step, ["plan"]), (StandardScaler(), HOLED))
        fresh = rows.iloc[::-1] if rows is categories else FRESH
        model, pipeline = check([columns.set_output(transform="pandas"), trees], list(ROWS), fresh, rows=rows)
        assert_same(saved(model, tmp_path), pipeline, fresh, fresh.to_dict("records"))


def test_trees_with_linear_parts():
    columns = make_column_transformer(
        (StandardScaler(), NUMBERS), (OneHotEncoder(handle_unknown="ignore"), TEXTS)
    )
    check([columns, light(linear_tree=True)], list(ROWS))
    check([columns, boosted(booster="gblinear")], list(ROWS))


def test_samplers_frozen_steps_and_nested_pipelines():
    frozen = FrozenEstimator(StandardScaler().fit(ROWS[NUMBERS] * 2))
    trees = make_pipeline(None, preprocessing.MinMaxScaler(), xgboost.XGBClassifier(n_estimators=5, n_jobs=1))
    pipeline = imblearn.pipeline.make_pipeline(frozen, imblearn.over_sampling.SMOTE(), trees)
    pipeline.fit(ROWS[NUMBERS], np.quantile(TARGET, 0.8) < TARGET)
    assert_same(leaves_py.load(pickle.dumps(pipeline)), pipeline, FRESH[NUMBERS])


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2024-01-01", periods=4),
        pd.date_range("2024-01-01", periods=4).date,
        pd.cut([1, 2, 3, 4], 4),
        np.array([2**60 + 1, 2**60, -1, 0]),
    ],
    ids=["moments", "days", "intervals", "large"],
)
def test_other_kinds_of_label(labels, tmp_path):
    rows = pd.DataFrame({"when": pd.Series(labels).iloc[ROWS["age"] % 4].to_numpy()})
    model, pipeline = check([OneHotEncoder(), boosted()], ["when"], rows, ROWS["age"] % 4, rows)
    assert_same(saved(model, tmp_path), pipeline, rows, rows.to_dict("records"))


def test_an_imputer_drops_a_column_that_was_empty_and_fills_a_number():
    rows = ROWS.assign(score=np.nan)
    check([SimpleImputer(add_indicator=True), boosted()], ["score", *HOLED], rows=rows)
    for keeps in (True, False):
        whole = FRESH.dropna(subset=HOLED)
        pipeline = make_pipeline(KNNImputer(keep_empty_features=keeps, add_indicator=True), boosted())
        pipeline.fit(rows[["score", *HOLED]], TARGET)
        assert_same(leaves_py.load(pipeline), pipeline, whole[["score", *HOLED]])
    check([SimpleImputer(keep_empty_features=True), boosted()], ["score", *HOLED], rows=rows)
    check([SimpleImputer(missing_values=0, add_indicator=True), boosted()], NUMBERS)
    check(
        [
            SimpleImputer(missing_values="oslo", strategy="most_frequent"),
            OneHotEncoder(handle_unknown="ignore"),
            boosted(),
        ],
        ["city"],
    )


def test_a_null_is_what_a_hole_was_in_training():
    steps = [SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"), boosted()]
    model, pipeline = check(steps, ["job", "city"])
    assert_same(model, pipeline, FRESH[["job", "city"]], polars.from_pandas(FRESH[["job", "city"]]))
    assert model.predict({"job": None, "city": "rome"}) == model.predict({"job": "cook", "city": "rome"})

    rows = pd.DataFrame(
        {"job": ROWS["job"].astype(object).where(ROWS["job"].notna(), None), "city": ROWS["city"]}
    )
    model, pipeline = check(steps, ["job", "city"], rows, rows=rows)
    assert_same(model, pipeline, rows, rows.to_dict("records"))


@pytest.mark.parametrize(
    ("steps", "row", "message"),
    [
        ([OneHotEncoder(), boosted()], {"level": 4}, "4"),
        ([OrdinalEncoder(), boosted()], {"level": None}, "missing"),
        ([KNNImputer(), boosted()], {"level": None}, "missing"),
        ([MissingIndicator(features="missing-only"), boosted()], {"level": None}, "missing"),
        ([StandardScaler(), GradientBoostingRegressor(n_estimators=2)], {"level": np.nan}, "missing"),
        (
            [category_encoders.OrdinalEncoder(cols=["level"], handle_unknown="error"), boosted()],
            {"level": 4},
            "4",
        ),
    ],
)
def test_what_a_step_refuses_is_an_input_error(steps, row, message):
    if isinstance(steps[0], MissingIndicator):
        steps = [make_column_transformer((steps[0], ["level"]), ("passthrough", ["level"])), *steps[1:]]
    model, _ = check(steps, ["level"], ROWS)
    with pytest.raises(InputError, match=message) as caught:
        model.predict([{"level": 3}, row])
    assert (caught.value.row, caught.value.feature) == (1, "level")


@pytest.fixture(scope="module")
def usual():
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, HOLED), (OneHotEncoder(handle_unknown="ignore"), TEXTS))
    return make_pipeline(columns, boosted()).fit(ROWS, TARGET)


def test_a_dropped_column_may_be_absent_or_hold_anything(usual):
    model = leaves_py.load(skops.io.dumps(usual))
    assert_same(model, usual, FRESH, FRESH[HOLED + TEXTS].to_dict("records"))
    assert_same(model, usual, FRESH, FRESH.assign(age=[{"any": "thing"}] * len(FRESH)))
    with pytest.raises(InputError, match="lacks the feature 'debt'"):
        model.predict(FRESH.drop(columns="debt"))


def test_the_options_of_load_reach_the_raw_columns(usual):
    with pytest.raises(InputError, match="city"):
        leaves_py.load(usual, unseen="error").predict(FRESH.iloc[:1])
    assert_same(leaves_py.load(usual, missing=-999), usual, FRESH, FRESH.fillna(dict.fromkeys(HOLED, -999)))


def test_leaves_and_rounds_are_those_of_the_trees(usual):
    model, columns = leaves_py.load(usual), usual[0].transform(FRESH)
    np.testing.assert_array_equal(model.predict_leaf(FRESH), usual[1].apply(columns))
    np.testing.assert_array_equal(
        model.predict(FRESH, iterations=3), usual[1].predict(columns, iteration_range=(0, 3))
    )


def test_a_raw_column_is_one_player():
    """Against one background row, a Shapley value follows from the live pipeline's answers for mixed rows."""
    names = ["city", "debt"]
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["city"]), (SimpleImputer(), ["debt"])
    )
    model, pipeline = check([columns, boosted()], names)
    rows, other = FRESH[names], ROWS[names].dropna().iloc[:1]
    both, neither = pipeline.predict(rows), pipeline.predict(other)
    city, debt = (pipeline.predict(rows.assign(**{name: other[name].item()})) for name in names[::-1])
    expected = np.stack([both - debt + city - neither, both - city + debt - neither], 1) / 2
    np.testing.assert_allclose(model.explain(rows, background=other).values, expected, atol=1e-5)
    why = model.explain(rows)
    assert why.feature_names == tuple(names)
    np.testing.assert_allclose(why.values.sum(1) + why.base_values, both, atol=1e-5)
