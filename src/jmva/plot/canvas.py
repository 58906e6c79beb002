"""What the pictures share."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from jmva.core.errors import FitError


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 4.8) -> Axes:
    return plt.subplots(figsize=(width, height), layout="constrained")[1] if ax is None else ax


def plain(name: Any) -> str:
    """A user's name as text that matplotlib will not read as mathematics."""
    return str(name).replace("$", r"\$")


def having(fit: Any, attribute: str, wanted: str) -> Any:
    """The result to draw, which is the last step if `fit` is a pipeline."""
    last = getattr(fit, "steps", [fit])[-1]
    if not hasattr(last, attribute):
        raise FitError(f"This picture shows {wanted}, not {last!r:.60}. Pass such a result.")
    return last.check()


def label_arrows(ax: Axes, points: np.ndarray, names: list[str], **style: Any) -> None:
    """Name the tips of arrows from 0, each in the nearest place clear of arrows and other names."""
    figure = ax.get_figure(root=True)
    assert figure is not None
    figure.draw_without_rendering()  # settles the layout, and so the size of text in data units
    frame, pixels = ax.get_window_extent(), figure.dpi / 72
    shafts = ax.transData.transform(np.kron(np.linspace(0, 1, 80)[:, None], points))
    taken: list[Bbox] = []
    turns = np.radians([0, 30, -30, 60, -60, 90, -90, 135, -135, 180])
    for j in np.argsort(-np.hypot(*points.T)):
        text = ax.text(0, 0, plain(names[j]), **style)
        size = np.array(text.get_window_extent().size) + 2 * pixels
        text.remove()
        tip, outward = ax.transData.transform(points[j]), np.arctan2(*points[j][::-1])
        places = []
        for gap in range(2, 150, 6):
            for angle in outward + turns:
                heading = np.array([np.cos(angle), np.sin(angle)])
                centre = tip + gap * pixels * heading + size / 2 * np.clip(2 * heading, -1, 1)
                box = Bbox([centre - size / 2, centre + size / 2])
                outside = not (frame.contains(*box.min) and frame.contains(*box.max))
                crossed = box.count_contains(shafts) > 0
                places.append(
                    (9 * outside + 3 * box.count_overlaps(taken) + crossed, gap, centre, box)
                )
            if any(place[0] == 0 for place in places):
                break
        _, gap, centre, box = min(places, key=lambda place: place[:2])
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
            plain(names[j]),
            tuple(points[j]),
            tuple((centre - tip) / pixels),
            textcoords="offset points",
            arrowprops=line if gap > 2 else None,
            ha="center",
            va="center",
            in_layout=False,
            **style,
        )
