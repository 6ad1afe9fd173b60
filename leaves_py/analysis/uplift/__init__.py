"""Uplift trees: the subpopulations of an A/B test that respond differently."""

from leaves_py.runtime.extras import needs

with needs("analysis"):
    from leaves_py.analysis.uplift.qini import plot_qini, qini_curve, qini_score
    from leaves_py.analysis.uplift.tree import Pairs, Subpopulation, UpliftTree

__all__ = ["Pairs", "Subpopulation", "UpliftTree", "plot_qini", "qini_curve", "qini_score"]
