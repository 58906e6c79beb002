"""The methods beyond PCA, beside their usual peers.

Run alone, it prints the quality of each over 20 seeds.
"""

import warnings
from functools import partial

import numpy as np
import ugtm
from cases import Race, held
from data import classes, factors, sheet, sources
from minisom import MiniSom
from picard import picard
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn import cross_decomposition, datasets, decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, scale

import jmva

SEEDS = range(20)


def quadratic(n, p, form="NumPy"):
    ours, theirs = held(classes(n, p, 3)[0], form)
    peer = make_pipeline(PolynomialFeatures(include_bias=False), decomposition.PCA())

    def least(fit):
        own = isinstance(fit, jmva.PCA)
        return (fit.explained_variance if own else fit[-1].explained_variance_)[-1]

    return Race(
        lambda: jmva.quadratic_pca(ours),
        lambda: peer.fit(theirs),
        "least variance",
        least,
        8 * n * p,
    )


def pursuit(n, p):
    """The peer is SciPy's L-BFGS on the holes index, with its gradient, from as many starts."""
    X = classes(n, p, 1)[0]
    X[:, 0] += 8 * X[:, 0].std() * (np.arange(n) % 2)

    def peer():
        Z = X - X.mean(axis=0)
        Z = Z @ np.linalg.inv(np.linalg.cholesky(np.cov(Z.T))).T

        def mass(v):
            w = v / np.linalg.norm(v)
            heights = np.exp(-((z := Z @ w) ** 2) / 2)
            slope = -(heights * z) @ Z / n
            return heights.mean(), (slope - w * (w @ slope)) / np.linalg.norm(v)

        starts = np.random.default_rng(0).normal(size=(10, p))
        least = min(minimize(mass, v, jac=True, method="L-BFGS-B").fun for v in starts)
        return (1 - least) / (1 - np.exp(-0.5))

    def ours():
        return jmva.projection_pursuit(X, n_components=1, index="holes").index_value

    return Race(ours, peer, "minus the index", np.negative, X.nbytes)


def amari(unmixing, X, mixing):
    """How far the unmixed sources, scaled to variance 1, are from a permutation of the true."""
    P = abs(unmixing / (X @ unmixing.T).std(axis=0)[:, None] @ mixing)
    excess = sum((P.sum(axis) / P.max(axis) - 1).sum() for axis in (0, 1))
    return excess / (2 * len(P) * (len(P) - 1))


def fast_ica(X):
    return decomposition.FastICA(whiten_solver="eigh", random_state=0).fit(X).components_


def by_picard(X, ortho):
    whitening, unmixing, _ = picard(X.T, ortho=ortho, extended=True, random_state=0)
    return unmixing @ whitening


def ica(n, p, form="NumPy"):
    X, mixing = sources(n, p, ["laplace", "uniform", "t5"])
    ours, theirs = held(X, form)
    error = partial(amari, X=X, mixing=mixing)
    return Race(
        lambda: jmva.ica(ours).components, lambda: fast_ica(theirs), "Amari error", error, X.nbytes
    )


def factor_analysis(n, p, k):
    X = factors(n, p, k)
    S, peer = np.cov(X.T), decomposition.FactorAnalysis(k, rotation="varimax", random_state=0)

    def discrepancy(fit):
        if isinstance(fit, jmva.FactorAnalysis):
            return fit.discrepancy
        ratio = fit.get_precision() @ S * (n - 1) / n
        return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - p

    return Race(
        lambda: jmva.factor_analysis(X, k),
        lambda: peer.fit(X),
        "discrepancy",
        discrepancy,
        X.nbytes,
    )


def cca(n, p, q, k):
    X, Y = np.hsplit(factors(n, p + q, k), [p])
    X, Y, peer = X.copy(), Y.copy(), cross_decomposition.CCA(k)

    def shortfall(fit):
        return sum(1 - np.corrcoef(*pair)[0, 1] for pair in np.stack(fit.transform(X, Y)).T.mT)

    ours = partial(jmva.cca, X, Y, n_components=k)
    return Race(ours, lambda: peer.fit(X, Y), "Σ(1 − ρ)", shortfall, X.nbytes + Y.nbytes)


def mini_som(X, grid=(10, 10), sigma=1, seed=0):
    """With its defaults, for 50 steps a node or one pass, whichever is more."""
    fit = MiniSom(*grid, X.shape[1], sigma=sigma, random_seed=seed)
    fit.random_weights_init(X)
    fit.train(X, max(50 * grid[0] * grid[1], len(X)), random_order=True)
    return fit


def som_errors(fit, X):
    if isinstance(fit, jmva.SOM):
        return fit.errors(X)
    return fit.quantization_error(X), fit.topographic_error(X)


def som(n, p, grid):
    X = sheet(n, p)
    return Race(
        lambda: jmva.som(X, grid=grid),
        lambda: mini_som(X, grid),
        "quantisation error",
        lambda fit: som_errors(fit, X[:5000])[0],
        X.nbytes,
    )


