"""Every method keeps every shared promise, or its row says why it cannot."""

import dataclasses
import pickle
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.random import default_rng
from support import assert_close, assert_gradient, blobs

import jmva

X, Y = blobs(48, 10, 3, apart=0.2)
OTHER = blobs(48, 10, 3, seed=1, apart=0.2)[0]
NEW = X[:7] + 0.3
W = default_rng(2).integers(1, 4, 48).astype(float)
NAMES = list("abcdefghij")
FOLDS = np.arange(48) % 3


def probabilities(fit, new):
    return fit.predict_proba(new)


def scores(fit, new, side=None):
    Z = fit.transform(**{side: new}) if side else fit.transform(new)
    assert isinstance(Z, type(new)) or not hasattr(new, "columns")
    return np.asarray(Z) if hasattr(Z, "columns") else Z


@dataclasses.dataclass
class Method:
    """`read(fit(X, y, weights=...), new_rows)` is an array that depends on the whole fit."""

    fit: Callable
    read: Callable = probabilities
    exempt: dict = dataclasses.field(default_factory=dict)

    def __call__(self, X, weights=None, y=Y, new=NEW):
        return self.read(self.fit(X, y, weights=weights), new)


def unsupervised(fit, **options):
    return lambda X, y, weights=None: fit(X, weights=weights, **options)


def spectral(X, y, weights=None):
    return jmva.spectral(jmva.moments(X, weights=weights).covariance)


def validated(X, y, weights=None):
    # Rows that are repeated are copies of the first 48, and stay in the fold of their original.
    folds = np.repeat(FOLDS, COUNTS) if weights is None else FOLDS
    return jmva.cross_validate(partial(jmva.lda, shrinkage=0.2), X, y, weights=weights, folds=folds)


def of_columns(scale, weighted=False):
    """Takes the ten columns as objects, apart by their correlations."""

    def fit(X, y, weights=None):
        moments = jmva.moments(X, weights=weights)
        D = (1 - moments.correlation) * (1 - np.eye(10))
        D = pd.DataFrame(D, NAMES, NAMES) if moments.columns else D
        return scale(D, pair_weights=1 + D, n_starts=8) if weighted else scale(D)

    return fit


def placed(fit, new):
    squares = new.select(pl.all() ** 2) if isinstance(new, pl.DataFrame) else new**2
    return scores(fit, squares / 10) + fit.points[:7]


def combined(X, y, weights=None):
    moments = jmva.moments(X, weights=weights)
    return jmva.blue(moments.mean, moments.covariance)


def procrustes(X, y, weights=None):
    corners = np.array([[0, 0], [1, 0], [0, 2]])
    return jmva.procrustes(corners[np.unique(y, return_inverse=True)[1]], X, weights=weights)


def against_wide(X, y, weights=None):
    wide = jmva.Normal(np.zeros(10), 1.2 * np.eye(10))
    return jmva.ml_rule([jmva.normal(X, weights=weights), wide], priors=[0.4, 0.6])


def log_p(test, _):
    return test.log_p_value[None]


def canonical(X, y, weights=None):
    return jmva.cca(*halves(X), ridge=0.1, weights=weights)


def halves(X):
    if isinstance(X, pd.DataFrame | pl.DataFrame):
        return X[NAMES[:6]], X[NAMES[6:]]
    return X[:, :6], X[:, 6:]


# They add up to 48, so that the repeated rows need no programs of their own.
COUNTS = np.ones(48, int)
for label in range(3):
    COUNTS[np.flatnonzero(label == Y)[:5]] = 0, 3, 0, 2, 0
