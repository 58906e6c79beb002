"""The biopsies that most move the first principal component of the breast-cancer data."""

from pathlib import Path

import numpy as np

import jmva

X, y = jmva.datasets.breast_cancer()


def first_axis(X, weights=None):
    return jmva.pca(X, n_components=3, scale=True, weights=weights).components[0]


slopes = jmva.influence(first_axis, X)
turns = np.degrees(np.linalg.norm(slopes, axis=1))
rows = np.argsort(-turns)[:5]

print("row  class  predicted turn  turn when left out")
for i in rows:
    actual = np.degrees(np.arccos(first_axis(X) @ first_axis(np.delete(X, i, axis=0))))
    print(f"{i:3}{y[i]:>7}{turns[i]:15.2f}°{actual:19.2f}°")
print(f"Standard errors of the axis's entries: up to {jmva.standard_error(slopes).max():.3f}")

pca = jmva.pca(X, n_components=3, scale=True)
ax = jmva.plot.scores(pca, X, y)
for i, point in zip(rows, pca.transform(X[rows])[:, :2], strict=True):
    ax.scatter(*point, s=110, facecolors="none", edgecolors="black")
    ax.annotate(i, point, (8, -10), textcoords="offset points")
ax.set_title("The five rows that most turn the first axis")
Path("figures").mkdir(exist_ok=True)
ax.figure.savefig("figures/influential_rows.png", dpi=130)
