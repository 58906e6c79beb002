from . import datasets, objectives
from .classification.knn import KNN, knn
from .classification.lda import LDA, lda
from .classification.logistic import Logistic, logistic
from .classification.majority import Majority, majority
from .classification.mlp import MLP, mlp
from .classification.nested import LikelihoodRatio, likelihood_ratio_test
from .classification.polynomial import Misclassification
from .classification.qda import QDA, qda
from .classification.rules import LinearRule, MLRule, linear_rule, ml_rule
from .classification.wald import Wald
from .core.errors import FitError, FitWarning
from .core.labels import Labels
from .core.shards import Shards
from .core.status import Status
from .descriptive.ellipsoid import Ellipsoid
from .descriptive.moments import Moments, moments
from .descriptive.normal import Normal, normal
from .descriptive.significance import Chi2Test, FTest, HypothesisTest, ZTest
from .descriptive.spectral import Spectral, spectral
from .descriptive.standardize import Standardize, standardize
from .embedding.classical import ClassicalMDS, classical_mds
from .embedding.distances import distances
from .embedding.gtm import GTM, gtm
from .embedding.landmarks import LandmarkMDS, landmark_mds
from .embedding.procrustes import Procrustes, procrustes
from .embedding.scaling import MDS, metric_mds, ordinal_mds, sammon
from .embedding.som import SOM, som
from .embedding.stress import stress
from .embedding.tree import SpanningTree, minimum_spanning_tree
from .inference.blue import Blue, blue
from .inference.box_m import BoxM, box_m
from .inference.hotelling import Hotelling, hotelling
from .inference.manova import Manova, manova
from .inference.mardia import Mardia, mardia
from .reduction.cca import CCA, cca
from .reduction.factor_analysis import FactorAnalysis, factor_analysis
from .reduction.ica import ICA, ica
from .reduction.pca import PCA, pca
from .reduction.pursuit import ProjectionPursuit, projection_pursuit
from .reduction.quadratic import QuadraticPCA, quadratic_pca
from .storage.archive import load, save
from .workflow.bootstrap import Bootstrap, bootstrap
from .workflow.figures import Figures
from .workflow.folds import split
from .workflow.influence import influence, standard_error
from .workflow.metrics import Confusion, confusion, log_loss
from .workflow.optimum import Optimum, maximize, minimize
from .workflow.permutation import PermutationTest, permutation_test
from .workflow.pipeline import PipelineFit, pipeline
from .workflow.roc import ROC, roc
from .workflow.search import GridSearch, grid_search
from .workflow.sharding import shard
from .workflow.simulation import Simulation, simulate
from .workflow.tuning import Tuning, tune
from .workflow.validation import CrossValidation, cross_validate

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
