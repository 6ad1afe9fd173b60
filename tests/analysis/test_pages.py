import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.image import imread
from sklearn.base import clone

from docs.analysis_plots import PAGES, block, draw


@pytest.mark.parametrize("page", PAGES)
def test_the_example_prints_what_the_page_shows_and_draws(page, tmp_path, capsys):
    draw(page, tmp_path)
    assert capsys.readouterr().out == block(page, "text")
    assert imread(tmp_path / f"{page}.png").std() > 0


def test_the_engine_leaves_analysis_alone_and_a_missing_extra_is_named():
    script = """
import sys, leaves_py
assert "leaves_py.analysis" not in sys.modules
sys.modules["networkx"] = None
import leaves_py.analysis.causal
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'leaves-py[analysis]'" in done.stderr


@pytest.mark.filterwarnings("ignore:Trying to unpickle", "ignore:numpy.core")
def test_pickles_of_the_first_release_open_whole():
    stored = pickle.loads((Path(__file__).parents[1] / "fixtures/analysis/0.1.0.pickle").read_bytes())
    tree, rows, uplifts, parts = stored["tree"]
    assert tree.predict(rows).tolist() == tree.to_model().predict(rows).tolist() == uplifts
    assert [tuple(part) for part in tree.subpopulations()] == [pytest.approx(part) for part in parts]
    committee, points, labels = stored["committee"]
    assert committee.predict(points).tolist() == clone(committee).fit(points, labels).predict(points).tolist()
    assert committee.predict(points).tolist() == labels
    graph, text = stored["graph"]
    assert (str(graph), len(graph.to_networkx().edges)) == (text, 2)
    for ax in (tree.plot(), committee.plot(points, labels), graph.plot()):
        ax.figure.canvas.draw()
