from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from causallearn.utils.cit import CIT

from leaves_py import InputError
from leaves_py.analysis.causal import (
    Edge,
    Graph,
    Simulation,
    discover,
    f1,
    hidden,
    likelihood,
    simulate,
    simulate_like,
)
from tests.analysis.planted import CONSTANTS, distant_separator, oracle_case

METHODS = ["pc", "pc-fci", "fci", "fci+"]


def world(text):
    """From "ab bc": a causes b, and b causes c. Capitals are hidden."""
    names = sorted(set(text) - {" "}, key=lambda name: (name.isupper(), name))
    dag = nx.DiGraph([tuple(pair) for pair in text.split()])
    data = np.random.default_rng(0).normal(size=(3, sum(map(str.islower, names))))
    return Simulation(data, nx.to_numpy_array(dag, names))


def drawn(graph):
    return ", ".join(str(edge._replace(a="abcdefg"[edge.a], b="abcdefg"[edge.b])) for edge in graph.edges)


@pytest.mark.parametrize("seed", range(120))
def test_with_an_oracle_every_mark_is_true_and_fci_plus_equals_fci(seed):
    case = oracle_case(seed)
    graph = discover(case.data, "fci", test=case.oracle)
    assert graph.edges == discover(case.data, "fci+", test=case.oracle).edges
    assert graph.marks().keys() == case.truth.marks().keys()
    for (a, b), mark in graph.marks().items():
        assert mark in ("circle", "tail" if nx.has_path(case.dag, b, a) else "arrow")


def test_the_oracle_cases_need_the_second_search():
    cases = map(distant_separator, range(0, 60, 3))
    assert sum(len(discover(c.data, test=c.oracle).edges) > len(c.truth.edges) for c in cases) >= 5


@pytest.mark.parametrize("seed", range(25))
def test_pc_orients_exactly_what_all_equivalent_dags_share(seed):
    def colliders(dag):
        parents = ((a, b, c) for c in dag for a, b in combinations(sorted(dag.pred[c]), 2))
        return {(a, b, c) for a, b, c in parents if b not in dag[a] and a not in dag[b]}

    case = simulate(5, 3, degree=2.5, random_state=seed)
    dags = map(nx.DiGraph, map(list, product(*((edge, edge[::-1]) for edge in case.dag.edges))))
    same = [
        dag for dag in dags if colliders(dag) == colliders(case.dag) and nx.is_directed_acyclic_graph(dag)
    ]
    graph = discover(case.data, test=case.oracle)
    assert {(a, b) for a, b, *marks in graph.edges if marks != ["circle"] * 2} == set.intersection(
        *(set(dag.edges) for dag in same)
    )
    assert f1(graph, case.truth).skeleton == 1


@pytest.mark.parametrize(
    ("dag", "expected"),
    [
        ("ac bc cd", "a o-> c, b o-> c, c --> d"),  # R1
        ("ab Hb Hc dc", "a o-> b, b <-> c, d o-> c"),
        ("ac bc cd ce de", "a o-> c, b o-> c, c --> d, c --> e, d o-o e"),
        ("da dc ab cb db", "a o-> b, a o-o d, c o-> b, d o-> b, c o-o d"),  # R3
        ("ab cb bd cd", "a o-> b, c o-> b, b --> d, c --> d"),  # R2, then R4 finds no collider
        ("ab Hb Hc bd Kc Kd", "a o-> b, b <-> c, b --> d, c <-> d"),  # R4 finds a collider
        ("ab ac bd cd", "a o-o b, a o-o c, b --> d, c --> d"),  # R9
    ],
)
def test_fci_rules(dag, expected):
    case = world(dag)
    assert drawn(discover(case.data, "fci", test=case.oracle)) == expected


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("margin", "mark"), [(None, "arrow"), (0.2, "arrow"), (0.25, "circle")])
def test_a_collider_needs_the_margin(method, margin, mark):
    def test(a, b, given):
        return {(): 0.5, ("y",): 0.25}[given] if {a, b} == {"x", "z"} else 0.0

    frame = pl.DataFrame(np.eye(3), schema=list("xyz"))
    marks = discover(frame, method, test=test, orientation_margin=margin).marks()
    assert marks["x", "y"] == marks["z", "y"] == mark


