from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from leaves_py.analysis.committee import CommitteeClassifier, classifier, guesses, programs, stages
from leaves_py.analysis.committee.problem import Committee, Problem
from tests.analysis.planted import CONSTANTS, triangle_in_ring, two_of_eight, xor


def fit(X, y, **settings):
    return CommitteeClassifier(**{"time_limit": 600, **settings}).fit(X, y)


@pytest.fixture
def no_guesses(monkeypatch):
    """Leave all the work to the mixed-integer program."""
    monkeypatch.setattr(stages, "guess", lambda problem, *_: stages._constant(problem))


@pytest.mark.parametrize("logic", ["majority", "seniority", "unanimity"])
@pytest.mark.parametrize("shape", [xor, triangle_in_ring])
def test_solves_without_error(shape, logic):
    X, y = shape(120)
    X = X * [1e6, 1e-6] + [5e7, 0]
    model = fit(X, y, logic=logic, minimize_features=False)
    assert (model.status_, model.gap_, model.errors_) == ("optimal", 0, {0: 0, 1: 0})
    assert ((~model.votes(X) @ model.weights_ <= model.minority_) == y).all()
    assert model.score(X, y) == 1
    assert model.weights_.tolist() == ([1, 2, 4] if logic == "seniority" else [1, 1, 1])
    assert logic != "unanimity" or model.minority_ in (0, 2)


@pytest.mark.usefixtures("no_guesses")
def test_the_program_alone_solves_xor():
    X, y = xor()
    model = fit(X, y)
    assert (model.score(X, y), model.features_proved_) == (1, True)


def test_picks_two_planted_features_of_eight():
    model = fit(*two_of_eight())
    assert (model.feature_sets_, model.features_proved_) == ([(2, 5)], True)
    assert np.flatnonzero(model.coef_.any(axis=0)).tolist() == [2, 5]
    assert model.score(*two_of_eight(seed=1)) > 0.95


def test_lists_the_feature_sets_that_do_as_well():
    X, y = xor(40)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "twin": -3 * X[:, 1]})
    model = fit(frame, np.where(y, "odd", "even"), n_members=2, alternatives=True)
    assert (sorted(model.feature_sets_), model.features_proved_) == ([("a", "b"), ("a", "twin")], True)
    assert model.predict(frame).tolist() == np.where(y, "odd", "even").tolist()


def every_outcome(x, y, weights, unanimous):
    """The errors by class of every committee on one feature of whole numbers."""
    cuts = np.arange(x.max() + 1) - 0.5
    members = [side * (x - cut) < 0 for cut in cuts for side in (1, -1)]
    teams = np.array(
        list(
            product(members, repeat=len(weights))
            if len(set(weights)) > 1
            else combinations_with_replacement(members, len(weights))
        )
    )
    minorities = (0, sum(weights) - 1) if unanimous else range(sum(weights))
    wrong = np.concatenate([(weights @ teams <= minority) != y for minority in minorities])
    return np.column_stack([wrong[:, ~y].sum(axis=1), wrong[:, y].sum(axis=1)])


@pytest.mark.usefixtures("no_guesses")
@pytest.mark.parametrize("logic", ["majority", "seniority", "unanimity"])
@pytest.mark.parametrize("goal", ["accuracy", "balanced", "cap 0", "cap 1"])
def test_the_optimum_equals_that_of_enumeration(logic, goal):
    rng = np.random.default_rng(list((logic + goal).encode()))
    x = rng.integers(7, size=24)
    y = rng.random(24) < np.where(x % 2, 0.7, 0.1)
    capped = int(goal[-1]) if "cap" in goal else None
    settings = {"objective": goal} if capped is None else {"max_errors": {capped: 1}}
    model = fit(x[:, None], y, logic=logic, minimize_features=False, **settings)
    outcomes = every_outcome(x, y, model.weights_, logic == "unanimity")
    errors = np.bincount(y[model.predict(x[:, None]) != y], minlength=2)
    assert (model.status_, list(model.errors_.values())) == ("optimal", errors.tolist())
    if capped is None:
        prices = 1 / np.bincount(y) if goal == "balanced" else np.ones(2)
        assert errors @ prices == pytest.approx((outcomes @ prices).min())
    else:
        assert errors[capped] <= 1
        assert errors[1 - capped] == outcomes[outcomes[:, capped] <= 1, 1 - capped].min()


