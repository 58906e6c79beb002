"""Classical multivariate analysis in JAX: every fit is a pure function."""

import importlib
from types import ModuleType

from jmva import datasets
from jmva.classification.knn import KNN, knn
from jmva.classification.lda import LDA, lda
from jmva.classification.logistic import Logistic, logistic
from jmva.classification.majority import Majority, majority
from jmva.classification.mlp import MLP, mlp
from jmva.classification.nested import LikelihoodRatio, likelihood_ratio_test
from jmva.classification.polynomial import Misclassification
from jmva.classification.qda import QDA, qda
from jmva.classification.rules import LinearRule, MLRule, linear_rule, ml_rule
from jmva.classification.wald import Wald
from jmva.core.errors import FitError, FitWarning
from jmva.core.labels import Labels
from jmva.core.status import Status
from jmva.descriptive.ellipsoid import Ellipsoid
from jmva.descriptive.moments import Moments, moments
from jmva.descriptive.normal import Normal, normal
from jmva.descriptive.significance import Chi2Test, FTest, HypothesisTest, ZTest
from jmva.descriptive.spectral import Spectral, spectral
from jmva.descriptive.standardize import Standardize, standardize
from jmva.inference.box_m import BoxM, box_m
from jmva.inference.hotelling import Hotelling, hotelling
from jmva.inference.manova import Manova, manova
from jmva.inference.mardia import Mardia, mardia
from jmva.reduction.pca import PCA, pca
from jmva.workflow.folds import split
from jmva.workflow.metrics import Confusion, confusion, log_loss
from jmva.workflow.pipeline import PipelineFit, pipeline
from jmva.workflow.roc import ROC, roc
from jmva.workflow.search import GridSearch, grid_search
from jmva.workflow.validation import CrossValidation, cross_validate

__all__ = [
    "KNN",
    "LDA",
    "MLP",
    "PCA",
    "QDA",
    "ROC",
    "BoxM",
    "Chi2Test",
    "Confusion",
    "CrossValidation",
    "Ellipsoid",
    "FTest",
    "FitError",
    "FitWarning",
    "GridSearch",
    "Hotelling",
    "HypothesisTest",
    "Labels",
    "LikelihoodRatio",
    "LinearRule",
    "Logistic",
    "MLRule",
    "Majority",
    "Manova",
    "Mardia",
    "Misclassification",
    "Moments",
    "Normal",
    "PipelineFit",
    "Spectral",
    "Standardize",
    "Status",
    "Wald",
    "ZTest",
    "box_m",
    "confusion",
    "cross_validate",
    "datasets",
    "grid_search",
    "hotelling",
    "knn",
    "lda",
    "likelihood_ratio_test",
    "linear_rule",
    "log_loss",
    "logistic",
    "majority",
    "manova",
    "mardia",
    "ml_rule",
    "mlp",
    "moments",
    "normal",
    "pca",
    "pipeline",
    "qda",
    "roc",
    "spectral",
    "split",
    "standardize",
]


def __getattr__(name: str) -> ModuleType:
    """Import `jmva.plot` on first use, since it needs matplotlib."""
    if name == "plot":
        return importlib.import_module("jmva.plot")
    raise AttributeError(f"module 'jmva' has no attribute {name!r}")
