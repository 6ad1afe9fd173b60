"""Uplift trees beside causalml's, committees beside scikit-learn, and causal graphs beside causal-learn.

The uplift rows need causalml, which is best kept in an environment of its own: 0.18 does not import with
scikit-learn 1.10, and it installs its own XGBoost. `pip install causalml 'scikit-learn<1.10'`
"""

import contextlib
import io
from functools import partial

import numpy as np
import pytest
from causallearn.search.ConstraintBased.FCI import fci
from causallearn.search.ConstraintBased.PC import pc
from scipy.stats import sem
from sklearn.datasets import load_iris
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
    for n_rows in (100_000, 1_000_000):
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
    header = [
        "Hidden",
        "Method",
        "Skeleton F1",
        "Oriented F1",
        "With margin 0.3",
        "causal-learn's",
        "Our lead",
    ]
    publish(PAGE, "causal-f1", table(header, lines))
