"""Data and comparisons that the tests share."""

import jax
import numpy as np
from numpy.random import default_rng


def assert_close(got, want, rtol=1e-9, atol=1e-11):
    for a, b in zip(jax.tree.leaves(got, _is_list), jax.tree.leaves(want, _is_list), strict=True):
        assert np.shape(b) in ((), np.shape(a))
        np.testing.assert_allclose(a, b, rtol=rtol, atol=atol, equal_nan=False)


def _is_list(node):
    return isinstance(node, list)


def two(seed):
    """60 rows of 3 columns in two overlapping classes."""
    y = np.repeat([0, 1], 30)
    return default_rng(seed).normal(size=(60, 3)) + y[:, None], y


def blobs(n, p, K, seed=0, apart=0.7):
    """Overlapping classes with correlated columns."""
    random = default_rng(seed)
    y = random.permutation(np.arange(n) % K)
    X = random.normal(size=(n, p)) + apart * random.normal(size=(K, p))[y]
    return X @ (np.eye(p) + 0.5 * random.normal(size=(p, p)) / p**0.5), y


def slope(function, x, direction, step=1e-6):
    """The derivative along a direction, by central differences."""
    return (function(x + step * direction) - function(x - step * direction)) / (2 * step)


def assert_gradient(function, x, rtol=1e-5, step=1e-6, seed=0):
    """Check the value and both modes, under `jit`, against ordinary calls. Needs `x64`."""
    x, direction = np.asarray(x, float), default_rng(seed).normal(size=np.shape(x))
    want = slope(function, x, direction, step)

    def both(x):
        value, push = jax.linearize(function, x)
        (gradient,) = jax.linear_transpose(push, x)(jax.numpy.ones_like(value))
        return value, push(direction), (gradient * direction).sum()

    assert abs(want) > 1e-7
    value, *slopes = jax.jit(both)(x)
    assert_close(value, function(x))
    assert_close(tuple(slopes), (want, want), rtol=rtol)
