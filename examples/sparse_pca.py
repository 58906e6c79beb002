"""Sparse PCA: the public objective of PCA, less a penalty on the size of each loading."""

from pathlib import Path

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import jmva

X, _ = jmva.datasets.breast_cancer(as_frame=True)
R = jmva.moments(X).correlation


def penalised(w, penalty):
    # The optimiser needs a smooth |w|, so a loading ends near 0 rather than at it.
    return jmva.objectives.variance(w, R) - penalty * jnp.sqrt(w**2 + 1e-8).sum()


penalties, path = np.linspace(0, 4.25, 18), [np.ones(30)]
for penalty in penalties:
    best = jmva.maximize(penalised, path[-1], equal=lambda w, _: w @ w - 1, args=penalty)
    path.append(best.x)
path = np.array(path[1:])

for penalty, w in zip(penalties[::4], path[::4], strict=True):
    used, share = (abs(w) > 0.01).sum(), jmva.objectives.variance(w, R) / 30
    print(f"penalty {penalty:.0f}: {used:2} columns explain {share:.1%} of the variance")
print("Left at the end:", ", ".join(X.columns[abs(path[-1]) > 0.01]))

figure, ax = plt.subplots(layout="constrained")
ax.plot(penalties, path, linewidth=1)
ax.set(xlabel="Penalty", ylabel="Entry of the first axis", title="One line for each column")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/sparse_pca.png", dpi=130)
