"""How often each 5% test rejects 10,000 null samples, which the manual's table reports."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jmva

RUNS = 10_000
ERROR = (0.05 * 0.95 / RUNS) ** 0.5
MANUAL = (Path(__file__).parents[2] / "docs" / "testing.md").read_text()
LISTED = {
    name: float(size) / 100 for name, size in re.findall(r"\| (.+) \| .+ \| ([\d.]+)% \|", MANUAL)
}
CLASSES = np.arange(60) % 3


def hotelling(X):
    first, second = X[:20], X[20:40]
    return {
        "Hotelling, one sample": jmva.hotelling(first),
        "Hotelling, two samples": jmva.hotelling(first, second),
        "Hotelling, paired": jmva.hotelling(first, first + second, paired=True),
        "Hotelling, contrasts": jmva.hotelling(first + 5, contrast=[[1, -1, 0], [0, 1, -1]]),
        "Hotelling, unequal covariances": jmva.hotelling(3 * first, X[20:], equal_covariance=False),
        "Hotelling, χ² form": jmva.hotelling(first, reference="chi2"),
    }


def groups(X):
    fit, normality = jmva.manova(X, CLASSES), jmva.mardia(X)
    return {
        "Wilks": fit.wilks,
        "Pillai": fit.pillai,
        "Hotelling-Lawley": fit.hotelling_lawley,
        "Roy": fit.roy,
        "Box's M": jmva.box_m(X, CLASSES),
        "Mardia's skewness": normality.skewness,
        "Mardia's kurtosis": normality.kurtosis,
    }


def logistic(X):
    y = (X[:, 2] > 0).astype(int)
    fit = jmva.logistic(X[:, :1], y, n_classes=2)
    return {"Wald": fit.wald(X[:, :1], y), "Likelihood ratio": jmva.likelihood_ratio_test(fit)}


@pytest.mark.parametrize("tests", [hotelling, groups, logistic])
def test_size(tests):
    def p_values(X):
        return {name: jnp.ravel(test.p_value)[-1] for name, test in tests(X).items()}

    samples = np.random.default_rng(0).normal(size=(RUNS, 60, 3))
    for name, p in jax.jit(jax.vmap(p_values))(samples).items():
        size = np.mean(np.asarray(p) < 0.05)
        assert np.isfinite(p).all()
        assert abs(size - LISTED[name]) < 6e-4
        if re.fullmatch("Wilks|Hotelling, (one sample|two samples|paired|contrasts)", name):
            assert abs(size - 0.05) < 3 * ERROR, name