METHODS = {
    "moments": Method(jmva.moments, lambda fit, _: fit.covariance + fit.mean[:, :, None]),
    "standardize": Method(unsupervised(jmva.standardize), scores),
    "spectral": Method(spectral, lambda fit, _: fit.power(-0.5) + fit.vectors),
    "pca": Method(unsupervised(jmva.pca, scale=True, whiten=True), scores),
    "pca by the Lagrangian": Method(
        unsupervised(jmva.pca, n_components=1, solver="lagrangian"), scores
    ),
    "quadratic_pca": Method(unsupervised(jmva.quadratic_pca, n_components=2), scores),
    "projection_pursuit": Method(unsupervised(jmva.projection_pursuit, index="holes"), scores),
    "ica": Method(
        unsupervised(jmva.ica, n_components=2),
        lambda fit, new: scores(fit, new) * fit.log_likelihood,
    ),
    "factor_analysis": Method(
        unsupervised(jmva.factor_analysis, n_factors=2, rotation="promax"),
        lambda fit, new: scores(fit, new) * fit.chi2,
    ),
    "cca": Method(
        canonical,
        lambda fit, new: sum(
            scores(fit, half, side) for side, half in zip("XY", halves(new), strict=True)
        ),
    ),
    "som": Method(
        unsupervised(jmva.som, grid=(2, 3)),
        lambda fit, new: scores(fit, new) + fit.prototypes.sum() * fit.quantization_error,
    ),
    "gtm": Method(unsupervised(jmva.gtm, grid=(3, 4), basis=(2, 2)), scores),
    "lda": Method(
        partial(jmva.lda, shrinkage=0.1),
        lambda fit, new: fit.predict_proba(new)[:, :2] + scores(fit, new),
    ),
    "qda": Method(partial(jmva.qda, shrinkage=0.1, priors=[0.2, 0.3, 0.5])),
    "logistic": Method(
        partial(jmva.logistic, alpha=0.5), lambda fit, new: fit.predict_proba(new) * fit.deviance
    ),
    "knn": Method(jmva.knn, exempt={"gradient in X": "votes are piecewise constant in X"}),
    # Its 48 rows are one batch; in several, repeated rows would be dealt to different ones.
    "mlp": Method(partial(jmva.mlp, hidden=(4,), activation=jax.nn.tanh, epochs=20)),
    "majority": Method(jmva.majority, exempt={"gradient in X": "it ignores X"}),
    "classical_mds": Method(of_columns(partial(jmva.classical_mds, add_constant=True)), placed),
    "metric_mds": Method(of_columns(jmva.metric_mds, weighted=True), placed),
    "ordinal_mds": Method(of_columns(jmva.ordinal_mds, weighted=True), placed),
    "sammon": Method(of_columns(jmva.sammon, weighted=True), placed),
    "minimum_spanning_tree": Method(
        of_columns(jmva.minimum_spanning_tree), lambda fit, _: fit.lengths
    ),
    "procrustes": Method(procrustes, lambda fit, new: scores(fit, new)[:, :2] * fit.residual),
    "ml_rule": Method(against_wide),
    "normal": Method(unsupervised(jmva.normal), lambda fit, new: fit.log_density(new)),
    "hotelling": Method(unsupervised(jmva.hotelling, mu=0.1), log_p),
    "manova": Method(jmva.manova, lambda fit, _: fit.figures[-1]),
    "box_m": Method(jmva.box_m, log_p),
    "mardia": Method(unsupervised(jmva.mardia), lambda fit, _: fit.figures),
    "blue": Method(combined, lambda fit, _: fit.weights * fit.estimate),
    "pipeline": Method(jmva.pipeline(jmva.standardize, jmva.lda)),
    "cross_validate": Method(validated, lambda fit, _: fit.log_loss),
}
# These rows have no common factors, which also puts the bound on the uniquenesses to the test.
pytestmark = pytest.mark.filterwarnings("ignore:This is a Heywood case")
every = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def test_every_fit_has_a_row():
    assessed = {"confusion", "log_loss", "split"}  # no fits; tests/workflow transforms them
    assessed |= {"distances", "stress"}  # likewise in tests/embedding
    assessed |= {"roc", "linear_rule", "likelihood_ratio_test"}  # transformed in their own tests
    # These take a function rather than rows; tests/workflow and test_gradients.py transform them.
    assessed |= {"minimize", "maximize", "bootstrap", "simulate", "influence", "standard_error"}
    assessed |= {"permutation_test", "tune"}
    assessed |= {"landmark_mds"}  # it samples the rows; tests/embedding transforms it
    untraceable = {"grid_search", "shard"}  # one picks options in Python, and one moves host data
    untraceable |= {"save", "load"}
    functions = {name for name in jmva.__all__ if name.islower()} - {"datasets", "objectives"}
    assert functions - assessed - untraceable <= set(METHODS)


