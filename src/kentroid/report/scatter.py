"""Draw rows and centres on Matplotlib axes, for one clustering or for a series of them."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patheffects import withStroke

from kentroid.report import canvas
from kentroid.report.look import INK, UNLABELLED, cluster_colours, one_line
from kentroid.report.projection import heaped, padded_limits, plane_for

MOST_DOTS = 20_000  # Above this, rows are counted into the cells of an image: every row shows, at a fixed cost.
MOST_ROWS = 5_000_000  # Above this, a sample of rows is counted, to keep memory bounded.
MOST_NUMBERED = 50
_PATCH = 20  # Cells along one side of the square in which a row counts as alone.


class Scatter:
    """The rows of X, placed once. Each method adds to the axes and returns what it added."""

    def __init__(self, ax: Axes, X: Any, names: Sequence[str] | None, in_view: np.ndarray) -> None:
        """`in_view` holds the centres that the limits must take in."""
        self.ax = canvas.dress(ax)
        self.plane = plane_for(X, None if names is None else _legible(names))
        n = X.shape[0]
        sample = np.sort(np.random.default_rng(0).integers(n, size=MOST_ROWS)) if n > MOST_ROWS else None
        points = self.plane.place(X, sample)
        complete = np.isfinite(points[:, 0] + points[:, 1])
        if not complete.any():
            raise ValueError("there is nothing to draw: no row is complete")
        self.drawn = complete if sample is None else sample[complete]
        self.x, self.y = points[:, 0][complete], points[:, 1][complete]
        if X.shape[1] == 1:
            self.y = heaped(self.x)
            ax.set_yticks([])
            ax.spines["left"].set_visible(False)

        extra = self.plane.place(in_view)
        self.extent = left, right, bottom, top = (
            *padded_limits(self.x, extra[:, 0]),
            *padded_limits(self.y, extra[:, 1]),
        )
        ax.set(xlim=(left, right), ylim=(bottom, top))
        canvas.set_labels(ax, self.plane.x_label, self.plane.y_label)
        if X.shape[1] > 1 and 0.75 < (right - left) / (top - bottom) < 2:
            ax.set_aspect("equal")  # Then the nearest centre also looks nearest.

    def rows(self, labels: np.ndarray, k: int) -> list[Artist]:
        labels = labels[self.drawn]
        colours = to_rgba_array([*cluster_colours(k), UNLABELLED])[:, :3]  # Label -1 takes the last.
        if len(labels) > MOST_DOTS:
            return self._density(labels, colours)
        size = float(np.clip(600 / len(labels) ** 0.5, 4, 44))
        sparse = len(labels) <= 2000
        style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.4 * sparse, "alpha": 0.85 if sparse else 0.6}
        return [self.ax.scatter(self.x, self.y, s=size, c=colours[labels], zorder=2, **style)]

    def centres(self, centers: np.ndarray) -> list[Artist]:
        x, y = self.plane.place(centers).T
        k = len(centers)
        if k > MOST_NUMBERED:
            return [self.ax.scatter(x, y, s=16 if k < 300 else 5, c=INK, edgecolors="white", linewidths=0.5, zorder=4)]
        font: dict[str, Any] = {"size": 10 if k <= 10 else 7, "weight": "bold", "ha": "center", "va": "center"}
        halo = [withStroke(linewidth=4.5, foreground="white")]
        ring = {"boxstyle": "circle,pad=0.28", "facecolor": "white", "linewidth": 2.2, "path_effects": halo}
        return [
            self.ax.text(x[j], y[j], str(j), color=INK, bbox=ring | {"edgecolor": colour}, zorder=4, **font)
            for j, colour in enumerate(cluster_colours(k))
            if np.isfinite(x[j] + y[j])
        ]

    def trails(self, history: Sequence[np.ndarray]) -> list[Artist]:
        """The path that each centre has taken, from a small dot where it began."""
        paths = np.stack([self.plane.place(centers) for centers in history], axis=1)
        lines = LineCollection(list(paths), colors=INK, linewidths=1.2, alpha=0.8, zorder=3)
        self.ax.add_collection(lines, autolim=False)
        return [lines, self.ax.scatter(paths[:, 0, 0], paths[:, 0, 1], s=14, c=INK, linewidths=0, zorder=3)]

    @cached_property
    def _cells(self) -> tuple[int, np.ndarray, np.ndarray]:
        """The side of the image, each row's cell in it, and each cell's count. They are the same at every step."""
        left, right, bottom, top = self.extent
        side = _PATCH * int(np.clip(len(self.x) ** 0.5 / 24, 10, 20))  # Finer cells than the rows can fill look pale.
        cells = ((self.y - bottom) * (side / (top - bottom))).astype(np.intp) * side
        cells += ((self.x - left) * (side / (right - left))).astype(np.intp)
        return side, cells, np.bincount(cells, minlength=side**2)

    def _density(self, labels: np.ndarray, colours: np.ndarray) -> list[Artist]:
        """Each cell takes the mean colour of its rows, and is the more opaque the more it holds."""
        left, right, bottom, top = self.extent
        side, cells, counts = self._cells
        patches = side // _PATCH
        across, up = (right - left) / side, (top - bottom) / side
        image = np.empty((side**2, 4))
        for channel in range(3):
            image[:, channel] = np.bincount(cells, colours[:, channel].take(labels), side**2) / counts.clip(min=1)
        crowded = np.quantile(counts[counts > 0], 0.95)
        image[:, 3] = np.where(counts, 0.45 + 0.55 * np.log(counts.clip(min=1)) / np.log(crowded + 0.5), 0)
        pixels = (255 * image.clip(0, 1)).round().astype(np.uint8).reshape(side, side, 4)
        shown = self.ax.imshow(
            pixels, extent=self.extent, origin="lower", aspect=self.ax.get_aspect(), interpolation="nearest", zorder=2
        )

        # One cell is easy to miss. Far-flung rows, and data that takes only a few values, also get dots.
        taken = (counts > 0).reshape(patches, _PATCH, patches, _PATCH)
        few_values = taken.sum() < 2000
        spots = np.flatnonzero(taken & (few_values | (taken.sum(axis=(1, 3), keepdims=True) <= 2)))
        x, y = left + (spots % side + 0.5) * across, bottom + (spots // side + 0.5) * up
        dots = self.ax.scatter(x, y, s=24 if few_values else 4, c=image[spots, :3].clip(0, 1), linewidths=0, zorder=2)
        return [shown, dots]


def _legible(names: Sequence[str]) -> list[str]:
    """A name that no installed font can draw would be a row of boxes, so its position stands in for it."""
    names = [one_line(str(name), 60) for name in names]
    legible = [name if canvas.can_draw(name) else f"feature {j + 1}" for j, name in enumerate(names)]
    if legible != names:
        warnings.warn("no installed font has the letters of some column names, so they are numbered", stacklevel=4)
    return legible
