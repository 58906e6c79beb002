"""The Wisconsin breast-cancer study: principal components, then five kinds of classifier."""

from functools import partial
from pathlib import Path

import jax
import numpy as np

import jmva

figures = Path("figures")
figures.mkdir(exist_ok=True)


def save(ax, name):
    ax.figure.savefig(figures / f"{name}.png", dpi=130)


def count_weights(model):
    """Shapes are enough, so nothing is trained."""
    return jax.eval_shape(partial(model, y=y), X.to_numpy()).steps[-1].n_parameters


X, y = jmva.datasets.breast_cancer(as_frame=True)
print(f"{len(y)} biopsies: {sum(y == 'B')} benign (B), {sum(y == 'M')} malignant (M)\n")
save(jmva.plot.correlation(X), "correlation")

# Principal components, by climbing the gradient of the Lagrangian.
pca = jmva.pca(X, n_components=3, scale=True, solver="lagrangian")
exact = jmva.pca(X, scale=True, solver="eigh")
variances = np.abs(pca.explained_variance - exact.explained_variance[:3]).max()
axes = np.abs(pca.components - exact.components[:3]).max()
print(pca)
print(f"\nLargest difference from eigh: {variances:.0e} in variances, {axes:.0e} in axes\n")
save(jmva.plot.scree(exact), "scree")
save(jmva.plot.scores(pca, X, y), "scores")
save(jmva.plot.biplot(pca, X, y), "biplot")

# One 80/20 split. The pipeline learns its scaling from the training rows alone.
nearest = jmva.pipeline(jmva.standardize, jmva.knn)
X_train, X_test, y_train, y_test = jmva.split(X, y, test_size=0.2)
held_out = jmva.confusion(y_test, nearest(X_train, y_train).predict(X_test), positive="M")
print(f"5-NN on an 80/20 split\n{held_out}\n")
save(jmva.plot.confusion(held_out), "confusion")

# One split is too noisy to rank classifiers, so compare them on the same 25 folds.
classical = {
    "LDA": jmva.lda,
    "QDA": jmva.qda,
    "ridge logistic": partial(jmva.logistic, alpha=1.0),  # these classes can be separated
    "5-NN": jmva.knn,
    "null": jmva.majority,
}
studies = {
    "30 features": (jmva.standardize, [(4, 8, 4), (16, 16), (32,)]),
    "3 components": (partial(jmva.pca, n_components=3, scale=True), [(2, 4, 2), (8, 8), (16,)]),
}
rates = ["accuracy", "precision", "recall", "f1"]
print("5 × 5-fold cross-validation, M positive: mean % ± standard deviation over the folds")
for title, (prepare, networks) in studies.items():
    print(f"\n{title:18}{'weights':>8}" + "".join(f"{rate:>14}" for rate in rates))
    models = classical | {f"network {h}": partial(jmva.mlp, hidden=h) for h in networks}
    for name, classifier in models.items():
        model = jmva.pipeline(prepare, classifier)
        result = jmva.cross_validate(model, X, y, folds=5, repeats=5, positive="M")
        size = "" if name in classical else f"{count_weights(model):,}"
        folds = [100 * getattr(result, rate) for rate in rates]
        cells = [
            "undefined" if np.isnan(f).any() else f"{f.mean():.1f} ± {f.std(ddof=1):.1f}"
            for f in folds
        ]
        print(f"{name:18}{size:>8}" + "".join(f"{cell:>14}" for cell in cells))

search = jmva.grid_search(nearest, X, y, grid={"n_neighbors": range(1, 22, 2)}, repeats=5)
print(f"\n{search}\n\nFigures are in {figures.resolve()}")
