"""What the pictures share."""

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from jmva.core.errors import FitError
from jmva.core.labels import Labels

_OURS = "jmva"  # marks the figures that may be resized
_MOST_NAMES = 200
_NAME_WIDTH = 26
_MARKERS = "o^sDvPX"  # beside ten colours, these tell 70 classes apart


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 4.8) -> Axes:
    if ax is not None:
        return ax
    return plt.subplots(figsize=(width, height), layout="constrained", gid=_OURS)[1]


def plain(name: Any, width: int | None = None) -> str:
    """A user's name as text that matplotlib will not read as mathematics, wrapped to a width."""
    text = str(name) if width is None else textwrap.fill(str(name), width, break_long_words=False)
    return text.replace("$", r"\$")


def having(fit: Any, attribute: str, wanted: str) -> Any:
    """The result to draw, which is the last step if `fit` is a pipeline."""
    last = getattr(fit, "steps", [fit])[-1]
    if not hasattr(last, attribute):
        raise FitError(f"This picture shows {wanted}, not {last!r:.60}. Pass such a result.")
    return last.check()


def read_axes(components: tuple[int, int], names: tuple[str, ...]) -> list[int]:
    if len(components) != 2 or not all(0 <= j < len(names) for j in components):
        raise FitError(
            f"components must be two of the fit's {len(names)} axes, counting from 0, not "
            f"{components}. Choose others, or fit more."
        )
    return list(components)


def scatter(
    ax: Axes, points: np.ndarray, labels: Labels | None, alpha: float, full: bool = False
) -> None:
    """Draw points, with a colour, a marker and a legend entry for each class."""
    style: dict[str, Any] = {"s": 18 if len(points) < 2000 else 4, "alpha": alpha, "linewidths": 0}
    if labels is None:
        ax.scatter(*points.T, **style)
        return
    marks = [
        ax.scatter(*points[labels.indices == k].T, marker=_MARKERS[k % 7], color=colour(k), **style)
        for k in range(labels.n_classes)
    ]
    legend(ax, marks, labels.classes.labels, full)


def legend(ax: Axes, marks: list[Any], names: Any, full: bool = False) -> None:
    """Name the marks: inside the axes, unless these are `full` or that would hide much."""
    texts = [plain(name, 60) for name in names]
    longest = max(map(len, texts))
    if len(texts) <= 5 and longest <= 20 and not full:
        ax.legend(marks, texts)
        return
    figure, first = ax.get_figure(root=True), ax.get_legend() is None
    assert figure is not None
    across = int(16 * ax.bbox.width / figure.dpi // (longest + 8))
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "borderaxespad": 5.5,
    }
    box = ax.legend(marks, texts, ncols=max(1, across), fontsize=9, frameon=False, **place)
    if first and figure.get_gid() == _OURS:
        figure.set_figheight(figure.get_figheight() + box.get_window_extent().height / figure.dpi)


def colour(k: int) -> str:
    return f"C{k % 10}"


def label_points(
    ax: Axes, points: np.ndarray, names: list[str], *, arrows: bool = False, **style: Any
) -> None:
    """Name each point in the nearest place that is clear of the points and of other names.

    A name that finds no room close by is left out, unless the points are the tips of `arrows`
    from 0. Those are all named, clear of the shafts where possible.
    """
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.draw_without_rendering()  # settles the layout, and so the size of text in data units
    frame, pixels = ax.get_window_extent(), figure.dpi / 72
    along = np.linspace(0, 1, 80) if arrows else np.ones(1)
    marks = ax.transData.transform(np.kron(along[:, None], points))
    taken: list[Bbox] = []
    turns = np.radians([0, 30, -30, 60, -60, 90, -90, 135, -135, 180])
    for j in np.argsort(-np.hypot(*points.T))[:_MOST_NAMES]:
        text = ax.text(0, 0, plain(names[j], _NAME_WIDTH), **style)
        size = np.array(text.get_window_extent().size) + 2 * pixels
        text.remove()
        tip, outward = ax.transData.transform(points[j]), np.arctan2(*points[j][::-1])
        places = []
        for gap in range(2, 150, 6) if arrows else range(3, 64 if len(points) <= 30 else 28, 6):
            for angle in outward + turns:
                heading = np.array([np.cos(angle), np.sin(angle)])
                centre = tip + gap * pixels * heading + size / 2 * np.clip(2 * heading, -1, 1)
                box = Bbox([centre - size / 2, centre + size / 2])
                outside = not (frame.contains(*box.min) and frame.contains(*box.max))
                crossed = box.padded(0 if arrows else 2 * pixels).count_contains(marks) > 0
                places.append(
                    (9 * outside + 3 * box.count_overlaps(taken) + crossed, gap, centre, box)
                )
            if any(place[0] == 0 for place in places):
                break
        trouble, gap, centre, box = min(places, key=lambda place: place[:2])
        if trouble > 1 and not arrows:
            continue
        taken.append(box)
        line = {
            "arrowstyle": "-",
            "color": "0.3",
            "linewidth": 0.6,
            "linestyle": ":",
            "shrinkA": 0,
            "shrinkB": 1,
        }
        ax.annotate(
            plain(names[j], _NAME_WIDTH),
            tuple(points[j]),
            tuple((centre - tip) / pixels),
            textcoords="offset points",
            arrowprops=line if gap > 3 else None,
            ha="center",
            va="center",
            in_layout=False,
            **style,
        )
