"""Pictures of results. Each function takes `ax=None` and returns the axes. Needs `jmva[plot]`."""

from jmva.plot.components import biplot, scores, scree
from jmva.plot.maps import configuration, shepard, stress_by_dimension
from jmva.plot.matrices import confusion, correlation

__all__ = [
    "biplot",
    "configuration",
    "confusion",
    "correlation",
    "scores",
    "scree",
    "shepard",
    "stress_by_dimension",
]
