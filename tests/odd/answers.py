"""For each public function: call it on odd data, then yield pairs of its answer and the right one.

The right ones come from NumPy and SciPy, on data in units that make it of size 1: `Z` has a unit
for each column, and `U` one for all. The first thing yielded is the result itself.
"""

import contextlib
import functools
import tempfile
import warnings
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from scipy import linalg, special, stats
from scipy.optimize import isotonic_regression
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist, pdist, squareform

import jmva

ANSWERS = {}


def answer(function):
    ANSWERS[function.__name__] = function
    return function


def covariance(Z):
    Z = Z - Z[0]
    return np.atleast_2d(np.cov(Z.T))


def pooled(Z, k):
    return sum(
        len(part) * np.atleast_2d(np.cov(part.T, ddof=0)) for part in (Z[k == 0], Z[k == 1])
    ) / (len(Z) - 2)


def squared_distances(Z, mean, S):
    return np.sum((Z - mean) * np.linalg.solve(S, (Z - mean).T).T, axis=1)


def bayes(new, Z, k, covariances):
    scores = [
        np.log(np.mean(k == j))
        - (np.linalg.slogdet(S)[1] + squared_distances(new, Z[k == j].mean(axis=0), S)) / 2
        for j, S in enumerate(covariances)
    ]
    return special.softmax(scores, axis=0).T


def held_out(d):
    """LDA's probabilities for the rows of each of two folds, fitted to the other."""
    folds, P = np.arange(d.n) // 2 % 2, np.empty((d.n, 2))
    for held in (folds == 0, folds == 1):
        Z, k = d.Z[~held], d.k[~held]
        P[held] = bayes(d.Z[held], Z, k, [pooled(Z, k)] * 2)
    return P


def two_folds(d):
    return {"folds": np.arange(d.n) // 2 % 2}


def dissimilarities(d):
    """In the data's own units and layout, and in the unit of U."""
    D = cdist(d.U, d.U)
    return d.layout(D * d.unit), D


def first_column(d):
    return d.layout(d.values[:, :1].copy())


@answer
def moments(d):
    yield (fit := jmva.moments(d.X))
    yield fit.mean / d.units, d.Z.mean(axis=0)
    yield fit.covariance / np.outer(d.units, d.units), covariance(d.Z)


@answer
def standardize(d):
    yield (fit := jmva.standardize(d.X))
    yield fit.transform(d.X), stats.zscore(d.Z, ddof=1)
    yield np.asarray(fit.inverse_transform(fit.transform(d.X))) / d.units, d.Z


@answer
def spectral(d):
    S = d.U.T @ d.U
    yield (fit := jmva.spectral(d.layout(S * d.unit)))
    yield fit.values / d.unit, np.linalg.eigvalsh(S)[::-1]
    yield fit.power(1) / d.unit, S


@answer
def normal(d):
    yield (fit := jmva.normal(d.X))
    S = covariance(d.Z)
    yield fit.squared_mahalanobis(d.X), (D2 := squared_distances(d.Z, d.Z.mean(axis=0), S))
    constant = np.linalg.slogdet(2 * np.pi * S)[1] + 2 * np.log(d.units).sum()
    yield fit.log_density(d.X), -(constant + D2) / 2


@answer
def pca(d):
    yield (fit := jmva.pca(d.X))
    values = np.linalg.eigvalsh(covariance(d.U))[::-1][: fit.n_components]
    yield fit.explained_variance / d.unit**2, values
    yield np.asarray(fit.inverse_transform(fit.transform(d.X))) / d.unit, d.U
    whitened = jmva.pca(d.X, whiten=True)
    yield np.asarray(whitened.transform(d.X)).var(axis=0, ddof=1), whitened.explained_variance > 0
    scaled = jmva.pca(d.X, scale=True).explained_variance
    yield scaled, np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(d.Z.T)))[::-1][: len(scaled)]


@answer
def quadratic_pca(d):
    yield (fit := jmva.quadratic_pca(d.X, scale=True))
    i, j = np.triu_indices(d.p)
    values = np.linalg.eigvalsh(np.corrcoef(np.c_[d.Z, d.Z[:, i] * d.Z[:, j]].T))[::-1]
    yield fit.explained_variance, values[: fit.n_components]


@answer
def projection_pursuit(d):
    """The scores have variance 1, and neither units nor the form of the data matter."""
    pursue = functools.partial(jmva.projection_pursuit, n_components=1, index="holes")
    yield (fit := pursue(d.X))
    yield np.asarray(fit.transform(d.X)).var(ddof=1), 1
    yield fit.index_value, pursue(d.Z).index_value


