"""jmva's methods as scikit-learn estimators. Needs `jmva[sklearn]`.

Each has scikit-learn's names for its parameters and attributes, and keeps jmva's own fit as
`result_`. A parameter that would have no effect is not accepted.
"""

from jmva.sklearn.decomposition import PCA, FactorAnalysis, FastICA
from jmva.sklearn.discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from jmva.sklearn.logistic import LogisticRegression
from jmva.sklearn.manifold import MDS, ClassicalMDS
from jmva.sklearn.neighbors import KNeighborsClassifier
from jmva.sklearn.network import MLPClassifier

__all__ = [
    "MDS",
    "PCA",
    "ClassicalMDS",
    "FactorAnalysis",
    "FastICA",
    "KNeighborsClassifier",
    "LinearDiscriminantAnalysis",
    "LogisticRegression",
    "MLPClassifier",
    "QuadraticDiscriminantAnalysis",
]
