"""Formats figures as Markdown and puts them in their marked place in the docs."""

import math
import platform
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from cpuinfo import get_cpu_info

from bench.zoo import CACHE
from leaves_py.runtime import cpu, threads

ROOT = Path(__file__).resolve().parents[1]
PAGE = "docs/benchmarks.md"
ABSENT = "-"
ZENS = {23: "Zen 1 or 2", 25: "Zen 3 or 4", 26: "Zen 5"}  # a virtual machine gives only the family


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits, and never an exponent."""
    whole_digits = math.floor(math.log10(abs(value))) + 1 if value else 1
    return f"{value:,.{max(0, digits - whole_digits)}f}"


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds / 1e-9)} ns"


def ratio(value: float) -> str:
    return f"{number(value, 3 if value >= 1 else 2)}x"


def rows_label(size: int) -> str:
    return "1 row" if size == 1 else f"{size:,} rows"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. A column of figures is aligned right."""
    body = [[ABSENT if cell is None else str(cell) for cell in row] for row in rows]
    figure = re.compile(r"\**[\d-][\d,.]*\s?\S{0,3}\**( \(.*\))?|")
    rule = ["--:" if all(figure.fullmatch(row[i]) for row in body) else "---" for i in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *body))


@cache
def machine() -> str:
    info = get_cpu_info()
    family = f" ({ZENS.get(info['family'], 'family ' + str(info['family']))})" if "family" in info else ""
    return (
        f"{info.get('brand_raw', platform.machine())}{family}, {threads.available_cpus()} CPUs, "
        f"{cpu.SUPPORTED[0]}, Python {platform.python_version()}"
    )


class Publish:
    """The `publish` fixture."""

    def __init__(self, module: Path, *, write: bool) -> None:
        self._command = f"python -m pytest {module.resolve().relative_to(ROOT).as_posix()} --write"
        self.write = write

    def __call__(self, page: str, name: str, text: str, *, credit: bool = True) -> None:
        """Print `text`; with ``--write``, put it between ``<!-- bench:NAME -->`` and ``<!-- /bench -->``.

        `page` is relative to the repository. With `credit`, a last line names the command and the machine.
        """
        print(f"\n\n{page}, {name}:\n\n{text}\n")
        path, opening = ROOT / page, f"<!-- bench:{name} -->"
        before, _, rest = path.read_text(encoding="utf-8").partition(opening)
        _, closing, after = rest.partition("<!-- /bench -->")
        if not closing:
            raise LookupError(f"{page} needs the lines {opening} and <!-- /bench -->")
        if self.write:
            if credit:
                text += f"\n\nMeasured by `{self._command}` on {machine()}."
            path.write_text(f"{before}{opening}\n\n{text}\n\n{closing}{after}", encoding="utf-8")

    def image(self, name: str, description: str, figure: Any) -> str:
        """Save a Matplotlib figure, in the cache unless ``--write``, and return the Markdown for it."""
        path = (ROOT / "docs" if self.write else CACHE) / "images" / f"bench-{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(path, dpi=110)
        return f"![{description}]({f'images/{path.name}' if self.write else path})"
