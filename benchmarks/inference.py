"""The cases for tests, distributions and rules, each beside the fastest peer.

Where no library has the method, the peer is its formula in NumPy and SciPy.
"""

from functools import partial

import numpy as np
import pingouin
import statsmodels.api as sm
from classifiers import LDA, QDA
from data import classes
from race import ALL, TRACED, Case, Race, on_arrays
from scipy import linalg, special, stats
from sklearn import covariance, metrics, model_selection, neighbors
from statsmodels.multivariate.manova import MANOVA
from statsmodels.stats import multivariate

import jmva


def race(data, measure, ours, peer):
    """Both sides end in the same figure, whose mean is shown."""
    return Race(tuple(data), ours, on_arrays(peer), measure)


def one_sample(X, y):
    mu = X[::2].mean(axis=0)
    return race(
        [X],
        "p",
        lambda X: jmva.hotelling(X, mu=mu).p_value,
        lambda X: multivariate.test_mvmean(X, mu).pvalue,
    )


def halves(X):
    return X[::2].copy(), X[1::2].copy()


def two_samples(X, y):
    return race(
        halves(X),
        "p",
        lambda A, B: jmva.hotelling(A, B).p_value,
        lambda A, B: multivariate.test_mvmean_2indep(A, B).pvalue,
    )


def by_pingouin(X, y, paired=False):
    return race(
        halves(X),
        "p",
        lambda A, B: jmva.hotelling(A, B, paired=paired).p_value,
        lambda A, B: pingouin.multivariate_ttest(A, B, paired=paired)["pval"].iloc[0],
    )


def intervals(X, y):
    identity = np.eye(X.shape[1])
    return race(
        [X],
        "low end",
        lambda X: jmva.hotelling(X).intervals()[0],
        lambda X: multivariate.confint_mvmean(X, identity, simult=True)[0],
    )


def manova(X, y):
    design = np.c_[np.ones(len(y)), np.eye(y.max() + 1)[y, 1:]]
    hypothesis = [("class", np.eye(design.shape[1])[1:])]
    return race(
        [X],
        "Wilks's Λ",
        lambda X: jmva.manova(X, y).wilks.statistic,
        lambda X: MANOVA(X, design).mv_test(hypothesis).results["class"]["stat"].iloc[0, 0],
    )


def box_m(X, y):
    def peer(X):
        counts = np.bincount(y)
        covariances = [np.cov(X[y == k].T) for k in range(len(counts))]
        return multivariate.test_cov_oneway(covariances, counts).statistic_chi2

    return race([X], "χ²", lambda X: jmva.box_m(X, y).chi2, peer)


def mardia(X, y):
    def peer(X):
        (n, p), D = X.shape, X - X.mean(axis=0)
        Z = linalg.solve_triangular(np.linalg.cholesky(D.T @ D / n), D.T, lower=True)
        b1 = sum(np.sum(((Z * z) @ Z.T) ** 2) for z in Z) / n**2
        z = (np.mean(np.sum(Z**2, axis=0) ** 2) - p * (p + 2)) / (8 * p * (p + 2) / n) ** 0.5
        return stats.chi2.sf(n * b1 / 6, p * (p + 1) * (p + 2) / 6), 2 * stats.norm.sf(abs(z))

    def ours(X):
        fit = jmva.mardia(X)
        return fit.skewness.p_value, fit.kurtosis.p_value

    return race([X], "p", ours, peer)


def scipy_normal(X):
    return stats.multivariate_normal(X.mean(axis=0), np.cov(X.T))


def normal(X, y):
    return race(
        [X],
        "log density",
        lambda X: jmva.normal(X).log_density(X),
        lambda X: scipy_normal(X).logpdf(X),
    )


def density(X, y):
    return race([X], "log density", jmva.normal(X).log_density, scipy_normal(X).logpdf)


def mahalanobis(X, y):
    peer = covariance.EmpiricalCovariance().fit(X)
    return race([X], "distance", jmva.normal(X, ddof=0).squared_mahalanobis, peer.mahalanobis)


def sample(X, y):
    ours, peer = jmva.normal(X), scipy_normal(X)
    return Race(
        (),
        partial(ours.sample, len(X)),
        partial(peer.rvs, len(X)),
        "variance",
        lambda Z: Z.var(axis=0).mean(),
    )


