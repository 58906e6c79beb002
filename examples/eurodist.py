"""A map of Europe from road distances alone, by each kind of scaling."""

from pathlib import Path

import matplotlib.pyplot as plt

import jmva

figures = Path("figures")
figures.mkdir(exist_ok=True)

D, _ = jmva.datasets.eurodist(as_frame=True)
classical = jmva.classical_mds(D)
print(classical)

maps = {
    "Classical": classical,
    "Metric": jmva.metric_mds(D),
    "Ordinal": jmva.ordinal_mds(D),
    "Sammon": jmva.sammon(D),
}

# Each method is best by its own measure. Procrustes says how far apart the maps really are.
kinds = ["metric", "ordinal", "sammon"]
print(f"\n{'stress':10}" + "".join(f"{kind:>10}" for kind in kinds) + "   km from the metric map")
for name, fit in maps.items():
    stresses = "".join(f"{jmva.stress(fit, D, kind=kind):10.5f}" for kind in kinds)
    apart = (jmva.procrustes(maps["Metric"], fit).residual / len(D)) ** 0.5
    print(f"{name:10}{stresses}{apart:10.0f}")

# A map has no compass: these may come out mirrored or upside down.
figure, panels = plt.subplots(2, 2, figsize=(13, 11), layout="constrained")
for ax, (name, fit) in zip(panels.flat, maps.items(), strict=True):
    ax.set_title(name)
    jmva.plot.configuration(fit, tree=True, ax=ax)
figure.savefig(figures / "eurodist_maps.png", dpi=110)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
jmva.plot.shepard(maps["Ordinal"], ax=left)
jmva.plot.stress_by_dimension(D, dimensions=[1, 2, 3], ax=right)
figure.savefig(figures / "eurodist_fit.png", dpi=110)

# Leave Vienna out, and place it afterwards from its distances to the other cities.
others = D.drop(index="Vienna", columns="Vienna")
without = jmva.metric_mds(others)
vienna = without.transform(D.loc["Vienna"])
to_munich = jmva.distances(vienna, without.points)[0, others.index.get_loc("Munich")]
print(f"\nVienna lands {to_munich:.0f} km from Munich; by road it is {D.Vienna.Munich:.0f} km.")
print(f"Figures are in {figures.resolve()}")
