"""Write what run.py has measured into docs/performance.md, as a table and a chart.

The newest release of JAX that was run fills the table. The oldest gets the last column.
"""

import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
from race import INTERFACES
from run import RESULTS

DOCS = Path(__file__).resolve().parents[1] / "docs"
HEADINGS = ["case", "ms", "goal", *INTERFACES, "quality: jmva, peer", "first call", "MB"]


def ratios(row):
    return {name: peer / ours for name, (ours, peer) in row["seconds"].items()}


def figure(x):
    return f"{x:,.0f}" if x >= 10 else f"{x:#.2g}"


def cell(row, interface):
    """Bold if it is below the floor, or through another interface, slower than the peer."""
    if interface not in row["seconds"]:
        return ""
    ratio = ratios(row)[interface]
    floor = {"NumPy": row["floor"], "grad": 0.25}.get(interface, min(row["floor"], 1))
    return f"**{figure(ratio)}**" if ratio < floor else figure(ratio)


def older(row):
    if row is None:
        return ""
    others = [name for name in row["seconds"] if name not in ("NumPy", "grad")]
    worst = [min(others, key=ratios(row).get)] if others else []
    return ", ".join([*(cell(row, name) for name in ["NumPy", *worst]), f"{row['first'][0]:.1f} s"])


def table(rows, old_rows, old_version):
    lines = [[*HEADINGS, f"JAX {old_version}"], ["---", *["--:"] * 10, "---", "--:", "--:", "---"]]
    for name, row in rows.items():
        lines.append(
            [
                name,
                figure(1000 * row["seconds"]["NumPy"][0]),
                f"{row['goal']:g}",
                *(cell(row, interface) for interface in INTERFACES),
                "{} {:.6g}, {:.6g}".format(*row["quality"]),
                "{:.1f} s, {}".format(*row["first"]),
                f"{row['megabytes']:.0f}",
                older(old_rows.get(name)),
            ]
        )
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def chart(rows, old_rows, version, old_version):
    """The cases that have a goal of their own, and the tall PCA."""
    names = [name for j, (name, row) in enumerate(rows.items()) if row["goal"] > 2 or j == 0]
    _, ax = plt.subplots(figsize=(8.5, 1.2 + 0.24 * len(names)), layout="constrained")
    for results, style in [
        (rows, {"label": f"JAX {version}", "color": "C0", "zorder": 3}),
        (old_rows, {"label": f"JAX {old_version}", "edgecolor": "C1", "facecolor": "none"}),
    ]:
        run = [name for name in names if name in results]
        ax.scatter([ratios(results[name])["NumPy"] for name in run], run, **style)
    ax.scatter([rows[name]["goal"] for name in names], names, marker="|", color="k", label="goal")
    ax.axvline(1, color="grey")
    ax.set(xscale="log", xlabel="times as fast as scikit-learn, warm, from NumPy arrays")
    ax.set_xticks(ticks := [1, 2, 5, 10, 20, 50, 100], map(str, ticks))
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.grid(alpha=0.3)
    ax.legend()
    plt.savefig(DOCS / "images/speed.png", dpi=100)


def main():
    runs = {path.stem.removeprefix("jax-"): path for path in RESULTS.glob("jax-*.json")}
    versions = sorted(runs, key=lambda version: [int(part) for part in re.findall(r"\d+", version)])
    rows, old_rows = (json.loads(runs[versions[j]].read_text()) for j in (-1, 0))
    old_rows = old_rows if len(versions) > 1 else {}
    chart(rows, old_rows, versions[-1], versions[0])
    page = DOCS / "performance.md"
    text = re.sub(
        r"\| case \| ms \|.*\n(\|.*\n)*", table(rows, old_rows, versions[0]), page.read_text()
    )
    page.write_text(text)


if __name__ == "__main__":
    main()
