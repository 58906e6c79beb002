"""The entries of docs/gradients.md that the contract does not cover, against finite differences."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.random import default_rng
from support import assert_close, blobs, slope

import jmva

X, Y = blobs(24, 3, 3, apart=0.3)
W, NEW = default_rng(1).uniform(1, 2, 24), X[:4] + 0.3
D = np.abs(X[:7, None] - X[None, :7]).sum(axis=2)[np.triu_indices(7, 1)] ** 2
ROWS = {"X": X, "weights": W}
GAUSSIAN = ROWS | {"priors": np.array([0.2, 0.3, 0.5]), "shrinkage": 0.3}


def classified(fit):
    def outcome(X, priors, **options):
        return fit(X, Y, priors=priors / priors.sum(), **options).predict_proba(NEW)

    return outcome


def tied_pca(X, weights):
    """The discarded eigenvalues are equal where the derivatives are taken."""
    return jmva.pca(X, n_components=1, weights=weights).loadings


def constrained(S, length):
    best = jmva.maximize(
        lambda w, S: w @ S @ w, [1, 1, 1], equal=lambda w, _: w @ w - length, args=(S,)
    )
    return best.x, best.value, best.multipliers


def measured(points, D, pair_weights):
    kinds = ("raw", "metric", "kruskal", "ordinal", "sammon")
    return [jmva.stress(points, D, kind=kind, pair_weights=pair_weights) for kind in kinds]


def objectives(A, S, X, weights):
    own, S = jmva.objectives, S @ S.T
    return (
        own.lagrangian(A, S[:2, :2], S),
        own.fisher_ratio(A[:, 0], S, S + np.eye(3)),
        own.logistic_log_likelihood(A[0], A.T, X, Y, weights=weights),
        own.normal_log_likelihood(A[:, 0], S, X, weights=weights),
    )


def resampled(X, scale):
    result = jmva.bootstrap(lambda X: (X**2).mean(axis=0) * scale, X, n_resamples=20, method="bca")
    study = jmva.simulate(lambda key: jnp.sin(scale * jax.random.normal(key)), runs=20)
    slopes = jmva.influence(lambda X, weights: jnp.sin(weights @ X / weights.sum()), X)
    errors = jmva.standard_error(slopes), study.standard_error, result.standard_error
    return result.interval(), study.mean, slopes, errors


def placed(D_new):
    fits = [mds(D) for mds in (jmva.classical_mds, jmva.metric_mds)]
    return [fit.transform(D_new) for fit in fits]


def held_out(X, weights):
    return [
        fit(X, Y, weights=weights).leave_one_out(X, Y, weights=weights)
        for fit in (jmva.lda, jmva.qda)
    ]


def p_values(X, weights, mu):
    small, large = (jmva.logistic(X[:, :p], Y == 0, weights=weights) for p in (1, 3))
    two = jmva.hotelling(X[:12], X[12:], mu=mu, weights=(weights[:12], weights[12:]))
    return jmva.likelihood_ratio_test(small, large).log_p_value, two.log_p_value


def smoothed(ridge, radius, alpha, width):
    return (
        jmva.cca(X[:, :2], X[:, 2:], ridge=ridge).x_coef,
        jmva.som(X, grid=(2, 2), radius=radius).prototypes,
        jmva.gtm(X, grid=(3, 3), basis=(2, 2), alpha=alpha, width=width).prototypes,
    )


WHITE = np.linalg.qr(X - X.mean(axis=0))[0] * [5, 1, 1]
SECOND = {
    "standardize": (
        lambda X, **options: jmva.standardize(X, **options).transform(NEW),
        ROWS | {"stretch": W[:3]},
    ),
    "pca": (tied_pca, {"X": WHITE, "weights": np.ones(24)}),
    "lda": (classified(jmva.lda), GAUSSIAN),
    "qda": (classified(jmva.qda), GAUSSIAN),
    "logistic": (
        lambda X, **options: jmva.logistic(X, Y, **options).coef,
        ROWS | {"alpha": W[:3]},
    ),
    "classical_mds": (lambda D: jmva.classical_mds(D, add_constant=True).points, {"D": D}),
    "maximize": (constrained, {"S": np.cov(X.T), "length": 2.0}),
}
FIRST = {
    "stress": (measured, {"points": X[:7, :2], "D": D, "pair_weights": W[:21]}),
    "objectives": (objectives, {"A": X[:3, :2], "S": X[3:6]} | ROWS),
    "resampling": (resampled, {"X": X, "scale": 0.7}),
    "transform": (placed, {"D_new": 3 + np.abs(X[:7, :2].T) * 5}),
    "leave_one_out": (held_out, ROWS),
    "smoothing": (smoothed, {"ridge": 0.2, "radius": 0.7, "alpha": 0.5, "width": 0.8}),
    "tests": (p_values, ROWS | {"mu": X[0]}),
}


@pytest.mark.parametrize("name", SECOND | FIRST)
def test_against_finite_differences(name, x64):
    function, arguments = (SECOND | FIRST)[name]
    x, unflatten = ravel_pytree(arguments)

    def outcome(x):
        values = ravel_pytree(function(**unflatten(x)))[0]
        return values @ np.sin(1.0 + np.arange(len(values)))

    @jax.jit
    def derivatives(x, direction):
        """The value and gradient, and their derivatives along a direction in forward mode."""
        if name in SECOND:
            return jax.jvp(jax.value_and_grad(outcome), (x,), (direction,))
        return jax.value_and_grad(outcome)(x), jax.jvp(outcome, (x,), (direction,))[1:]

    noise = default_rng(2).normal(size=len(x))
    for argument in arguments:  # one at a time, so that none can hide behind another
        mask = {key: np.full(np.shape(a), key == argument, float) for key, a in arguments.items()}
        direction = noise * ravel_pytree(mask)[0]
        (_, gradient), forward = derivatives(x, direction)
        want = slope(lambda x: np.append(*derivatives(x, noise)[0]), x, direction)
        assert abs(want[0]) > 1e-6
        assert_close((gradient @ direction, forward[0]), (want[0], want[0]), rtol=1e-5)
        if name in SECOND:
            assert_close(forward[1], want[1:], rtol=1e-5, atol=1e-7 * abs(want).max())


def test_the_memory_of_an_implicit_gradient_does_not_grow_with_the_steps():
    def memory(steps):
        gradient = jax.grad(
            lambda a: jmva.minimize(lambda x: (x - a) ** 4 + x**2, 0.0, max_steps=steps).x
        )
        return jax.jit(gradient).lower(1.0).compile().memory_analysis().temp_size_in_bytes

    assert memory(10) == memory(10**6) < 10**5


def test_the_table_names_every_function():
    page = (Path(__file__).parent.parent / "docs" / "gradients.md").read_text()
    functions = {name for name in jmva.__all__ if name.islower()} - {"datasets"}
    assert functions <= set(re.findall(r"`(\w+)`", page))
