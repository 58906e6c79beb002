"""The power of Hotelling's two-sample test, by simulation and in theory."""

from pathlib import Path

import jax
import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import jmva

n, p = 15, 3
population = jmva.Normal(np.zeros(p), np.eye(p))
distances = np.linspace(0, 2, 11)


def rejections(key):
    """One pair of samples, tested with the means at each Mahalanobis distance."""
    A, B = (population.sample(n, key=part) for part in jax.random.split(key))
    shifts = distances[:, None, None] * np.eye(p)[:1][None]
    return jax.vmap(lambda shift: jmva.hotelling(A, B + shift).p_value < 0.05)(shifts)


study = jmva.simulate(rejections, runs=4000)
df = p, 2 * n - p - 1
exact = stats.ncf.sf(stats.f.isf(0.05, *df), *df, n / 2 * distances**2 + 1e-12)

print("distance   power   std. error   exact")
for row in zip(distances, study.mean, study.standard_error, exact, strict=True):
    print("{:8.1f}{:8.3f}{:13.3f}{:8.3f}".format(*row))

figure, ax = plt.subplots(layout="constrained")
ax.plot(distances, exact, color="0.6", label="non-central F")
ax.errorbar(distances, study.mean, 1.96 * study.standard_error, fmt=".", label="simulated")
ax.set(xlabel="Mahalanobis distance between the means", ylabel="Power at the 5% level")
ax.legend(title=f"{n} rows in each sample, {p} variables")
Path("figures").mkdir(exist_ok=True)
figure.savefig("figures/hotelling_power.png", dpi=130)