def test_caps_that_cannot_be_met():
    X, y = np.arange(9)[:, None], [0, 0, 0, 1, 1, 1, 1, 0, 0]
    with pytest.warns(UserWarning, match="cannot be met"):
        model = fit(X, y, n_members=1, max_errors={0: 1, 1: 1})
    assert (model.status_, model.nearest_caps_) == ("infeasible", {0: 2, 1: 1})
    again = clone(model).set_params(max_errors=model.nearest_caps_).fit(X, y)
    assert (again.status_, again.nearest_caps_) == ("optimal", None)


def test_time_limit_gives_a_committee_and_a_gap():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 3)), rng.integers(2, size=400)
    model = fit(X, y, time_limit=0.5)
    assert (model.status_, model.features_proved_) == ("time_limit", False)
    assert 0 < model.gap_ <= 1
    assert sum(model.errors_.values()) == (model.predict(X) != y).sum() <= 200


def test_a_far_value_hides_neither_the_solution_nor_the_lack_of_proof():
    X, y = xor(60)
    X[0, 0] *= 1e7
    assert fit(X, y, minimize_features=False).score(X, y) == 1
    assert fit(X, y, n_members=1, time_limit=0.5).status_ == "time_limit"


def test_no_stage_starts_work_after_the_deadline(monkeypatch):
    """The clock is a count of the costly steps."""
    steps = []

    def counted(function):
        return lambda *args, **kwargs: steps.append(function) or function(*args, **kwargs)

    for module in (classifier, guesses, programs, stages):
        monkeypatch.setattr(module, "monotonic", lambda: len(steps))
    for owner, name in ((Problem, "using"), (Problem, "decided_by"), (programs, "milp")):
        monkeypatch.setattr(owner, name, counted(getattr(owner, name)))
    rng = np.random.default_rng(0)
    fit(rng.normal(size=(500, 60)), rng.integers(2, size=500), time_limit=20)
    assert 14 <= len(steps) <= 22


def test_long_steps_of_the_local_search_stay_finite():
    rng = np.random.default_rng(1)
    rows = np.column_stack([rng.uniform(-1, 1, (40, 3)), np.ones(40)])
    problem = Problem(rows, rng.random(40) < 0.5, np.ones(40), np.ones(1), False, np.ones(2), np.full(2, 40))
    start = Committee(rng.normal(size=(1, 4)) * 1e30, 0)
    before = problem.cost(start)
    assert problem.cost(guesses.descend(problem, start, np.eye(4), rng, np.inf)) < before


def test_rows_that_contradict_each_other_end_the_search():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(3000, 6))
    model = fit(X, (X[:, 1] & X[:, 4]) ^ (rng.random(3000) < 0.1))
    assert (model.status_, model.feature_sets_, model.features_proved_) == ("optimal", [(1, 4)], True)


def test_constant_columns_are_ignored():
    X, y = xor(40)
    wider = np.insert(X, [0, 1], 7, axis=1)
    model = fit(wider, y)
    assert model.feature_sets_ == [(1, 3)]
    np.testing.assert_array_equal(model.coef_[:, [1, 3]], fit(X, y).coef_)
    assert fit(np.ones((5, 2)), [0, 1, 1, 1, 0]).predict([[3, 4]]).tolist() == [1]


@pytest.mark.parametrize("flat", CONSTANTS, ids=repr)
def test_only_the_fit_decides_that_a_column_is_constant(flat):
    frame = pd.DataFrame({"flat": flat, "a": [0.0, 1, 2, 3]})
    model = fit(frame, [0, 0, 1, 1])
    assert model.predict(frame.assign(flat=[1, 2, 3, 4])).tolist() == model.predict(frame).tolist()
    with pytest.raises(ValueError, match="column 'a'"):
        model.predict(frame[:1].assign(a="text"))