def conditional(X, y):
    ours, theirs, h = jmva.normal(X), scipy_normal(X), X.shape[1] // 2

    def peer():
        m, S = theirs.mean, theirs.cov
        B = linalg.solve(S[:h, :h], S[:h, h:], assume_a="pos").T
        return stats.multivariate_normal(
            m[h:] + B @ (X[0, :h] - m[:h]), S[h:, h:] - B @ S[:h, h:]
        ).mean

    return race([], "mean", lambda: ours.conditional(range(h), X[0, :h]).mean, peer)


def linear(X, y):
    """Both sides end with a distribution whose covariance is factored."""
    ours, A = jmva.normal(X), X[: X.shape[1] // 2]
    mean, S = np.array(ours.mean), np.array(ours.covariance)
    return race(
        [],
        "mean",
        lambda: ours.linear(A).marginal([0, 1]).mean,
        lambda: stats.multivariate_normal(A @ mean, A @ S @ A.T).marginal([0, 1]).mean,
    )


def ellipsoid(X, y):
    fit, S = jmva.normal(X), np.cov(X.T)
    return race(
        [],
        "radius",
        lambda: fit.ellipsoid().radii,
        lambda: (linalg.eigh(S)[0] * stats.chi2.ppf(0.95, len(S))) ** 0.5,
    )


def ml_rule(X, y):
    groups = [X[y == k] for k in range(y.max() + 1)]
    ours, theirs = list(map(jmva.normal, groups)), list(map(scipy_normal, groups))
    return race(
        [X],
        "call",
        lambda X: jmva.ml_rule(ours).predict_index(X),
        lambda X: np.argmax([P.logpdf(X) for P in theirs], axis=0),
    )


def linear_rule(X, y):
    ours, theirs, a = jmva.normal(X), scipy_normal(X), X[0]
    return race(
        [],
        "P(second class)",
        lambda: jmva.linear_rule(a, 1.0).error_rates(ours)[1],
        lambda: stats.norm.cdf((a @ theirs.mean + 1) / (a @ theirs.cov @ a) ** 0.5),
    )


def error_rates(X, y):
    fit = jmva.lda(X, y)
    slopes, biases = np.vstack([0 * fit.coef[:1], fit.coef]), np.r_[0, fit.intercept]

    def peer():
        columns = []
        for j in range(len(biases)):
            A, b = np.delete(slopes - slopes[j], j, 0), np.delete(biases - biases[j], j)
            losses = stats.multivariate_normal(cov=A @ fit.covariance @ A.T)
            columns.append(losses.cdf(-(fit.means @ A.T + b)))
        return np.trace(columns)

    return race([], "trace", lambda: np.trace(fit.error_rates()), peer)


def own_class(P, y):
    return P[np.arange(len(y)), y]


def leave_one_out(fit, peer, X, y):
    """scikit-learn refits for each row, and so also changes the priors."""
    splits = model_selection.LeaveOneOut()
    return race(
        [X],
        "P(own class)",
        lambda X: own_class(fit(X, y).leave_one_out(X, y), y),
        lambda X: own_class(
            model_selection.cross_val_predict(peer, X, y, cv=splits, method="predict_proba"), y
        ),
    )


def leave_one_out_or_predict(fit, X, y):
    """The peer is jmva's own fit and prediction."""
    return race(
        [X],
        "P(own class)",
        lambda X: own_class(fit(X, y).leave_one_out(X, y), y),
        lambda X: own_class(fit(X, y).predict_proba(X), y),
    )


def neighbours(X, y):
    peer = neighbors.KNeighborsClassifier(algorithm="brute")
    return race(
        [X],
        "own share",
        lambda X: own_class(jmva.knn(X, y).leave_one_out(X, y), y),
        lambda X: own_class(peer.fit(X, y).predict_proba(None), y),
    )


def statsmodels_logit(X, y):
    model = sm.Logit if y.max() == 1 else sm.MNLogit
    return model(y, np.c_[np.ones(len(y)), X], check_rank=False).fit(disp=False)


def wald(X, y):
    return race(
        [X],
        "p",
        lambda X: jmva.logistic(X, y).wald(X, y).p_value,
        lambda X: statsmodels_logit(X, y).pvalues,
    )


def likelihood_ratio(X, y):
    def ours(X, part):
        return jmva.likelihood_ratio_test(jmva.logistic(X, y), jmva.logistic(part, y)).p_value

    def peer(X, part):
        return stats.chi2.sf(2 * (statsmodels_logit(X, y).llf - statsmodels_logit(part, y).llf), 1)

    return race([X, X[:, :-1].copy()], "p", ours, peer)


def firth(X, y):
    def peer(X):
        Z, beta = np.c_[np.ones(len(y)), X], np.zeros(1 + X.shape[1])
        for _ in range(200):
            P = special.expit(Z @ beta)
            R = Z * np.sqrt(P * (1 - P))[:, None]
            inverse = np.linalg.inv(R.T @ R)
            step = inverse @ (Z.T @ (y - P + np.einsum("ij,ij->i", R @ inverse, R) * (0.5 - P)))
            beta += step
            if abs(step).max() < 1e-9:
                break
        return beta[1:]

    return race([X], "slope", lambda X: jmva.logistic(X, y, firth=True).coef, peer)


def roc(X, y):
    return race(
        [X[:, 0].copy()],
        "AUC",
        lambda score: jmva.roc(y, score).auc,
        lambda score: metrics.auc(*metrics.roc_curve(y, score)[:2]),
    )


SMALL, SMALL_BINARY, SMALL_GROUPED = (150, 4, 1), (150, 4, 2), (150, 4, 3)
MEDIUM, BINARY, GROUPED = (8000, 25, 1, ALL), (8000, 25, 2, TRACED), (8000, 25, 4, ALL)

# name: (how to set the race up, and each input's rows, columns, classes and any JAX interfaces)
_RACES = {
    "Hotelling, one sample": (one_sample, SMALL, (200_000, 100, 1)),
    "Hotelling, two samples": (two_samples, SMALL, MEDIUM, (200_000, 100, 1)),
    "Hotelling, two samples, beside pingouin": (by_pingouin, SMALL),
    "Hotelling, paired": (partial(by_pingouin, paired=True), SMALL, (200_000, 50, 1)),
    "Hotelling and its intervals": (intervals, SMALL, (200_000, 100, 1)),
    "MANOVA": (manova, SMALL_GROUPED, GROUPED, (200_000, 50, 10)),
    "Box's M": (box_m, SMALL_GROUPED, GROUPED, (200_000, 50, 10)),
    "Mardia": (mardia, SMALL, MEDIUM, (100_000, 30, 1)),
    "normal and its density": (normal, SMALL, MEDIUM, (200_000, 100, 1)),
    "Normal.log_density": (density, SMALL, (200_000, 100, 1)),
    "Normal.squared_mahalanobis": (mahalanobis, (50_000, 20, 1)),
    "Normal.sample": (sample, SMALL, (200_000, 50, 1)),
    "Normal.conditional": (conditional, SMALL, (2000, 500, 1)),
    "Normal.linear and marginal": (linear, SMALL, (2000, 500, 1)),
    "Normal.ellipsoid": (ellipsoid, SMALL, (2000, 500, 1)),
    "ml_rule and predict": (ml_rule, SMALL_GROUPED, (200_000, 30, 5)),
    "linear_rule and its error rates": (linear_rule, SMALL, (2000, 500, 1)),
    "LDA error rates": (error_rates, SMALL_BINARY, SMALL_GROUPED, (5000, 50, 6)),
    "leave-one-out LDA": (partial(leave_one_out, jmva.lda, LDA), SMALL_GROUPED, (1000, 20, 3)),
    "leave-one-out QDA": (partial(leave_one_out, jmva.qda, QDA), SMALL_GROUPED, (1000, 20, 3)),
    "leave-one-out 5-NN": (neighbours, SMALL_GROUPED, (20_000, 32, 5)),
    "logistic and Wald": (wald, SMALL_BINARY, BINARY, (200_000, 50, 2), (20_000, 20, 5)),
    "two logistic fits and their likelihood ratio": (
        likelihood_ratio,
        SMALL_BINARY,
        (200_000, 50, 2),
    ),
    "Firth": (firth, SMALL_BINARY, (100_000, 50, 2)),
    "ROC": (roc, SMALL_BINARY, (50_000, 1, 2, TRACED), (1_000_000, 1, 2)),
}


def _case(name, set_up, n, p, K, through=(), **ratios):
    title = f"{name}, {n:,} × {p}" + f", {K} classes" * (K > 1)
    return {title: Case(lambda: set_up(*classes(n, p, K)), through=through, **ratios)}


CASES = {}
for name, (set_up, *sizes) in _RACES.items():
    for size in sizes:
        CASES |= _case(name, set_up, *size)
CASES |= _case(
    "leave-one-out LDA beside its own fit and prediction",
    partial(leave_one_out_or_predict, jmva.lda),
    *(100_000, 50, 5),
    floor=0.2,
    goal=0.2,
)
