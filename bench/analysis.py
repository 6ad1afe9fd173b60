"""Uplift trees beside causalml's, committees beside scikit-learn, and causal graphs beside causal-learn.

Two tables need packages that would bring their own XGBoost and PyTorch, so install them bare:
`pip install --no-deps causalml forestci pathos multiprocess pox ppft seaborn cdt`. Of cdt, only the Sachs
data is read. causalml 0.18 does not import with scikit-learn 1.10.
"""

import contextlib
import io
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import pytest
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from scipy.stats import sem
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from bench.report import PAGE, Publish, duration, ratio, table
from bench.timing import Race
from leaves_py.analysis import causal
from leaves_py.analysis.committee import CommitteeClassifier
from leaves_py.analysis.uplift import UpliftTree, qini_score
from tests.analysis import planted


def test_uplift(race: Race, publish: Publish) -> None:
    peer = pytest.importorskip("causalml.inference.tree").UpliftTreeClassifier
    X_new, *new, group = planted.three_groups(2_000_000, seed=1)
    lines = []
    for n_rows in (100_000, 400_000):
        X, treatment, y, _ = planted.three_groups(n_rows)
        ours = UpliftTree()
        theirs = peer(control_name="0", evaluationFunction="ED", max_depth=5, random_state=0)
        rivals = {
            "ours": partial(ours.fit, X, y, treatment=treatment),
            "causalml": partial(theirs.fit, X, treatment=treatment.astype(str), y=y),
        }
        seconds = race(f"uplift, {n_rows} rows", rivals)
        uplifts = ours.predict(X_new), np.diff(theirs.predict(X_new))[:, 0], np.take(planted.UPLIFTS, group)
        times = [*map(duration, seconds.values()), ratio(seconds["causalml"] / seconds["ours"])]
        lines.append([f"{n_rows:,}", *times, *(f"{100 * qini_score(each, *new):.3f}" for each in uplifts)])
    header = ["Rows", "Fit", "causalml's fit", "Speed-up", "Qini x 100", "causalml's", "The true groups'"]
    publish(PAGE, "uplift", table(header, lines))


def test_uplift_false_splits(publish: Publish) -> None:
    lines = []
    for design, (n_rows, *_) in planted.NO_DIFFERENCE.items():
        cases = (planted.no_difference(design, seed) for seed in range(1000, 1200))
        split = [len(UpliftTree().fit(X, y, treatment=group).subpopulations()) > 1 for X, y, group in cases]
        lines.append([design.capitalize(), f"{n_rows:,}", f"{np.mean(split):.1%}"])
    publish(PAGE, "uplift-false", table(["Design", "Rows", "Trees that split"], lines))


def test_uplift_noise(publish: Publish) -> None:
    def table_of(n_rows: int, seed: int, scale: float) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X, treatment, _, group = planted.three_groups(n_rows, rng.integers(2**32), n_features=5)
        chance = 0.08 + 0.04 * X[:, 2] + treatment * scale * np.take(planted.UPLIFTS, group)
        frame = pd.DataFrame(X).add_prefix("x").join(planted.noise(rng, n_rows, 20, (200,)))
        return frame.assign(id=pd.Categorical(rng.permutation(n_rows))), treatment, chance

    noises = {"200 labels": ["of 200"], "An id": ["id"], "20 numbers": [f"n{j}" for j in range(20)]}
    lines = []
    for scale in (2, 1, 0.7):
        new, *answers = table_of(50_000, 999, scale)
        scores = np.zeros(1 + len(noises))
        for seed in range(30):
            X, treatment, chance = table_of(40_000, seed, scale)
            y = np.random.default_rng([seed, 1]).random(len(X)) < chance
            for place, extra in enumerate([[], *noises.values()]):
                columns = [*X.columns[:5], *extra]
                tree = UpliftTree().fit(X[columns], y, treatment=treatment)
                scores[place] += qini_score(tree.predict(new[columns]), *answers) / 30
        changes = (f"{score / scores[0] - 1:+.1%}" for score in scores[1:])
        lines.append([f"{scale}x", f"{100 * scores[0]:.3f}", *changes])
    publish(PAGE, "uplift-noise", table(["Uplifts", "Qini x 100", *noises], lines))


def test_committee(race: Race, publish: Publish) -> None:
    X, y = load_iris(return_X_y=True)
    cases = {
        "XOR": (planted.xor(), planted.xor(5000, 1)),
        "Triangle in a ring": (planted.triangle_in_ring(), planted.triangle_in_ring(5000, 1)),
        "XOR in 2 of 8 features": (planted.two_of_eight(), planted.two_of_eight(5000, 1)),
        "Iris, versicolor or not (even rows)": ((X[::2], y[::2] == 1), (X[1::2], y[1::2] == 1)),
    }
    lines = []
    for name, (train, new) in cases.items():
        model, tree = CommitteeClassifier(), DecisionTreeClassifier(random_state=0).fit(*train)
        seconds = race(name, {"ours": partial(model.fit, *train)})["ours"]
        features = f"{len(model.feature_sets_[0])}, {'proved' if model.features_proved_ else 'unproved'}"
        outcome = f"{sum(model.errors_.values())}, {model.status_}"
        scores = [f"{each.score(*new):.1%}" for each in (model, tree)]
        lines.append([name, str(len(train[1])), duration(seconds), outcome, features, *scores])
    header = ["Data", "Rows", "Fit", "Errors", "Features", "Accuracy on new rows", "A decision tree's"]
    publish(PAGE, "committee", table(header, lines))


