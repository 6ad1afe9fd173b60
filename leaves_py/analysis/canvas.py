"""What the plots share. Matplotlib is imported when one is drawn."""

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
