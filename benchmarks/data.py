"""Inputs like users' own."""

import numpy as np


def classes(n, p, K, *, mixing=0.5, seed=0):
    """Normal rows around K means, with correlated columns in different units."""
    random = np.random.default_rng(seed)
    y = random.integers(K, size=n)
    X = random.normal(size=(n, p)) + random.normal(0, 1.2 / p**0.5, (K, p))[y]
    X = X @ (np.eye(p) + mixing * random.normal(size=(p, p)) / p**0.5)
    return X * random.uniform(0.5, 4, p), y


def low_rank(n, p, *, rank=60, decay=0.9, seed=0):
    """Unit noise on a signal whose standard deviations fall from 30 by `decay` a component."""
    random = np.random.default_rng(seed)
    axes = np.linalg.qr(random.normal(size=(p, rank)))[0]
    signal = random.normal(size=(n, rank)) * 30 * decay ** np.arange(rank)
    return signal @ axes.T + random.normal(size=(n, p))
