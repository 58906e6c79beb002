"""Classical multivariate analysis in JAX: every fit is a pure function."""

import importlib
from types import ModuleType

from jmva import datasets, objectives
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
from jmva.core.shards import Shards
from jmva.core.status import Status
from jmva.descriptive.ellipsoid import Ellipsoid
from jmva.descriptive.moments import Moments, moments
from jmva.descriptive.normal import Normal, normal
from jmva.descriptive.significance import Chi2Test, FTest, HypothesisTest, ZTest
from jmva.descriptive.spectral import Spectral, spectral
from jmva.descriptive.standardize import Standardize, standardize
from jmva.embedding.classical import ClassicalMDS, classical_mds
from jmva.embedding.distances import distances
from jmva.embedding.gtm import GTM, gtm
from jmva.embedding.landmarks import LandmarkMDS, landmark_mds
from jmva.embedding.procrustes import Procrustes, procrustes
from jmva.embedding.scaling import MDS, metric_mds, ordinal_mds, sammon
from jmva.embedding.som import SOM, som
from jmva.embedding.stress import stress
from jmva.embedding.tree import SpanningTree, minimum_spanning_tree
from jmva.inference.blue import Blue, blue
from jmva.inference.box_m import BoxM, box_m
from jmva.inference.hotelling import Hotelling, hotelling
from jmva.inference.manova import Manova, manova
from jmva.inference.mardia import Mardia, mardia
from jmva.reduction.cca import CCA, cca
from jmva.reduction.factor_analysis import FactorAnalysis, factor_analysis
from jmva.reduction.ica import ICA, ica
from jmva.reduction.pca import PCA, pca
from jmva.reduction.pursuit import ProjectionPursuit, projection_pursuit
from jmva.reduction.quadratic import QuadraticPCA, quadratic_pca
from jmva.storage.archive import load, save
from jmva.workflow.bootstrap import Bootstrap, bootstrap
from jmva.workflow.figures import Figures
from jmva.workflow.folds import split
from jmva.workflow.influence import influence, standard_error
from jmva.workflow.metrics import Confusion, confusion, log_loss
from jmva.workflow.optimum import Optimum, maximize, minimize
from jmva.workflow.permutation import PermutationTest, permutation_test
from jmva.workflow.pipeline import PipelineFit, pipeline
from jmva.workflow.roc import ROC, roc
from jmva.workflow.search import GridSearch, grid_search
from jmva.workflow.sharding import shard
from jmva.workflow.simulation import Simulation, simulate
from jmva.workflow.tuning import Tuning, tune
from jmva.workflow.validation import CrossValidation, cross_validate

__all__ = [
    "CCA",
    "GTM",
    "ICA",
    "KNN",
    "LDA",
    "MDS",
    "MLP",
    "PCA",
    "QDA",
    "ROC",
    "SOM",
    "Blue",
    "Bootstrap",
    "BoxM",
    "Chi2Test",
    "ClassicalMDS",
    "Confusion",
    "CrossValidation",
    "Ellipsoid",
    "FTest",
    "FactorAnalysis",
    "Figures",
    "FitError",
    "FitWarning",
    "GridSearch",
    "Hotelling",
    "HypothesisTest",
    "Labels",
    "LandmarkMDS",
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
    "Optimum",
    "PermutationTest",
    "PipelineFit",
    "Procrustes",
    "ProjectionPursuit",
    "QuadraticPCA",
    "Shards",
    "Simulation",
    "SpanningTree",
    "Spectral",
    "Standardize",
    "Status",
    "Tuning",
    "Wald",
    "ZTest",
    "blue",
    "bootstrap",
    "box_m",
    "cca",
    "classical_mds",
    "confusion",
    "cross_validate",
    "datasets",
    "distances",
    "factor_analysis",
    "grid_search",
    "gtm",
    "hotelling",
    "ica",
    "influence",
    "knn",
    "landmark_mds",
    "lda",
    "likelihood_ratio_test",
    "linear_rule",
    "load",
    "log_loss",
    "logistic",
    "majority",
    "manova",
    "mardia",
    "maximize",
    "metric_mds",
    "minimize",
    "minimum_spanning_tree",
    "ml_rule",
    "mlp",
    "moments",
    "normal",
    "objectives",
    "ordinal_mds",
    "pca",
    "permutation_test",
    "pipeline",
    "procrustes",
    "projection_pursuit",
    "qda",
    "quadratic_pca",
    "roc",
    "sammon",
    "save",
    "shard",
    "simulate",
    "som",
    "spectral",
    "split",
    "standard_error",
    "standardize",
    "stress",
    "tune",
]


def __getattr__(name: str) -> ModuleType:
    """Import `jmva.plot` and `jmva.sklearn` on first use, since each needs an extra."""
    if name in ("plot", "sklearn"):
        return importlib.import_module(f"jmva.{name}")
    raise AttributeError(f"module 'jmva' has no attribute {name!r}")
