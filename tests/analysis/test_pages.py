import subprocess
import sys

import pytest
from matplotlib.image import imread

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