def test_a_committee_is_no_worse_than_one_hyperplane(monkeypatch):
    monkeypatch.setattr(stages, "GUESSES", 0)
    monkeypatch.setattr(programs, "_program", lambda *_: pytest.fail("the program was needed"))
    X = np.random.default_rng(0).normal(size=(300, 10))
    y = X.sum(axis=1) > 0
    assert fit(X, y, n_members=9, minimize_features=False).score(X, y) == 1


@pytest.mark.parametrize(
    ("floors", "errors"),
    [({1: 1}, {0: 3, 1: 0}), ({0: 1}, {0: 0, 1: 2}), ({1: 0.9}, {0: 1, 1: 1}), (0.9, {0: 1, 1: 1})],
)
def test_recall_floors(floors, errors):
    y = [0] * 7 + [1, 0, 0, 1, 0] + [1] * 8
    assert fit(np.arange(20)[:, None], y, n_members=1, min_recall=floors).errors_ == errors


def test_lists_the_feature_sets_that_come_close():
    best = np.arange(40.0)
    frame = pd.DataFrame({"far": np.roll(best, 8), "close": np.roll(best, 1), "best": best})
    model = fit(frame, best >= 20, n_members=1, tolerance=0.025)
    assert (model.feature_sets_, model.features_proved_) == ([("best",), ("close",)], True)
    assert [sum(errors.values()) for errors in model.feature_set_errors_] == [0, 1]
    assert fit(frame, best >= 20, n_members=1, tolerance=0.02).feature_sets_ == [("best",)]


@pytest.mark.parametrize("logic", ["majority", "seniority", "unanimity"])
def test_the_rule_in_words_gives_the_votes(logic):
    X, y = xor(60)
    frame = pd.DataFrame(X * [1e3, 1e-3] + [5e7, 0], columns=["a", "b"])
    model = fit(frame, np.where(y, "odd", "even"), logic=logic)
    heading, *members = model.rule_.splitlines()
    assert heading.startswith("'odd' if ")
    for line, votes in zip(members, model.votes(frame).T, strict=True):
        assert (eval(line.split(": ")[1], {"always": True, "never": False, **frame}) == votes).all()


def test_regions():
    X, y = xor(60)
    model = fit(X, y)
    regions = model.regions(X)
    assert sum(region.n_rows for region in regions) == 60
    for votes, label, _, centre in regions:
        inside = (model.votes(X) == votes).all(axis=1)
        assert list(centre.values()) == pytest.approx(X[inside].mean(axis=0))
        assert set(y[inside]) == {label}


def test_plot():
    X, y = triangle_in_ring(60)
    frame, labels = pd.DataFrame(X, columns=["$a^^$", "b"]), np.where(y, "$in^^$", "_out")
    ax = fit(frame, labels, minimize_features=False).plot(frame, labels)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.texts] == ["0", "1", "2"]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$in^^$", "_out"]


X, Y = xor(12)


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        (X, np.zeros(12), {}, "one class"),
        (X, np.arange(12) % 3, {}, "3 classes"),
        (pd.DataFrame({"a": X[:, 0], "b": ["one", "two"] * 6}), Y, {}, "column 'b'"),
        (X, Y, {"min_recall": 90}, "from 0 to 1"),
        (X, Y, {"tolerance": -1}, "tolerance"),
        (pd.DataFrame({"a": X[:, 0], "b": np.where(Y, 1, np.nan)}), Y, {}, "NaN in column 'b'"),
        (X, Y, {"logic": "veto"}, "logic"),
        (X, Y, {"objective": "f1"}, "objective"),
        (X, Y, {"n_members": 0}, "n_members"),
        (X, Y, {"n_members": 30, "logic": "seniority"}, "from 1 to 12"),
        (X, Y, {"time_limit": 0}, "time_limit"),
        (X, Y, {"max_errors": {"yes": 1}}, "'yes'"),
        (X, Y, {"max_errors": -1}, "at least 0"),
    ],
)
def test_bad_input(X, y, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(X, y, **settings)
