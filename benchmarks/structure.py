"""The methods beyond PCA, beside their usual peers.

Run alone, it prints the quality of each over 20 seeds.
"""

import warnings
from functools import partial

import numpy as np
import ugtm
from data import classes, factors, sheet, sources
from minisom import MiniSom
from picard import picard
from race import ALL, TRACED, Case, Race, on_arrays
from reduction import applying, rms
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn import cross_decomposition, datasets, decomposition
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, scale

import jmva
import jmva.sklearn

SEEDS = range(20)


def quadratic(n, p):
    peer = make_pipeline(PolynomialFeatures(include_bias=False), decomposition.PCA())

    def least(fit):
        own = isinstance(fit, jmva.PCA)
        return (fit.explained_variance if own else fit[-1].explained_variance_)[-1]

    return Race((classes(n, p, 3)[0],), jmva.quadratic_pca, peer.fit, "least variance", least)


def pursuit(n, p):
    """The peer is SciPy's L-BFGS on the holes index, with its gradient, from as many starts."""
    X = classes(n, p, 1)[0]
    X[:, 0] += 8 * X[:, 0].std() * (np.arange(n) % 2)

    def peer(X):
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

    def ours(X):
        return jmva.projection_pursuit(X, n_components=1, index="holes").index_value

    return Race((X,), ours, on_arrays(peer), "minus the index", np.negative)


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


def ica(n, p):
    X, mixing = sources(n, p, ["laplace", "uniform", "t5"])
    return Race(
        (X,),
        lambda X: jmva.ica(X).components,
        fast_ica,
        "Amari error",
        partial(amari, X=X, mixing=mixing),
        jmva.sklearn.FastICA().fit,
    )


def factor_analysis(n, p, k):
    X = factors(n, p, k)
    S, peer = np.cov(X.T), decomposition.FactorAnalysis(k, rotation="varimax", random_state=0)

    def discrepancy(fit):
        if isinstance(fit, jmva.FactorAnalysis):
            return fit.discrepancy
        ratio = fit.get_precision() @ S * (n - 1) / n
        return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - p

    ours, estimator = partial(jmva.factor_analysis, n_factors=k), jmva.sklearn.FactorAnalysis(k)
    return Race((X,), ours, peer.fit, "discrepancy", discrepancy, estimator.fit)


def cca(n, p, q, k):
    X, Y = np.hsplit(factors(n, p + q, k), [p])
    X, Y, peer = X.copy(), Y.copy(), cross_decomposition.CCA(k)

    def shortfall(fit):
        return sum(1 - np.corrcoef(*pair)[0, 1] for pair in np.stack(fit.transform(X, Y)).T.mT)

    return Race((X, Y), partial(jmva.cca, n_components=k), peer.fit, "Σ(1 − ρ)", shortfall)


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
        (X,),
        partial(jmva.som, grid=grid),
        on_arrays(partial(mini_som, grid=grid)),
        "quantisation error",
        lambda fit: som_errors(fit, X[:5000])[0],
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
        (X,),
        partial(jmva.gtm, grid=(side, side)),
        on_arrays(partial(ugtm.runGTM, k=side)),
        "held-out log loss",
        partial(surprise, X=new),
    )


def scores(fit, peer, X):
    return applying("transform", fit(X), peer.fit(X), X)


def som_nodes(n, p):
    X = sheet(n, p)
    fit, peer = jmva.som(X[:2000]), mini_som(X[:2000])
    return Race((X,), fit.errors, on_arrays(partial(som_errors, peer)), "errors")


def gtm_means(n, p):
    X = sheet(n, p)
    fit, peer = jmva.gtm(X[:500]), ugtm.runGTM(X[:500], k=10)
    project = on_arrays(lambda new: ugtm.projection(peer, new).matMeans)
    return Race((X,), fit.transform, project, "rms", rms)


CASES = {
    "quadratic PCA, 150 × 4": Case(partial(quadratic, 150, 4)),
    "quadratic PCA, 5,000 × 8": Case(partial(quadratic, 5000, 8), through=ALL),
    "quadratic PCA, 100,000 × 15": Case(partial(quadratic, 100_000, 15)),
    "quadratic PCA, 200 × 60": Case(partial(quadratic, 200, 60)),
    "QuadraticPCA.transform, 30,000 × 8": Case(
        lambda: scores(
            jmva.quadratic_pca,
            make_pipeline(PolynomialFeatures(include_bias=False), decomposition.PCA()),
            classes(30_000, 8, 3)[0],
        )
    ),
    "projection pursuit, 200 × 5 (SciPy)": Case(partial(pursuit, 200, 5), through=ALL),
    "projection pursuit, 100,000 × 20 (SciPy)": Case(partial(pursuit, 100_000, 20)),
    "ICA, 1,000 × 3 (FastICA)": Case(partial(ica, 1000, 3), through=ALL),
    "ICA, 100,000 × 20 (FastICA)": Case(partial(ica, 100_000, 20), through=("float32",)),
    "ICA.transform, 30,000 × 10": Case(
        lambda: scores(jmva.ica, decomposition.FastICA(), sources(30_000, 10, ["laplace"])[0])
    ),
    "factor analysis, 2 of 200 × 8": Case(partial(factor_analysis, 200, 8, 2), through=ALL),
    "factor analysis, 10 of 20,000 × 200": Case(partial(factor_analysis, 20_000, 200, 10)),
    "FactorAnalysis.transform, 30,000 × 30": Case(
        lambda: scores(
            partial(jmva.factor_analysis, n_factors=4),
            decomposition.FactorAnalysis(4),
            factors(30_000, 30, 4),
        )
    ),
    "CCA, 2 pairs of 150 × (3 + 2)": Case(partial(cca, 150, 3, 2, 2), through=ALL),
    "CCA, 5 pairs of 50,000 × (40 + 30)": Case(partial(cca, 50_000, 40, 30, 5)),
    "SOM, 150 × 4, 100 nodes (MiniSom)": Case(partial(som, 150, 4, (10, 10)), through=TRACED),
    "SOM, 50,000 × 30, 400 nodes (MiniSom)": Case(partial(som, 50_000, 30, (20, 20))),
    "SOM.errors, 30,000 × 10 (MiniSom)": Case(partial(som_nodes, 30_000, 10)),
    "GTM, 150 × 4, 100 nodes (ugtm)": Case(partial(gtm, 150, 4, 10), through=TRACED),
    "GTM, 10,000 × 30, 256 nodes (ugtm)": Case(partial(gtm, 10_000, 30, 16)),
    "GTM.transform, 30,000 × 10 (ugtm)": Case(partial(gtm_means, 30_000, 10)),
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
