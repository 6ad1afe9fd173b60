"""`discover`: from a table to a graph."""

from typing import Any

from leaves_py.analysis.causal.graph import Edge, Graph
from leaves_py.analysis.causal.hidden import search_fci, search_fci_plus
from leaves_py.analysis.causal.orientation import Orientation
from leaves_py.analysis.causal.skeleton import Skeleton, Test
from leaves_py.analysis.checks import check_between, check_choice, check_count, read_table
from leaves_py.errors import InputError

SECOND_SEARCHES = {"pc": None, "fci": search_fci, "fci+": search_fci_plus}


def discover(
    data: Any,
    method: str = "pc",
    alpha: float = 0.05,
    test: Test | str | None = None,
    orientation_margin: float | None = None,
    *,
    max_given: int | None = None,
) -> Graph:
    """Find which columns of a frame or array drive which. An array's columns are named 0, 1, 2, ...

    Args:
        method: "pc" assumes that no common cause is missing from the data; "fci" and "fci+" do not.
        alpha: two columns count as independent when the p-value is above this.
        test: ``test(a, b, given) -> p`` on column names, a causal-learn test, or the name of one.
            The default is partial correlation.
        orientation_margin: x - y - z is a collider only if adding y to the set that separates x and z
            lowers the p-value by more than this.
        max_given: the most columns to condition on while looking for a separating set.
    """
    check_choice("method", method, SECOND_SEARCHES)
    check_between("alpha", alpha, 0, 1)
    if orientation_margin not in (None, 0):
        check_between("orientation_margin", orientation_margin, 0, 1)
    table = read_table(
        data, allow_nan=callable(test), allow_labels=callable(test) or test in ("chisq", "gsq")
    )
    names = table.names
    if len(names) < 2:
        raise InputError("a causal graph needs at least 2 columns")
    max_given = len(names) if max_given is None else max_given
    check_count("max_given", max_given, 0)

    skeleton = Skeleton(table, "fisherz" if test is None else test, float(alpha), int(max_given))
    if second_search := SECOND_SEARCHES[method]:
        second_search(skeleton)
    marks = Orientation(skeleton, hidden=method != "pc", margin=orientation_margin).marks
    # Write each edge so that a lone arrow points right.
    pairs = [(b, a) if marks[b, a] == "arrow" != marks[a, b] else (a, b) for a, b in sorted(marks) if a < b]
    return Graph(names, [Edge(names[a], names[b], marks[b, a], marks[a, b]) for a, b in pairs], method)