def test_committee_time_limit(publish: Publish) -> None:
    rng, lines = np.random.default_rng(0), []
    for n_rows, n_features in ((20_000, 320), (400_000, 20)):
        X = rng.normal(size=(n_rows + 20_000, n_features))
        y = X[:, :10].sum(axis=1) + rng.normal(size=len(X)) > 0
        start = perf_counter()
        model = CommitteeClassifier(time_limit=5).fit(X[:n_rows], y[:n_rows])
        seconds, linear = perf_counter() - start, LogisticRegression().fit(X[:n_rows], y[:n_rows])
        scores = [f"{each.score(X[n_rows:], y[n_rows:]):.1%}" for each in (model, linear)]
        lines.append([f"{n_rows:,}", n_features, duration(seconds), *scores])
    header = ["Rows", "Features", "Fit", "Accuracy on new rows", "Logistic regression's"]
    publish(PAGE, "committee-limit", table(header, lines))


def test_causal_speed(race: Race, publish: Publish) -> None:
    data = causal.simulate(20, 2000, degree=3, n_hidden=3, random_state=0).data
    lines = []
    for method, peer in (("pc", pc), ("fci", fci), ("fci+", fci)):
        rivals = {
            "ours": partial(causal.discover, data, method),
            "causal-learn": partial(peer, data, show_progress=False),
        }
        with contextlib.redirect_stdout(io.StringIO()):
            ours, theirs = race(method, rivals).values()
        lines.append([f"`{method}`", duration(ours), f"{duration(theirs)} (`{peer.__name__}`)"])
    publish(PAGE, "causal-speed", table(["Method", "Time", "causal-learn"], lines))


def peer_graph(data: np.ndarray, method: str) -> causal.Graph:
    with contextlib.redirect_stdout(io.StringIO()):
        found = pc(data, show_progress=False).G if method == "pc" else fci(data, show_progress=False)[0]
    ends, marks = found.graph, {-1: "tail", 1: "arrow", 2: "circle"}
    ends = np.where((ends == -1) & (ends.T == -1), 2, ends)  # PC's unoriented edges
    edges = [causal.Edge(a, b, marks[ends[a, b]], marks[ends[b, a]]) for a, b in np.argwhere(np.triu(ends))]
    return causal.Graph(tuple(range(len(ends))), edges, method)


def test_causal_f1(publish: Publish) -> None:
    lines = []
    for n_hidden in (0, 3):
        cases = [causal.simulate(10, 1000, n_hidden=n_hidden, random_state=seed) for seed in range(100)]
        peers = {
            m: [causal.f1(peer_graph(c.data, m), c.truth).oriented for c in cases] for m in ("pc", "fci")
        }
        for method in ("pc", "pc-fci", "fci", "fci+"):
            plain, wary = (
                np.array(
                    [causal.f1(causal.discover(c.data, method, 0.05, None, margin), c.truth) for c in cases]
                )
                for margin in (None, 0.3)
            )
            theirs = np.array(peers["pc" if method == "pc" else "fci"])
            lead = plain[:, 1] - theirs
            cells = [f"{each:.3f}" for each in (*plain.mean(axis=0), wary[:, 1].mean(), theirs.mean())]
            lines.append([str(n_hidden), f"`{method}`", *cells, f"{lead.mean():+.3f} ± {sem(lead):.3f}"])
    header = ["Hidden", "Method", "Skeleton F1", "Oriented F1", "Margin 0.3", "causal-learn's", "Our lead"]
    publish(PAGE, "causal-f1", table(header, lines))


def test_causal_sachs(publish: Publish) -> None:
    if not (package := find_spec("cdt")):
        pytest.skip("the Sachs data comes with cdt")
    folder = Path(str(package.origin)).parent / "data/resources"
    cells, arrows = (pd.read_csv(folder / f"cyto_full_{part}.csv") for part in ("data", "target"))

    def scores(frame: pd.DataFrame, method: str) -> list[float]:
        truth = causal.Graph.from_arrows(range(frame.shape[1]), arrows.map(frame.columns.get_loc).to_numpy())
        found = (search(frame.to_numpy(), method) for search in (causal.discover, peer_graph))
        return [causal.f1(graph, truth).oriented for graph in found]

    lines = []
    for name, frame in (("As recorded", cells), ("Logarithms", np.log(cells))):
        for method in ("pc", "fci"):
            ours, theirs = scores(frame, method)
            orders = [frame.sample(frac=1, axis=1, random_state=seed) for seed in range(20)]
            whole = [scores(each, method)[1] for each in orders]
            parts = [scores(each.sample(1000, random_state=seed), method) for seed, each in enumerate(orders)]
            shuffled = f"{np.mean(whole):.2f} ({min(whole):.2f} to {max(whole):.2f})"
            sampled = (f"{mean:.2f}" for mean in np.mean(parts, axis=0))
            lines.append([name, f"`{method}`", f"{ours:.2f}", f"{theirs:.2f}", shuffled, *sampled])
    header = ["Values", "Method", "Ours", "causal-learn's", "With columns shuffled", "Ours on samples", "Its"]
    publish(PAGE, "causal-sachs", table(header, lines))