@pytest.mark.parametrize("method", METHODS)
def test_recovers_a_graph_from_data_in_any_column_order(method):
    case = simulate(8, 20_000, random_state=1)
    frame = pd.DataFrame(case.data)
    graph = discover(frame, method, alpha=0.01)
    assert graph == discover(case.data, method, test=case.oracle)
    assert graph == discover(case.data, method, alpha=0.01, test=CIT(case.data, "fisherz"))
    assert graph.marks() == discover(frame.iloc[:, ::-1], method, alpha=0.01).marks()


@pytest.mark.parametrize("seed", range(10))
def test_contradicting_tests_still_give_a_dag_with_a_likelihood(seed):
    data = simulate(8, 60, degree=3, n_hidden=2, random_state=seed).data
    graph = discover(data, alpha=0.2)
    assert {edge[2:] for edge in graph.edges} <= {("tail", "arrow"), ("circle", "circle")}
    assert likelihood(graph, data) > 0


def test_a_named_test_takes_labels():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 2000)) < 0.5
    frame = pd.DataFrame(
        {"a": a, "b": b, "c": np.where(rng.random(2000) < 0.1 + 0.4 * a + 0.4 * b, "y", "n")}
    )
    assert str(discover(frame, test="chisq")) == "a --> c\nb --> c"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_contradicting_tests_give_one_result_in_every_column_order(method, seed):
    data, test = simulate(8, 300, degree=4, n_hidden=2, random_state=seed).data, None
    if seed % 2:
        data, test = np.sign(data), "chisq"
    order = np.random.default_rng(seed).permutation(8)
    graph, other = discover(data, method, 0.2, test), discover(data[:, order], method, 0.2, test)
    assert {(order[a], order[b]): mark for (a, b), mark in other.marks().items()} == graph.marks()
    assert {(order[a], order[b]): value for (a, b), value in other.strengths.items()} == graph.strengths
    assert method != "pc" or likelihood(graph, data) == likelihood(other, data[:, order])


@pytest.mark.parametrize("seed", range(40))
def test_true_knowledge_adds_only_true_marks(seed):
    case, method = oracle_case(seed), METHODS[2 + seed % 2]
    if seed % 4 == 0:
        case, method = simulate(7, 3, degree=3, random_state=seed), "pc"
    order = [node for node in nx.topological_sort(case.dag) if node in case.nodes]
    knowledge = {"tiers": [order[1:3], order[3:-1]], "forbidden": [(order[-1], order[0])]}
    graph, plain = (discover(case.data, method, test=case.oracle, **k).marks() for k in (knowledge, {}))
    assert graph.keys() == plain.keys()
    for (a, b), mark in graph.items():
        assert mark in (plain[a, b], case.truth.marks()[a, b])
        assert mark != "circle" or (plain[a, b] == mark and not (a in order[1:3] and b in order[3:-1]))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(8))
def test_knowledge_holds_against_the_data(method, seed):
    data = simulate(8, 500, degree=3.5, random_state=seed).data
    forbidden = [(6, 7), (7, 0), (0, 7), (2, 6), (3, 4)]
    graph = discover(data, method, tiers=[[0, 1, 2], [3, 4, 5]], forbidden=forbidden)
    causes = nx.empty_graph(8, nx.DiGraph)
    causes.add_edges_from(edge[:2] for edge in graph.edges if edge.mark_at_a == "tail")
    assert not any(nx.has_path(causes, late, early) for late in (3, 4, 5) for early in (0, 1, 2))
    assert all(graph.marks().get((effect, cause), "arrow") == "arrow" for cause, effect in forbidden)


def test_knowledge_brings_in_meeks_fourth_rule():
    case = world("ab ac ad cd db")
    graph = discover(case.data, test=case.oracle, forbidden=[(3, 2)])
    assert drawn(graph) == "a --> b, a o-o c, a o-o d, d --> b, c --> d"


