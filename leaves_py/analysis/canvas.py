"""What the plots share. Matplotlib is imported when one is drawn."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from leaves_py.runtime.extras import needs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#1f6fb2", "#d9661f", "#555555"
# For text that holds a user's names: Matplotlib would read what lies between two $ as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def axes(given: "Axes | None", width: float, height: float) -> "Axes":
    """The caller's axes, or new ones of this size in inches."""
    if given is not None:
        return given
    with needs("analysis"):
        from matplotlib import pyplot
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def legend(ax: "Axes", artists: Iterable[Any], names: Iterable[object], place: Any = "best") -> None:
    # Given here, a name that starts with an underscore would be left out.
    blanks = [""] * len(handles := list(artists))
    for text, name in zip(ax.legend(handles, blanks, loc=place).get_texts(), names, strict=True):
        text.set(text=str(name), **LITERAL)
