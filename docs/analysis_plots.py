"""Redraws the plots of the analysis pages by running each page's example: python docs/analysis_plots.py"""

import re
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parent
PAGES = ("uplift", "committee", "causal")


def block(page: str, language: str) -> str:
    """The page's first code block in this language."""
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    return str(re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)[0])


def draw(page: str, folder: Path) -> None:
    exec(block(page, "python"), {})
    pyplot.savefig(folder / f"{page}.png", dpi=100)
    pyplot.close()


if __name__ == "__main__":
    for name in PAGES:
        draw(name, DOCS / "images")