@answer
def ica(d):
    yield (fit := jmva.ica(d.X))
    sources = np.asarray(fit.transform(d.X))
    yield sources.var(axis=0, ddof=1), 1
    if fit.n_components == d.p:
        yield fit.inverse_transform(sources) / d.units, d.Z
    if d.regular:
        yield sources, jmva.ica(d.Z).transform(d.Z)


@answer
def factor_analysis(d):
    """One factor of three columns gives back their correlations, unless it is a Heywood case."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This is a Heywood case")
        fit = jmva.factor_analysis(d.X, 1)
    yield fit
    model, R = fit.loadings @ fit.loadings.T + np.diag(fit.uniquenesses), np.corrcoef(d.Z.T)
    quotient = np.linalg.solve(model, R)
    yield 1 + fit.discrepancy, 1 + np.trace(quotient) - np.linalg.slogdet(quotient)[1] - d.p
    if not fit.heywood.any():
        yield model, R


@answer
def cca(d):
    other = np.random.default_rng(1000).normal(size=(d.n, 2))
    yield (fit := jmva.cca(d.X, other))
    angles = linalg.subspace_angles(stats.zscore(d.Z), stats.zscore(other))
    yield fit.correlations, np.cos(angles)[::-1]


@answer
def som(d):
    yield (fit := jmva.som(d.X, grid=(2, 3)))
    nearest = cdist(d.U, fit.prototypes / d.unit).min(axis=1)
    yield 1 + fit.quantization_error / d.unit, 1 + nearest.mean()


@answer
def gtm(d):
    yield (fit := jmva.gtm(d.X, grid=(3, 4), basis=(2, 2)))
    deviation = fit.noise_variance**0.5 / d.unit
    each = stats.norm.logpdf(d.U[:, None], fit.prototypes[None] / d.unit, deviation).sum(axis=2)
    densities = special.logsumexp(each, axis=1) - np.log(12)
    yield 1 + fit.log_density(d.X) + d.p * np.log(d.unit), 1 + densities


@answer
def lda(d):
    yield (fit := jmva.lda(d.X, d.y))
    yield fit.predict_proba(d.X), bayes(d.Z, d.Z, d.k, [pooled(d.Z, d.k)] * 2)


@answer
def qda(d):
    yield (fit := jmva.qda(d.X, d.y))
    yield fit.predict_proba(d.X), bayes(d.Z, d.Z, d.k, [covariance(d.Z[d.k == j]) for j in (0, 1)])


@answer
def logistic(d):
    """The gradient of the penalised likelihood is 0."""
    for alpha in (0.0, 1.0):
        fit = jmva.logistic(d.X, d.y, alpha=alpha)
        yield from [fit] * (alpha == 0)
        residuals = d.k - fit.predict_proba(d.X)[:, 1]
        yield 1 + residuals.sum(), 1
        yield 1 + residuals @ d.Z, 1 + alpha * fit.coef[0] / d.units


@answer
def likelihood_ratio_test(d):
    fit = jmva.logistic(d.X, d.y)
    yield (test := jmva.likelihood_ratio_test(fit))
    own = fit.predict_proba(d.X)[np.arange(d.n), d.k]
    saved = 2 * np.log(own / (np.bincount(d.k) / d.n)[d.k]).sum()
    yield 1 + test.statistic, 1 + saved
    yield test.p_value, stats.chi2.sf(max(saved, 0), d.p)


@answer
def knn(d):
    yield (fit := jmva.knn(d.X, d.y, n_neighbors=3))
    distances, indices = fit.neighbors(d.X)
    yield distances / d.unit, np.sort(cdist(d.U, d.U))[:, :3]
    yield fit.predict_proba(d.X)[:, 1], d.k[indices].mean(axis=1)


@answer
def mlp(d):
    """There is no closed form, but neither units nor the form of the data may matter."""
    train = functools.partial(jmva.mlp, hidden=(4,), activation="tanh", epochs=20)
    yield (fit := train(d.X, d.y))
    yield fit.predict_proba(d.X), train(d.Z, d.k).predict_proba(d.Z)


@answer
def majority(d):
    yield (fit := jmva.majority(d.X, d.y))
    yield fit.predict_proba(d.X)[:, 1], d.k.mean()


@answer
def ml_rule(d):
    yield (rule := jmva.ml_rule([jmva.normal(d.X), jmva.normal(d.values[::2])]))
    densities = [
        -np.linalg.slogdet(covariance(Z))[1] - squared_distances(d.Z, Z.mean(axis=0), covariance(Z))
        for Z in (d.Z, d.Z[::2])
    ]
    yield rule.predict_proba(d.X), special.softmax(np.array(densities) / 2, axis=0).T


@answer
def linear_rule(d):
    yield (rule := jmva.linear_rule(1 / d.units, -0.5))
    yield rule.predict_proba(d.X)[:, 1], special.expit(d.Z.sum(axis=1) - 0.5)


@answer
def distances(d):
    yield (D := jmva.distances(d.X))
    yield D / d.unit, cdist(d.U, d.U)
    yield jmva.distances(d.X, metric="cityblock") / d.unit, cdist(d.U, d.U, "cityblock")


@answer
def classical_mds(d):
    given, _ = dissimilarities(d)
    yield (fit := jmva.classical_mds(given))
    values = np.linalg.eigvalsh(covariance(d.U))[::-1] * (d.n - 1)
    yield fit.eigenvalues / d.unit**2, np.r_[values, 0][:2]
    yield np.asarray(fit.transform(given)) / d.unit, fit.points / d.unit


@answer
def landmark_mds(d):
    """With every row a landmark, it is classical scaling."""
    yield (fit := jmva.landmark_mds(d.X, kind="classical"))
    values = np.linalg.eigvalsh(covariance(d.U))[::-1] * (d.n - 1)
    yield np.sum((fit.points / d.unit) ** 2, axis=0), np.r_[values, 0][:2]


@answer
def shard(d):
    yield (fit := jmva.moments(jmva.shard(d.X)))
    yield fit.mean / d.units, d.Z.mean(axis=0)


def classical_distances(d):
    centred = d.U - d.U.mean(axis=0)
    return pdist(centred @ np.linalg.svd(centred)[2][:2].T)


def scaling(method, measure, d):
    """The stress is that of the points, and no more than that of the classical solution."""
    given, D = dissimilarities(d)
    yield (fit := method(given, n_starts=2))
    own, start = (
        measure(x, squareform(D)) for x in (pdist(fit.points / d.unit), classical_distances(d))
    )
    yield 1 + fit.stress, 1 + own
    yield 1 + max(own, start), 1 + start


@answer
def metric_mds(d):
    return scaling(jmva.metric_mds, lambda x, D: linalg.norm(x - D) / linalg.norm(D), d)


@answer
def sammon(d):
    def measure(x, D):
        least = D[1e-12 * D.max() < D].min()  # anything less counts as a duplicate
        return np.sum((x - D) ** 2 / np.maximum(D, least)) / D.sum()

    return scaling(jmva.sammon, measure, d)


@answer
def ordinal_mds(d):
    def measure(x, D):
        x = x[np.lexsort((x, np.round(D / D.max(), 13)))]
        return linalg.norm(x - isotonic_regression(x).x) / linalg.norm(x)

    return scaling(jmva.ordinal_mds, measure, d)


@answer
def stress(d):
    given, D = dissimilarities(d)
    yield (raw := jmva.stress(first_column(d), given, kind="raw"))
    misfit = np.sum((pdist(d.U[:, :1]) - squareform(D)) ** 2)
    yield 1 + raw / d.unit**2, 1 + misfit
    if D.any():
        yield 1 + jmva.stress(first_column(d), given), 1 + np.sqrt(2 * misfit / np.sum(D**2))


@answer
def minimum_spanning_tree(d):
    given, D = dissimilarities(d)
    yield (tree := jmva.minimum_spanning_tree(given))
    yield d.n - 1 + tree.lengths.sum() / d.unit, csgraph.minimum_spanning_tree(D + 1).sum()


@answer
def procrustes(d):
    target = np.random.default_rng(0).normal(size=d.U.shape)
    yield (fit := jmva.procrustes(target, d.X))
    A, B = target - target.mean(axis=0), d.U - d.U[0] - (d.U - d.U[0]).mean(axis=0)
    B = B / abs(B).max()
    yield 1 + fit.residual, 1 + np.sum(A**2) - linalg.svdvals(A.T @ B).sum() ** 2 / np.sum(B**2)


@answer
def hotelling(d):
    yield (test := jmva.hotelling(d.X))
    T2 = d.n * squared_distances(d.Z.mean(axis=0)[None], 0, covariance(d.Z))[0]
    yield 1 + test.statistic, 1 + T2
    yield 1 + test.p_value, 1 + stats.f.sf(T2 * (d.n - d.p) / d.p / (d.n - 1), d.p, d.n - d.p)


@answer
def manova(d):
    yield (tests := jmva.manova(d.X, d.y))
    within, total = (d.n - 2) * pooled(d.Z, d.k), (d.n - 1) * covariance(d.Z)
    yield tests.wilks.statistic, linalg.det(within) / linalg.det(total)


@answer
def box_m(d):
    yield (test := jmva.box_m(d.X, d.y))
    parts, both = [d.Z[d.k == j] for j in (0, 1)], linalg.det(pooled(d.Z, d.k))
    yield (
        1 + test.statistic,
        1 + sum((len(Z) - 1) * np.log(both / linalg.det(covariance(Z))) for Z in parts),
    )


@answer
def mardia(d):
    yield (tests := jmva.mardia(d.X))
    Z = d.Z - d.Z.mean(axis=0)
    G = Z @ np.linalg.solve(Z.T @ Z / d.n, Z.T)
    yield 1 + tests.skewness.statistic, 1 + np.mean(G**3)
    yield tests.kurtosis.statistic, np.mean(G.diagonal() ** 2)


@answer
def blue(d):
    S = d.Z.T @ d.Z / d.n + np.eye(d.p)
    yield (best := jmva.blue(d.values[0], d.layout(S * d.unit**2)))
    weights = np.linalg.solve(S, np.ones(d.p))
    yield 1 + best.estimate / d.unit, 1 + weights @ d.U[0] / weights.sum()
    yield best.variance / d.unit**2, 1 / weights.sum()


@answer
def confusion(d):
    called = np.argsort(d.values[:, 0])
    yield (result := jmva.confusion(d.y, d.y[called]))
    yield result.accuracy, np.mean(d.k == d.k[called])


@answer
def log_loss(d):
    second = special.expit(d.Z[:, :1])
    yield (loss := jmva.log_loss(d.y, d.layout(np.c_[1 - second, second])))
    yield loss, -np.log(np.where(d.k, second[:, 0], 1 - second[:, 0])).mean()


@answer
def roc(d):
    yield (curve := jmva.roc(d.y, first_column(d)))
    x, others = d.values[d.k == 1, :1], d.values[d.k == 0, 0]
    yield curve.auc, np.mean((x > others) + (x == others) / 2)


@answer
def split(d):
    yield (parts := jmva.split(d.X, d.y, test_size=0.25))[:0]
    rows = np.vstack([np.asarray(part, float) for part in parts[:2]])
    yield np.sort(rows / d.units, axis=0), np.sort(d.Z, axis=0)
    yield len(parts[3]), np.ceil(d.n / 4)


@answer
def pipeline(d):
    yield (fit := jmva.pipeline(jmva.standardize, jmva.lda)(d.X, d.y))
    yield fit.predict_proba(d.X), bayes(d.Z, d.Z, d.k, [pooled(d.Z, d.k)] * 2)


@answer
def cross_validate(d):
    yield (result := jmva.cross_validate(jmva.lda, d.X, d.y, **two_folds(d)))
    yield result.probabilities[0], held_out(d)


@answer
def grid_search(d):
    grid = {"shrinkage": [0.0, 0.5]}
    yield (
        search := jmva.grid_search(jmva.lda, d.X, d.y, grid=grid, metric="log_loss", **two_folds(d))
    )
    plain = jmva.cross_validate(jmva.lda, d.Z, d.k, **two_folds(d))
    yield search.scores[0], plain.log_loss.mean()


@answer
def tune(d):
    """The best score is that of the best option, on the same data in plain units."""
    yield (tuned := jmva.tune(jmva.lda, d.X, d.y, start={"shrinkage": 0.5}, **two_folds(d)))
    best = functools.partial(jmva.lda, shrinkage=tuned.best_params["shrinkage"])
    plain = jmva.cross_validate(best, d.Z, d.k, **two_folds(d))
    yield tuned.best_score, np.average(plain.log_loss, weights=plain.matrix.sum(axis=(2, 3)))
    yield tuned.best_score, tuned.history.min()


def mean(X, weights=None):
    return jmva.moments(X, weights=weights).mean


@answer
def bootstrap(d):
    yield (result := jmva.bootstrap(mean, d.X, n_resamples=20, method="bca"))
    plain = jmva.bootstrap(mean, d.Z, n_resamples=20, method="bca")
    yield result.estimate / d.units, d.Z.mean(axis=0)
    yield 1 + result.standard_error / d.units, 1 + plain.replicates.std(axis=0, ddof=1)
    yield np.array(result.interval()) / d.units, np.array(plain.interval())


@answer
def permutation_test(d):
    def difference(X, y):
        return jnp.diff(jmva.moments(X, y).mean[:, 0])[0]

    yield (test := jmva.permutation_test(difference, d.X, d.y, n_resamples=19))
    yield 1 + test.statistic / d.units[0], 1 + d.Z[d.k == 1, 0].mean() - d.Z[d.k == 0, 0].mean()
    yield test.p_value, jmva.permutation_test(difference, d.Z, d.k, n_resamples=19).p_value


def shares(X, weights):
    return jmva.pca(X, weights=weights).explained_variance_ratio, weights[0]


def lda_slopes(X, y, weights):
    return jmva.lda(X, y, shrinkage=0.1, weights=weights).coef[0]


@answer
def influence(d):
    yield (slopes := jmva.influence(mean, d.X))
    yield 1 + slopes / d.units, 1 + (d.Z - d.Z.mean(axis=0)) / d.n
    if d.regular:
        slopes, plain = (jmva.influence(lda_slopes, X, d.y) for X in (d.X, d.Z))
        yield slopes * d.units, plain
        seen = d.U * (d.units > 1e-100 * d.unit)  # far smaller columns have no share
        slopes, plain = (jmva.influence(shares, X)[0] for X in (d.X, seen))
        yield 1 + slopes, 1 + plain


@answer
def standard_error(d):
    yield (error := jmva.standard_error(np.asarray(d.X)))
    yield 1 + error / d.units, 1 + d.Z.std(axis=0) * d.n**0.5


@answer
def simulate(d):
    population = jmva.normal(d.X)
    yield (study := jmva.simulate(lambda key: population.sample(1, key=key)[0], runs=20))
    draws = study.values / d.units
    yield 1 + study.standard_error / d.units, 1 + stats.sem(draws)
    yield squared_distances(draws, d.Z.mean(axis=0), covariance(d.Z)).max() < 30, True


def misfit(x, X):
    return jnp.sum((X - x[None, :]) ** 2)


@answer
def minimize(d):
    yield (best := jmva.minimize(misfit, np.full(d.p, d.unit), args=(d.X,)))
    yield 1 + best.x / d.unit, 1 + d.U.mean(axis=0)
    with contextlib.suppress(jmva.FitError, jmva.FitWarning):  # 0 says nothing of the scale
        best = jmva.minimize(misfit, np.zeros(d.p), args=(d.X,))
        yield 1 + best.x / d.unit, 1 + d.U.mean(axis=0)


@answer
def maximize(d):
    S = d.U.T @ d.U
    best = jmva.maximize(
        lambda w, S: w @ S @ w,
        np.ones(d.p),
        equal=lambda w, _: w @ w - 1,
        args=(d.layout(S * d.unit),),
    )
    yield best
    yield np.r_[best.value, best.multipliers] / d.unit, np.linalg.eigvalsh(S)[-1]


@answer
def objectives(d):
    S, w, of = d.U.T @ d.U, np.ones(d.p), jmva.objectives
    yield (variance := of.variance(w, given := d.layout(S * d.unit)))
    yield 1 + variance / d.unit, 1 + S.sum()
    yield 1 + of.lagrangian(w, [[d.unit]], given) / d.unit, 2 + S.sum() - d.p
    yield 1 + of.fisher_ratio(w, given, np.eye(d.p) * d.unit), 1 + S.sum() / d.p
    densities = stats.norm.logpdf(d.values, 0, d.units)
    yield of.normal_log_likelihood(0 * w, np.diag(d.units**2), d.X), densities.sum()
    odds = np.where(d.k, 1, -1) * d.Z.sum(axis=1)
    yield of.logistic_log_likelihood(0, 1 / d.units, d.X, d.y), special.log_expit(odds).sum()


@answer
def save(d):
    fit = jmva.knn(d.X, d.y, n_neighbors=3)
    with tempfile.TemporaryDirectory() as folder:
        jmva.save(Path(folder, "fit"), fit)
        yield (copy := jmva.load(Path(folder, "fit")))
    yield copy.predict(d.X) == fit.predict(d.X), True
