"""LDA against QDA, under equal and unequal covariances, on training rows and on fresh ones."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np

import jmva

y = np.repeat([0, 1], [300, 500])
first = jmva.Normal([-3, 3], [[16, -2], [-2, 9]])
seconds = {
    "equal": jmva.Normal([5, 5], [[16, -2], [-2, 9]]),
    "unequal": jmva.Normal([5, 5], [[10, -2], [-2, 5]]),
}


def experiment(second, key):
    """LDA's error rate less QDA's."""
    train, fresh = (
        jnp.vstack([first.sample(300, key=a), second.sample(500, key=b)])
        for a, b in jax.random.split(key, (2, 2))
    )
    lda, qda = jmva.lda(train, y), jmva.qda(train, y)
    return {
        name: (lda.predict_index(X) != y).mean() - (qda.predict_index(X) != y).mean()
        for name, X in {"training": train, "fresh": fresh}.items()
    }


figure, panels = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
for ax, (name, second) in zip(panels, seconds.items(), strict=True):
    study = jmva.simulate(partial(experiment, second), runs=10_000)
    print(f"LDA's error less QDA's, with {name} covariances\n{study}\n")
    for at, rows in enumerate(["training", "fresh"]):
        ax.errorbar(at, 100 * study.mean[rows], 196 * study.standard_error[rows], fmt="o")
    ax.axhline(0, color="0.6")
    ax.set_xticks([0, 1], ["training rows", "fresh rows"])
    ax.set(title=f"{name.capitalize()} covariances", xlim=(-0.6, 1.6))
panels[0].set_ylabel("LDA's error less QDA's, % (95% interval)")

print("Training error flatters QDA: with equal covariances it wins there, and loses on fresh rows.")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/lda_against_qda.png", dpi=130)