def test_strengths_and_networkx():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 20_000))
    graph = discover(pd.DataFrame({"a": a, "b": b, "c": a - 2 * b + noise, "flat": 1}), alpha=0.001)
    assert (graph.strengths["a", "c"], graph.strengths["c", "b"]) == pytest.approx((0.707, -0.894), abs=0.01)
    arcs = graph.to_networkx()
    assert (list(arcs), list(arcs.edges)) == (["a", "b", "c", "flat"], [("a", "c"), ("b", "c")])
    assert arcs["a"]["c"] == {
        "mark_at_a": "tail",
        "mark_at_b": "arrow",
        "strength": graph.strengths["a", "c"],
    }
    assert list(world("Ha Hb").truth.to_networkx().edges) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("flat", CONSTANTS, ids=repr)
@pytest.mark.parametrize("test", ["fisherz", "chisq"])
def test_constant_columns_stand_alone(test, flat):
    frame = pd.DataFrame(np.sign(simulate(6, 500, degree=3, random_state=0).data))
    wider = frame.assign(flat=flat)
    graph = discover(wider, test=test, tiers=[["flat"], [0]], forbidden=np.empty((0, 2)))
    assert graph.edges == discover(frame, test=test).edges
    assert likelihood(graph, wider) == likelihood(discover(frame, test=test), frame)
    assert discover(wider[[0, "flat"]], test=test).edges == []


def test_the_test_for_missing_values_is_causal_learns():
    data = simulate(6, 500, degree=3, random_state=0).data
    data[np.random.default_rng(0).random(data.shape) < 0.1] = np.nan
    with pytest.raises(InputError, match="test='mv_fisherz'"):
        discover(data)
    graph = discover(data, test="mv_fisherz")
    assert len(graph.edges) > 3
    assert graph == discover(data, test=CIT(data, "mv_fisherz"))


@pytest.mark.parametrize(("dag", "method"), [("ac bc cd de", "pc"), ("ab bc", "pc"), ("ab Hb Hc dc", "fci")])
@pytest.mark.parametrize("frame_of", [pd.DataFrame, pl.DataFrame])
def test_simulation_from_a_fitted_graph(dag, method, frame_of):
    case, rng = world(dag), np.random.default_rng(0)
    weights = case.weights * rng.choice([-0.7, 0.8], case.weights.shape)
    values = rng.normal(size=(20_000, len(weights))) @ np.linalg.inv(np.eye(len(weights)) - weights)
    frame = frame_of({"flat": np.ones(20_000)} | {"abcde"[j]: values[:, j] * 10**j + j for j in case.nodes})
    graph = discover(frame, method, alpha=0.001)
    like = simulate_like(graph, frame, random_state=0)
    assert (type(like.data), list(like.data.columns)) == (frame_of, list(frame.columns))
    old, new = (each.to_numpy()[:, 1:] for each in (frame, like.data))
    np.testing.assert_allclose(np.corrcoef(new.T), np.corrcoef(old.T), atol=0.03)
    np.testing.assert_allclose(new.std(axis=0), old.std(axis=0), rtol=0.03)
    assert discover(like.data, method, test=like.oracle) == graph
    assert f1(graph, like.truth).skeleton == 1


@pytest.mark.parametrize("n_nodes", [3, 37, 100])
def test_each_drawn_edge_ends_nearest_its_own_nodes(n_nodes):
    graph = Graph.from_arrows(range(n_nodes), nx.gnm_random_graph(n_nodes, 2 * n_nodes, seed=0).edges)
    ax = graph.plot()
    places = np.array([line.get_xydata()[0] for line in ax.lines])
    names = [int(text.get_text()) for text in ax.texts[:n_nodes]]
    for edge, arrow in zip(graph.edges, ax.texts[n_nodes:], strict=True):
        nearest = [names[np.hypot(*(places - end).T).argmin()] for end in (arrow.xyann, arrow.xy)]
        assert nearest == [edge.a, edge.b]


