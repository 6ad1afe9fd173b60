"""Causal graphs from observed data: PC, FCI and FCI+."""

from leaves_py.runtime.extras import needs

with needs("analysis"):
    from leaves_py.analysis.causal.graph import Edge, Graph
    from leaves_py.analysis.causal.scores import F1, f1, likelihood
    from leaves_py.analysis.causal.search import discover
    from leaves_py.analysis.causal.simulation import Simulation, simulate, simulate_like

__all__ = ["F1", "Edge", "Graph", "Simulation", "discover", "f1", "likelihood", "simulate", "simulate_like"]
