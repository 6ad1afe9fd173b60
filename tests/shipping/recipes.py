"""Runs the examples in the docs as they are printed."""

import re
from contextlib import chdir

from tests.shipping.samples import ROOT


def recipe(page, heading, language="python"):
    """The first block of code under a heading."""
    text = (ROOT / page).read_text(encoding="utf-8")
    section = re.split(rf"\n#+ {re.escape(heading)}\n", text)[1]
    return re.search(rf"```{language}\n(.*?)```", section, re.DOTALL)[1]


def run_recipe(page, heading, folder, **names):
    """Run it in `folder`, beside the sample models, and give its variables."""
    (folder / "models").symlink_to(ROOT / "models")
    with chdir(folder):
        exec(recipe(page, heading), names)
    return names
