"""Pictures of results. Each function takes `ax=None` and returns the axes. Needs `jmva[plot]`."""

from jmva.plot.components import biplot, scores, scree
from jmva.plot.grids import component_planes, gtm_map, u_matrix
from jmva.plot.maps import configuration, shepard, stress_by_dimension
from jmva.plot.matrices import confusion, correlation, loadings
from jmva.plot.normality import bivariate_boxplot, chi2_qq, ellipses
from jmva.plot.rules import discriminants, regions, roc

__all__ = [
    "biplot",
    "bivariate_boxplot",
    "chi2_qq",
    "component_planes",
    "configuration",
    "confusion",
    "correlation",
    "discriminants",
    "ellipses",
    "gtm_map",
    "loadings",
    "regions",
    "roc",
    "scores",
    "scree",
    "shepard",
    "stress_by_dimension",
    "u_matrix",
]
