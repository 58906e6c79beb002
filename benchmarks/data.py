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


def factors(n, p, k, *, seed=0):
    """Columns that each load mostly on one of k factors, with unequal noise."""
    random = np.random.default_rng(seed)
    loadings = np.eye(k)[np.arange(p) % k] + 0.3 * random.normal(size=(p, k))
    noise = random.normal(size=(n, p)) * random.uniform(0.6, 1.4, p)
    return (random.normal(size=(n, k)) @ loadings.T + noise) * random.uniform(0.5, 4, p)


def sources(n, p, kinds, *, seed=0):
    """Mixtures of p independent sources with variance 1, and the mixing matrix."""
    random = np.random.default_rng(seed)
    draws = {
        "laplace": lambda: random.laplace(size=n),
        "uniform": lambda: random.uniform(size=n),
        "t5": lambda: random.standard_t(5, n),
        "logistic": lambda: random.logistic(size=n),
        "exponential": lambda: random.exponential(size=n),
        "two-humped": lambda: random.normal(random.choice([-1, 1], n), 0.5),
    }
    S = np.array([draws[kinds[j % len(kinds)]]() for j in range(p)]).T
    mixing = random.normal(size=(p, p))
    return S / S.std(axis=0) @ mixing.T, mixing


def sheet(n, p, *, seed=0):
    """Noisy rows on a curved surface, about 0."""
    random = np.random.default_rng(seed)
    waves = random.uniform(-1, 1, (n, 2)) @ random.normal(0, 1.2, (2, p)) + random.uniform(0, 6, p)
    X = np.sin(waves) + 0.15 * random.normal(size=(n, p))
    return X - X.mean(axis=0)