@every
def test_a_fit_can_be_read_under_jit(method, x64):
    """The test of gradients makes the fit itself under `jit`, and checks its value too."""
    assert_close(jax.jit(method.read)(method.fit(X, Y, weights=W), NEW), method(X, W))


@every
def test_vmap_equals_a_loop_and_a_failure_spares_its_neighbours(method, x64):
    broken = X.copy()
    broken[3, 1] = np.nan
    fits = jax.vmap(lambda X, w: method.fit(X, Y, weights=w))(
        np.stack([X, broken, OTHER]), np.stack([W] * 3)
    )
    batch = jax.vmap(lambda fit: method.read(fit, NEW))(fits)
    assert_close((batch[0], batch[2]), (method(X, W), method(OTHER, W)))
    assert np.isnan(batch[1]).any()
    assert "batch=(3,)" in str(fits)
    with pytest.raises(jmva.FitError, match=r"1 of 3 fits, first at index \[1\].*missing"):
        fits.check()


@every
def test_grad_equals_finite_differences(method, x64):
    mix = default_rng(3).normal(size=method(X, W).shape)
    # Fractional weights keep k-NN off the kinks where the neighbours' total is exactly k.
    weights = W + default_rng(4).uniform(0, 0.5, 48)

    def outcome(both):
        return (method(both[:, 1:], both[:, 0]) * mix).sum()

    assert_gradient(outcome, np.c_[weights, X])
    if "gradient in X" in method.exempt:
        assert not jax.grad(outcome)(np.c_[weights, X])[:, 1:].any()


@every
def test_weights_equal_repeated_rows(method):
    repeated = method(np.repeat(X, COUNTS, axis=0), y=np.repeat(Y, COUNTS))
    assert_close(method(X, COUNTS), repeated, rtol=1e-8)


@every
def test_float32_agrees_with_float64(method):
    narrow, wide = method(jnp.asarray(X), W, new=jnp.asarray(NEW)), method(X, W)
    assert isinstance(narrow, jax.Array)
    assert isinstance(wide, np.ndarray)
    assert (narrow.dtype, wide.dtype) == (np.float32, np.float64)
    assert_close(narrow, wide, rtol=0, atol=2e-4 * abs(wide).max())


@every
@pytest.mark.parametrize(
    "frame", [partial(pd.DataFrame, columns=NAMES), partial(pl.DataFrame, schema=NAMES)]
)
def test_frames_equal_arrays(method, frame):
    labels = np.array(["low", "mid", "top"])[Y]
    assert_close(
        method(frame(X), pd.Series(W), pl.Series(labels), frame(NEW)[NAMES[::-1]]), method(X, W)
    )


@every
def test_pickling_and_saving(method, tmp_path):
    fit = method.fit(pd.DataFrame(X, columns=NAMES), Y, weights=W)
    jmva.save(tmp_path / "fit.jmva", fit)
    for copy in (pickle.loads(pickle.dumps(fit)), jmva.load(tmp_path / "fit.jmva")):
        assert_close(method.read(copy, NEW), method.read(fit, NEW), rtol=0, atol=0)
        assert str(copy) == str(fit)


@every
def test_new_values_and_names_do_not_recompile(method, compilations):
    method(X, W)
    compilations.clear()
    method(pd.DataFrame(OTHER, columns=NAMES), W[::-1], np.array(["u", "v", "w"])[Y], NEW + 1)
    assert not compilations


@every
def test_results_are_immutable_and_own_their_arrays(method):
    data, weights = X.copy(), W.copy()
    fit = method.fit(data, Y, weights=weights)
    assert_close((data, weights), (X, W), rtol=0, atol=0)
    data[:], weights[:] = 0, 0
    assert_close(method.read(fit, NEW), method(X, W), rtol=0, atol=0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.status = 1
    assert "\n" not in repr(fit)
    assert str(fit).count("\n") > 3


@every
def test_repr_works_while_traced(method):
    seen = []
    jax.eval_shape(lambda X: seen.append(str(method.fit(X, Y))), X)
    assert "traced" in seen[0]
