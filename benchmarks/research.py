"""Resampling, simulation and optimisation beside loops of their peers, and gradients too."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from classifiers import CHOLESKY, LDA, QDA
from data import classes, low_rank
from race import Case, Race, on_arrays
from scaling import digits
from scipy import optimize, stats
from sklearn import decomposition, linear_model, model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jmva


def bootstrap(statistic, refit, X, *y):
    def loop(X):
        draws = np.random.default_rng(0).integers(len(X), size=(1000, len(X)))
        return np.std([refit(X[rows], *(part[rows] for part in y)) for rows in draws], axis=0)

    def ours(X):
        return jmva.bootstrap(statistic, X, *y).standard_error

    return Race((X,), ours, on_arrays(loop), "mean standard error")


def simulation(runs=10_000):
    means, covariances = [[-3, 3], [5, 5]], [[[16, -2], [-2, 9]], [[10, -2], [-2, 5]]]
    sizes, y = (300, 500), np.repeat([0, 1], [300, 500])
    populations = list(map(jmva.Normal, means, covariances))

    def experiment(key):
        draws = zip(populations, sizes, jax.random.split(key), strict=True)
        X = jnp.vstack([population.sample(n, key=part) for population, n, part in draws])
        return jnp.array([(fit(X, y).predict_index(X) != y).mean() for fit in (jmva.lda, jmva.qda)])

    def loop():
        draw, errors = np.random.default_rng(0).multivariate_normal, []
        for _ in range(runs):
            X = np.vstack(list(map(draw, means, covariances, sizes)))
            errors.append([np.mean(peer.fit(X, y).predict(X) != y) for peer in (LDA, QDA)])
        return np.mean(errors, axis=0)

    return Race((), lambda: jmva.simulate(experiment, runs=runs).mean, loop, "error rate")


def permutations(n=200):
    x, y = classes(n, 1, 2)[0][:, 0], np.random.default_rng(1).normal(size=n)
    peer = partial(stats.permutation_test, permutation_type="pairings", alternative="greater")
    return Race(
        (),
        lambda: jmva.permutation_test(jnp.dot, x, y).p_value,
        lambda: peer((y,), lambda y, axis: y @ x, vectorized=True).pvalue,
        "p",
    )


def first_component(p):
    S = np.corrcoef(classes(2000, p, 3)[0].T)
    top, start = np.linalg.eigvalsh(S)[-1], np.ones(p)
    sphere = {"type": "eq", "fun": lambda w: w @ w - 1, "jac": lambda w: 2 * w}
    slsqp = partial(optimize.minimize, method="SLSQP", tol=1e-14, options={"maxiter": 2000})
    return Race(
        (),
        lambda: jmva.maximize(lambda w: w @ S @ w, start, equal=lambda w: w @ w - 1).x,
        lambda: slsqp(lambda w: -w @ S @ w, start, jac=lambda w: -2 * S @ w, constraints=sphere).x,
        "residual",
        lambda w: abs(S @ w - top * w).max(),
    )


def influence(n, p):
    X = classes(n, p, 3)[0]

    def jackknife():
        return [
            decomposition.PCA(1).fit(np.delete(X, i, 0)).explained_variance_[0] for i in range(n)
        ]

    def variance(X, weights):
        return jmva.pca(X, n_components=1, weights=weights).explained_variance[0]

    return Race((), lambda: jmva.influence(variance, X), jackknife, "spread", np.std)


def tuning():
    X, y = jmva.datasets.breast_cancer()
    folds = np.arange(len(y)) % 5
    search = model_selection.GridSearchCV(
        make_pipeline(StandardScaler(), linear_model.LogisticRegression(solver="newton-cholesky")),
        {"logisticregression__C": np.logspace(-3, 3, 13)},
        scoring="neg_log_loss",
        cv=model_selection.PredefinedSplit(folds),
    )
    model = jmva.pipeline(jmva.standardize, jmva.logistic)
    return Race(
        (),
        lambda: jmva.tune(model, X, y, start={"alpha": 10.0}, folds=folds).best_score,
        lambda: -search.fit(X, y).best_score_,
        "log loss",
    )


def gradient(outcome, data):
    """The peer is the fit alone, so a ratio of 0.25 means that the gradient costs four fits."""
    jax.config.update("jax_enable_x64", True)  # each case has a process of its own
    X = jnp.asarray(data)
    both, alone = jax.jit(jax.value_and_grad(outcome)), jax.jit(outcome)
    alone(X)
    return Race((), lambda: both(X), lambda: (alone(X),), "value", lambda both: both[0])


def of_classifier(fit, n, p, K):
    X, y = classes(n, p, K)
    return gradient(lambda rows: fit(rows, y).predict_log_proba(X[:20]).sum(), X)


def of_pca(X, k):
    return gradient(lambda X: jmva.pca(X, n_components=k).loadings[0].sum(), X)


def variances(X):
    return jmva.pca(X).explained_variance


def rosenbrock(p):
    def valley(x):
        return jnp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    peer = partial(optimize.minimize, optimize.rosen, jac=optimize.rosen_der, method="L-BFGS-B")
    return Race(
        (),
        lambda: jmva.minimize(valley, np.zeros(p)).x,
        lambda: peer(np.zeros(p)).x,
        "error",
        lambda x: abs(x - 1).max(),
    )


def of_gradient(set_up):
    return Case(set_up, 0.25, 0.25)


CASES = {
    "1,000 bootstrap refits of PCA, 500 × 10": Case(
        lambda: bootstrap(
            variances,
            lambda X: decomposition.PCA().fit(X).explained_variance_,
            classes(500, 10, 2)[0],
        ),
        floor=5,
        goal=20,
    ),
    "1,000 bootstrap refits of logistic, 500 × 10": Case(
        lambda: bootstrap(
            lambda X, y: jmva.logistic(X, y).coef,
            lambda X, y: CHOLESKY.fit(X, y).coef_,
            *classes(500, 10, 2),
        ),
        floor=5,
        goal=20,
    ),
    "10,000 simulations of LDA against QDA": Case(simulation, 20, 75),
    "9,999 permutations of 200 rows": Case(permutations),
    "minimize, 20 unknowns": Case(partial(rosenbrock, 20)),
    "maximize, 30 unknowns": Case(partial(first_component, 30)),
    "maximize, 400 unknowns": Case(partial(first_component, 400)),
    "influence on PCA, 2,000 × 20, beside a jackknife": Case(partial(influence, 2000, 20)),
    "tune a ridge penalty, beside a grid of 13": Case(tuning),
    "gradient of PCA, 50,000 × 50": of_gradient(lambda: of_pca(classes(50_000, 50, 3)[0], 3)),
    "gradient of PCA, 5 of 4,000 × 1,000": of_gradient(lambda: of_pca(low_rank(4000, 1000), 5)),
    "gradient of LDA, 50,000 × 50": of_gradient(partial(of_classifier, jmva.lda, 50_000, 50, 5)),
    "gradient of QDA, 50,000 × 50": of_gradient(partial(of_classifier, jmva.qda, 50_000, 50, 5)),
    "gradient of logistic, 50,000 × 50": of_gradient(
        partial(of_classifier, jmva.logistic, 50_000, 50, 3)
    ),
    "gradient of logistic, 500 × 10": of_gradient(
        partial(of_classifier, jmva.logistic, 500, 10, 2)
    ),
    "gradient of metric MDS, 400": of_gradient(
        lambda: gradient(lambda D: jmva.metric_mds(D).points[0, 0], digits(400))
    ),
}
