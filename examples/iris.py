"""Discrimination among Fisher's irises: do the species differ, and how well can a rule tell?"""

from pathlib import Path

import jmva

figures = Path("figures")
figures.mkdir(exist_ok=True)


def save(ax, name):
    ax.figure.savefig(figures / f"iris_{name}.png", dpi=130)


X, y = jmva.datasets.iris(as_frame=True)

# The means differ. So do the covariances, which makes QDA worth a look.
print(jmva.manova(X, y), jmva.box_m(X, y), sep="\n\n", end="\n\n")
print(f"Is setosa normal?\n{jmva.mardia(X[y == 'setosa'])}\n")
save(jmva.plot.chi2_qq(X[y == "setosa"]), "normality")

# Fisher's rule for two species, from their sepals alone. It misses one of the 100 flowers.
sepals, two = X.iloc[:100, :2], y[:100]
rule = jmva.lda(sepals, two)
print(rule.equation(), rule.misclassification(), sep="\n\n", end="\n\n")
save(jmva.plot.regions(rule, sepals, two), "regions")

# All three species. Normal theory and leaving one out are two estimates of the error.
for method in (jmva.lda, jmva.qda):
    fit = method(X, y)
    called = fit.classes[fit.leave_one_out(X, y).argmax(axis=1)]
    print(
        f"{method.__name__.upper()}: error {fit.misclassification().total:.2%} in theory, "
        f"and {sum(called != y)} of {len(y)} wrong when each is left out"
    )

fit, new = jmva.lda(X, y), [[5.1, 3.2, 1.5, 0.3], [6.1, 2.8, 4.9, 1.6]]
print(f"\nTwo new flowers are called {' and '.join(fit.predict(new))}.")
save(jmva.plot.discriminants(fit, X, y, new=new), "scores")
print(f"\nFigures are in {figures.resolve()}")