def surprise(fit, X):
    """Minus the mean log density."""
    if isinstance(fit, jmva.GTM):
        return -fit.log_density(X).mean()
    (p, K), noise = fit.matY.shape, fit.betaInv
    scores = logsumexp(-cdist(X, fit.matY.T, "sqeuclidean") / (2 * noise), axis=1)
    return np.log(K) + p * np.log(2 * np.pi * noise) / 2 - scores.mean()


def gtm(n, p, side):
    X, new = np.split(sheet(n + 1000, p), [n])
    return Race(
        lambda: jmva.gtm(X, grid=(side, side)),
        lambda: ugtm.runGTM(X, k=side),
        "held-out log loss",
        partial(surprise, X=new),
        X.nbytes,
    )


CASES = {
    "quadratic PCA, 150 × 4": (1, partial(quadratic, 150, 4)),
    "quadratic PCA, 100,000 × 15": (1, partial(quadratic, 100_000, 15)),
    "quadratic PCA, 200 × 60": (1, partial(quadratic, 200, 60)),
    "projection pursuit, 200 × 5 (SciPy)": (1, partial(pursuit, 200, 5)),
    "projection pursuit, 100,000 × 20 (SciPy)": (1, partial(pursuit, 100_000, 20)),
    "ICA, 1,000 × 3 (FastICA)": (1, partial(ica, 1000, 3)),
    "ICA, 100,000 × 20 (FastICA)": (1, partial(ica, 100_000, 20)),
    "ICA, 100,000 × 20, JAX float32 (FastICA)": (1, partial(ica, 100_000, 20, "JAX float32")),
    "factor analysis, 2 of 200 × 8": (1, partial(factor_analysis, 200, 8, 2)),
    "factor analysis, 10 of 20,000 × 200": (1, partial(factor_analysis, 20_000, 200, 10)),
    "CCA, 2 pairs of 150 × (3 + 2)": (1, partial(cca, 150, 3, 2, 2)),
    "CCA, 5 pairs of 50,000 × (40 + 30)": (1, partial(cca, 50_000, 40, 30, 5)),
    "SOM, 150 × 4, 100 nodes (MiniSom)": (1, partial(som, 150, 4, (10, 10))),
    "SOM, 50,000 × 30, 400 nodes (MiniSom)": (1, partial(som, 50_000, 30, (20, 20))),
    "GTM, 150 × 4, 100 nodes (ugtm)": (1, partial(gtm, 150, 4, 10)),
    "GTM, 10,000 × 30, 256 nodes (ugtm)": (1, partial(gtm, 10_000, 30, 16)),
}


def unmixed(kinds, seed):
    X, mixing = sources(2000, 4, kinds, seed=seed)
    found = jmva.ica(X).components, fast_ica(X), by_picard(X, True), by_picard(X, False)
    return [amari(unmixing, X, mixing) for unmixing in found]


def mapped(X, radius, sigma, seed):
    X = np.random.default_rng(seed).permutation(X)[: len(X) * 9 // 10]
    fits = jmva.som(X, **radius), mini_som(X, sigma=sigma, seed=seed)
    return np.array([som_errors(fit, X) for fit in fits]).T


def held_out(X, seed):
    X, new = np.split(np.random.default_rng(seed).permutation(X), [len(X) * 2 // 3])
    return [surprise(fit, new) for fit in (jmva.gtm(X), ugtm.runGTM(X, k=10))]


def report(name, measure, figures):
    ours, *peers = figures
    print(f"| {name} | {measure} | {ours:.4g} | {min(peers):.4g} | {ours / min(peers):.2f} |")


def main():
    warnings.filterwarnings("ignore", module="sklearn|picard|ugtm")
    print("| data | measure | jmva | best peer | ratio |\n|---|---|--:|--:|--:|")
    kinds = ["laplace", "uniform", "t5", "logistic", "exponential", "two-humped"]
    for chosen in [*([kind] for kind in kinds), kinds[:4]]:
        errors = np.mean([unmixed(chosen, seed) for seed in SEEDS], axis=0)
        report(f"ICA of {', '.join(chosen)}", "Amari error", errors)
    loaders = {"iris": datasets.load_iris, "wine": datasets.load_wine}
    tables = {name: scale(load().data) for name, load in loaders.items()}
    tables |= {"cancer": scale(jmva.datasets.breast_cancer()[0]), "a sheet": sheet(1000, 5)}
    for name, X in tables.items():
        for note, radius, sigma in (("", {}, 1), (", smoother", {"radius": 0.625}, 2)):
            errors = np.mean([mapped(X, radius, sigma, seed) for seed in SEEDS], axis=0)
            for kind, pair in zip(("quantisation", "topographic"), errors, strict=True):
                report(f"SOM of {name}{note}", f"{kind} error", pair)
    for name, X in tables.items():
        losses = np.mean([held_out(X, seed) for seed in SEEDS], axis=0)
        report(f"GTM of {name}", "held-out log loss", losses)


if __name__ == "__main__":
    main()
