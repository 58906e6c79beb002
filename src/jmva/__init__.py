"""Classical multivariate analysis in JAX: every fit is a pure function."""

import importlib
from types import ModuleType

from jmva import datasets
from jmva.classification.knn import KNN, knn
from jmva.classification.lda import LDA, lda
from jmva.classification.logistic import Logistic, logistic
from jmva.classification.majority import Majority, majority
from jmva.classification.mlp import MLP, mlp
from jmva.classification.qda import QDA, qda
from jmva.core.errors import FitError, FitWarning
from jmva.core.labels import Labels
from jmva.core.status import Status
from jmva.descriptive.moments import Moments, moments
from jmva.descriptive.spectral import Spectral, spectral
from jmva.descriptive.standardize import Standardize, standardize
from jmva.embedding.classical import ClassicalMDS, classical_mds
from jmva.embedding.distances import distances
from jmva.embedding.procrustes import Procrustes, procrustes
from jmva.embedding.scaling import MDS, metric_mds, ordinal_mds, sammon
from jmva.embedding.stress import stress
from jmva.embedding.tree import SpanningTree, minimum_spanning_tree
from jmva.reduction.pca import PCA, pca
from jmva.workflow.folds import split
from jmva.workflow.metrics import Confusion, confusion, log_loss
from jmva.workflow.pipeline import PipelineFit, pipeline
from jmva.workflow.search import GridSearch, grid_search
from jmva.workflow.validation import CrossValidation, cross_validate

__all__ = [
    "KNN",
    "LDA",
    "MDS",
    "MLP",
    "PCA",
    "QDA",
    "ClassicalMDS",
    "Confusion",
    "CrossValidation",
    "FitError",
    "FitWarning",
    "GridSearch",
    "Labels",
    "Logistic",
    "Majority",
    "Moments",
    "PipelineFit",
    "Procrustes",
    "SpanningTree",
    "Spectral",
    "Standardize",
    "Status",
    "classical_mds",
    "confusion",
    "cross_validate",
    "datasets",
    "distances",
    "grid_search",
    "knn",
    "lda",
    "log_loss",
    "logistic",
    "majority",
    "metric_mds",
    "minimum_spanning_tree",
    "mlp",
    "moments",
    "ordinal_mds",
    "pca",
    "pipeline",
    "procrustes",
    "qda",
    "sammon",
    "spectral",
    "split",
    "standardize",
    "stress",
]


def __getattr__(name: str) -> ModuleType:
    """Import `jmva.plot` on first use, since it needs matplotlib."""
    if name == "plot":
        return importlib.import_module("jmva.plot")
    raise AttributeError(f"module 'jmva' has no attribute {name!r}")
