"""Draw a clustering, the choice of k, and a fit step by step. Nothing here needs a display.

Functions that draw take an optional Matplotlib `ax` and return it. Without one they open a pyplot figure, which a
notebook shows by itself, `plt.show()` shows in a window and `ax.figure.savefig(path)` saves.

    model = KMeans(3, record=True).fit(X)
    plot.clusters(X, model)
    plot.sse_curve(choose_k(X))
    plot.save_animation(X, model, "fit.gif")
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from kentroid.data.devices import on_host
from kentroid.files import PathLike
from kentroid.report import canvas, frames, plots

__all__ = ["clusters", "iteration", "save_animation", "save_frames", "sse_curve"]


def clusters(
    X: Any, model: Any, centers: Any = None, *, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the rows of X in their clusters' colours, with numbered centres.

    `model` is a fitted estimator, the result of `choose_k`, or one label for each row (-1 for none). With labels,
    `centers` defaults to each cluster's mean. Above two columns the rows are projected on their first two principal
    components. `names` labels the axes, and defaults to a data frame's columns.
    """
    rows, names = _rows_and_names(X, names)
    if hasattr(model, "elbow"):
        model = model.model()
    if hasattr(model, "predict"):
        labels = model.predict(X)
        centers = model.cluster_centers_ if centers is None else centers
    else:
        labels = on_host(model)
        centers = _means(rows, labels) if centers is None else centers
    return plots.clusters(rows, labels, centers, names=names, ax=ax or canvas.pyplot_axes())


def sse_curve(choice: plots.Curve, ax: Axes | None = None) -> Axes:
    """Draw the SSE for each k in the result of `choose_k`, with the elbow marked."""
    return plots.sse_curve(choice, ax or canvas.pyplot_axes())


def iteration(X: Any, model: Any, step: int, *, names: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """Draw one step of a model fitted with `record=True`: 0 is the start and -1 the end. Lines trace the centres."""
    rows, names = _rows_and_names(X, names)
    steps = _steps(model)
    if not -len(steps) <= step < len(steps):
        raise ValueError(f"there is no step {step}: the fit has steps 0 to {len(steps) - 1}")
    film = frames.Film(rows, steps, names, ax or canvas.pyplot_axes())
    film.draw(step % len(steps))
    return film.scatter.ax


def save_frames(X: Any, model: Any, folder: PathLike, *, names: Sequence[str] | None = None) -> list[Path]:
    """Write one numbered PNG for each step of a model fitted with `record=True`, and return their paths."""
    rows, names = _rows_and_names(X, names)
    return frames.save_frames(rows, _steps(model), folder, names=names)


def save_animation(X: Any, model: Any, path: PathLike, *, names: Sequence[str] | None = None) -> None:
    """Write the steps of a model fitted with `record=True` as a GIF."""
    rows, names = _rows_and_names(X, names)
    frames.save_animation(rows, _steps(model), path, names=names)


def _rows_and_names(X: Any, names: Sequence[str] | None) -> tuple[Any, Sequence[str] | None]:
    if names is None and hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
        names = list(X.columns)
    if hasattr(X, "tocsr"):
        from kentroid.data.sparse import checked_csr

        rows = checked_csr(X)
    else:
        rows = on_host(X)
    if rows.dtype.kind not in "fiub":
        rows = rows.astype(np.float64)
    if rows.ndim != 2 or 0 in rows.shape:
        raise ValueError(f"X must be a table of rows and columns, but its shape is {rows.shape}")
    return rows, names


def _steps(model: Any) -> Sequence[frames.Step]:
    steps = model if isinstance(model, Sequence) else getattr(model, "steps_", None)
    if not steps:
        raise ValueError("the model has no recorded steps: fit it with record=True")
    return steps


def _means(rows: Any, labels: np.ndarray) -> np.ndarray:
    """Each label's mean. A label that no row has gets NaN, and is not drawn."""
    plots.check_labels(labels, rows.shape[0], rows.shape[0])
    means = np.full((max(int(labels.max()) + 1, 1), rows.shape[1]), np.nan)
    order = np.argsort(labels, kind="stable")
    for label, members in enumerate(np.split(order, np.searchsorted(labels[order], np.arange(len(means))))[1:]):
        if len(members):
            means[label] = rows[members].mean(axis=0, dtype=np.float64)
    return means
