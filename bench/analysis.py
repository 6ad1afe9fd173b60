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
from sklearn.datasets import load_iris
from sklearn.tree import DecisionTreeClassifier

from bench.report import Publish, duration, ratio, table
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
            "ours": partial(ours.fit, X, treatment, y),
            "causalml": partial(theirs.fit, X, treatment=treatment.astype(str), y=y),
        }
        seconds = race(f"uplift, {n_rows} rows", rivals)
        uplifts = ours.predict(X_new), np.diff(theirs.predict(X_new))[:, 0], np.take(planted.UPLIFTS, group)
        times = [*map(duration, seconds.values()), ratio(seconds["causalml"] / seconds["ours"])]
        lines.append([f"{n_rows:,}", *times, *(f"{100 * qini_score(each, *new):.3f}" for each in uplifts)])
    header = ["Rows", "Fit", "causalml's fit", "Speed-up", "Qini x 100", "causalml's", "The true groups'"]
    publish("docs/uplift.md", "uplift", table(header, lines))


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
    publish("docs/committee.md", "committee", table(header, lines))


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
    publish("docs/causal.md", "causal-speed", table(["Method", "Time", "causal-learn"], lines))


def test_causal_f1(publish: Publish) -> None:
    margins, lines = (None, 0.1, 0.3), []
    for n_hidden in (0, 3):
        cases = [causal.simulate(10, 1000, n_hidden=n_hidden, random_state=seed) for seed in range(100)]
        for method in ("pc", "fci", "fci+"):
            search = partial(causal.discover, method=method)
            scores = np.array(
                [[causal.f1(search(c.data, orientation_margin=m), c.truth) for m in margins] for c in cases]
            )
            skeleton, oriented = scores[:, 0, 0], scores[:, :, 1].T
            changes = oriented[1:] - oriented[0]
            cells = [f"{each.mean():.3f}" for each in (skeleton, *oriented)]
            errors = changes.std(axis=1, ddof=1) / np.sqrt(len(cases))
            cells[2:] = [f"{cell} ± {error:.3f}" for cell, error in zip(cells[2:], errors, strict=True)]
            lines.append([str(n_hidden), f"`{method}`", *cells])
    header = ["Hidden", "Method", "Skeleton F1", "Oriented F1", *(f"With margin {m}" for m in margins[1:])]
    publish("docs/causal.md", "causal-f1", table(header, lines))
