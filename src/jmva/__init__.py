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
from jmva.reduction.pca import PCA, pca
from jmva.workflow.folds import split
from jmva.workflow.metrics import Confusion, confusion, log_loss
from jmva.workflow.pipeline import PipelineFit, pipeline
from jmva.workflow.search import GridSearch, grid_search
from jmva.workflow.validation import CrossValidation, cross_validate

__all__ = [
    "KNN",
    "LDA",
    "MLP",
    "PCA",
    "QDA",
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
    "Spectral",
    "Standardize",
    "Status",
    "confusion",
    "cross_validate",
    "datasets",
    "grid_search",
    "knn",
    "lda",
    "log_loss",
    "logistic",
    "majority",
    "mlp",
    "moments",
    "pca",
    "pipeline",
    "qda",
    "spectral",
    "split",
    "standardize",
]


def __getattr__(name: str) -> ModuleType:
    """Import `jmva.plot` on first use, since it needs matplotlib."""
    if name == "plot":
        return importlib.import_module("jmva.plot")
    raise AttributeError(f"module 'jmva' has no attribute {name!r}")
