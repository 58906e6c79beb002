import jax
import numpy as np
import pytest
from numpy.random import default_rng
from scipy.integrate import quad
from sklearn.decomposition import FastICA
from support import assert_close

import jmva
from jmva.reduction.densities import NAMES, densities

DRAWS = {
    "laplace": lambda random, n: random.laplace(size=n),
    "uniform": lambda random, n: random.uniform(size=n),
    "student": lambda random, n: random.standard_t(5, n),
    "exponential": lambda random, n: random.exponential(size=n),
}


def mixed(kinds, seed=0, n=1000):
    random = default_rng(seed)
    S = np.array([DRAWS[kind](random, n) for kind in (kinds * 4)[:4]]).T
    mixing = random.normal(size=(4, 4))
    return S / S.std(axis=0) @ mixing.T, mixing


def amari(unmixing, mixing):
    P = abs(unmixing @ mixing)
    return sum((P.sum(axis) / P.max(axis) - 1).sum() for axis in (0, 1)) / 24


@pytest.mark.filterwarnings("ignore:FastICA did not converge")
@pytest.mark.parametrize("kinds", [*([kind] for kind in DRAWS), list(DRAWS)], ids="+".join)
def test_it_unmixes_as_well_as_fastica(kinds):
    errors = []
    for seed in range(20):
        X, mixing = mixed(kinds, seed)
        found = jmva.ica(X).components, FastICA(random_state=0).fit(X).components_
        errors.append([amari(unmixing, mixing) for unmixing in found])
    ours, theirs = np.mean(errors, axis=0)
    assert ours < 1.05 * theirs


def test_the_result_follows_its_rules_whatever_the_units_and_order():
    X = mixed(list(DRAWS))[0]
    fit = jmva.ica(X)
    S = fit.transform(X)
    assert_close((S.var(axis=0, ddof=1), fit.inverse_transform(S)), (1, X))
    assert_close(fit.loadings, np.corrcoef(X.T, S.T)[:4, 4:])
    assert_close(fit.kurtosis, (S**4).mean(axis=0) / S.var(axis=0) ** 2 - 3)
    assert (np.diff(np.sum(fit.loadings**2, axis=0)) < 0).all()
    assert (fit.loadings.max(axis=0) == abs(fit.loadings).max(axis=0)).all()
    assert {"flat", "peaked", "skewed"} < set(fit.densities)
    other = jmva.ica(X[:, ::-1] * [1e-8, 1, 1e8, 2] + [0, 1e6, 0, 0])
    assert_close(other.loadings[::-1], fit.loadings, atol=1e-6)
    assert_close(other.log_likelihood, fit.log_likelihood - np.log(2))


def test_the_densities_are_proper_and_their_derivatives_right(x64):
    table = densities(np.arange(len(NAMES)), float)
    for constants in np.hstack(table):
        shape = type(table)(*constants)

        def moment(y, power, shape=shape):
            return y**power * np.exp(-shape.at(np.asarray(y))[0] - shape.log_area)

        moments = [quad(moment, -90, 90, (k,), points=[-2, 0, 2], limit=99)[0] for k in range(3)]
        assert_close(np.array(moments), [1, 0, 1], atol=1e-6)
    y = np.linspace(-3, 3, 7)[None]
    values, slopes = jax.jit(lambda y: jax.jvp(table.at, (y,), (y * 0 + 1,)))(y)
    assert_close(slopes[:2], values[1:])


def test_fewer_sources_than_columns_from_many_rows():
    X, mixing = mixed(list(DRAWS), n=20_000)
    spread = default_rng(1).normal(size=(7, 4))
    noisy = X @ spread.T + 1e-3 * default_rng(2).normal(size=(20_000, 7))
    fit = jmva.ica(noisy, n_components=4)
    assert amari(fit.components, spread @ mixing) < 0.006
    assert_close(fit.inverse_transform(fit.transform(noisy)), noisy, atol=0.01)


def test_normal_sources_are_pointed_out():
    assert "cannot be told apart" in str(jmva.ica(default_rng(0).normal(size=(1000, 4))))
    assert "cannot be told apart" not in str(jmva.ica(mixed(["laplace"])[0]))


def test_more_components_than_the_rank():
    X = mixed(["laplace"])[0]
    with pytest.raises(jmva.FitError, match="have rank 4 at most"):
        jmva.ica(X, n_components=5)
    X[:, 3] = X[:, 0] - X[:, 1]
    with pytest.raises(jmva.FitError, match=r"has rank 3.*n_components=3"):
        jmva.ica(X)


def test_counts_are_unmixed():
    for seed in range(12):
        random = default_rng(seed)
        mixing = random.normal(size=(4, 4))
        X = random.poisson(1, (1000, 4)) @ mixing.T
        assert amari(jmva.ica(X).components, mixing) < 0.06


def test_many_rows_of_which_few_have_weight():
    X = mixed(list(DRAWS), n=20_000)[0] @ default_rng(1).normal(size=(4, 7))
    kept = np.arange(20_000) < 1000
    fit = jmva.ica(X, n_components=4, weights=kept)
    assert_close(fit.mixing, jmva.ica(X[kept], n_components=4).mixing, atol=1e-3)