def test_f1():
    truth = Graph.from_arrows("abcde", ["ab", "bc", "cd", "de"])
    edges = [*Graph.from_arrows("abcde", ["ab", "cb", "ae"]).edges, Edge("c", "d", "circle", "circle")]
    assert f1(Graph(truth.nodes, edges, "pc"), truth) == (6 / 8, 3 / (3 + 2.5 + 1))
    assert f1(Graph(truth.nodes, edges, "fci"), truth) == (6 / 8, 4 / (4 + 2 + 1))
    assert f1(truth, truth) == (1, 1)


def test_likelihood():
    case = simulate(6, 500, random_state=2)
    expected = 0
    for node in case.dag:
        parents = np.column_stack([np.ones(500), case.data[:, list(case.dag.pred[node])]])
        expected += (
            np.log(500 * case.data[:, node].var() / np.linalg.lstsq(parents, case.data[:, node])[1][0]) / 2
        )
    assert likelihood(case.truth, case.data) == pytest.approx(expected)
    assert likelihood(discover(case.data, test=case.oracle), case.data) == pytest.approx(expected)
    with pytest.raises(InputError, match="cycle"):
        likelihood(Graph.from_arrows(range(3), [(0, 1), (1, 2), (2, 0)]), case.data)
    with pytest.raises(InputError, match="no one direction"):
        likelihood(world("Ha Hb").truth, case.data)


def test_simulated_data_has_the_covariance_of_its_weights():
    case = simulate(6, 100_000, degree=3, n_hidden=2, random_state=0)
    sizes = np.abs(case.weights[case.weights != 0])
    assert 0.2 <= sizes.min() < sizes.max() <= 0.8
    assert case.weights.min() < 0 < case.weights.max()
    mixing = np.linalg.inv(np.eye(8) - case.weights)
    np.testing.assert_allclose(np.cov(case.data.T), (mixing.T @ mixing)[:6, :6], atol=0.05)


def test_plot_keeps_names_as_text():
    ax = Graph(("$a^^$", "b", "c"), [Edge("$a^^$", "b", "circle", "arrow")]).plot()
    ax.figure.canvas.draw()
    assert {text.get_text() for text in ax.texts} >= {"$a^^$", "b", "c"}


def test_fci_refuses_a_search_too_long(monkeypatch):
    monkeypatch.setattr(hidden, "MAX_TESTS", 10)
    with pytest.raises(InputError, match="max_given"):
        discover(np.eye(4), "fci", test=lambda *_: 0.0)


FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc"))


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (FRAME, {"test": "chisq"}, "too many in columns 'a', 'b', 'c'"),
        ((FRAME * 3).round(), {"test": "gsq"}, "too many in columns"),
        (FRAME.round().assign(id=list(map(str, range(30)))), {"test": "gsq"}, "too many in .*'id'"),
        (FRAME.assign(a=FRAME.a[:9], b=FRAME.b[9:]), {"test": "mv_fisherz"}, "0 rows are too few"),
        (FRAME, {"tiers": ["a", "b"]}, "lists of column names"),
        (FRAME, {"tiers": [["a"], ["z"]]}, "'z'"),
        (FRAME, {"tiers": [["a"], ["a", "b"]]}, "'a' in more than one"),
        (FRAME, {"forbidden": [("a", "b", "c")]}, "pairs"),
        (FRAME.assign(c=FRAME.c.shift()), {}, "NaN in column 'c'"),
        (FRAME.assign(d=FRAME.a + FRAME.c), {}, "'a', 'c', 'd' are collinear"),
        (FRAME.assign(name=["x", "y"] * 15), {}, "'name'"),
        (FRAME[["a", "a"]], {}, "'a'"),
        (FRAME[["a"]], {}, "2 columns"),
        (FRAME[:3], {}, "3 rows are too few"),
        (FRAME, {"method": "ges"}, "method"),
        (FRAME, {"alpha": 1}, "alpha"),
        (FRAME, {"orientation_margin": -0.1}, "orientation_margin"),
        (FRAME, {"test": "t"}, "fisherz"),
        (FRAME, {"test": lambda *_: np.nan}, "no p-value"),
    ],
)
def test_bad_input(data, settings, message):
    with pytest.raises(ValueError, match=message):
        discover(data, **settings)
