"""Eight views of the breast-cancer data. None is told the diagnosis; which of them shows it?"""

from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import jmva

figures = Path("figures")
figures.mkdir(exist_ok=True)

# The mean and the worst of eight measurements of cell nuclei. Perimeter and area only repeat the
# radius, and would take a factor to themselves.
everything, y = jmva.datasets.breast_cancer(as_frame=True)
everything = everything.filter(regex="^(?!.*(perimeter|area))")
X, worst = everything.filter(like="mean"), everything.filter(like="worst")

methods = {
    "PCA": partial(jmva.pca, n_components=2),
    "Quadratic PCA": partial(jmva.quadratic_pca, n_components=2, scale=True),
    "Projection pursuit": partial(jmva.projection_pursuit, index="holes"),
    "ICA": partial(jmva.ica, n_components=2),
    "Factor analysis": partial(jmva.factor_analysis, n_factors=2),
    "CCA with the worst values": partial(jmva.cca, Y=worst, n_components=2),
    "SOM": partial(jmva.som, topology="hexagonal", radius=0.7),
    "GTM": jmva.gtm,
}
fits = {name: jmva.pipeline(jmva.standardize, method)(X) for name, method in methods.items()}

print("Error of 15 neighbours in each view, leaving one row out")
figure, panels = plt.subplots(2, 4, figsize=(17, 8), layout="constrained")
for (name, fit), ax in zip(fits.items(), panels.flat, strict=True):
    Z = np.asarray(fit.transform(X))
    rule = jmva.knn(Z, y, n_neighbors=15)
    error = np.mean(rule.classes[rule.leave_one_out(Z, y).argmax(axis=1)] != y)
    print(f"{name:26}{error:6.1%}")
    picture = {"SOM": jmva.plot.u_matrix, "GTM": jmva.plot.gtm_map}.get(name, jmva.plot.scores)
    picture(fit, X, y, ax=ax).set_title(name)
figure.savefig(figures / "structure_views.png", dpi=110)

print(f"\n{fits['Factor analysis'].steps[-1]}")
ax = jmva.plot.loadings(fits["Factor analysis"], sort=True)
ax.figure.savefig(figures / "structure_loadings.png", dpi=130)
jmva.plot.component_planes(fits["SOM"]).figure.savefig(figures / "structure_planes.png", dpi=130)
print(f"\nFigures are in {figures.resolve()}")
