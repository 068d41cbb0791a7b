"""Lay rows of any width on a plane."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kentroid.report.look import one_line

_VALUES_IN_CACHE = 1 << 16
_VALUES_SAMPLED = 2_000_000


@dataclass(frozen=True)
class Plane:
    """Where rows are drawn: as they are up to two columns, and on their first two principal components above that."""

    x_label: str
    y_label: str
    origin: np.ndarray | None = None
    directions: np.ndarray | None = None  # (columns, 2)

    def place(self, X: Any, rows: np.ndarray | None = None) -> np.ndarray:
        """The positions of the given rows of X, by default all, as two columns. With one feature every height is 0."""
        positions = np.zeros((X.shape[0] if rows is None else len(rows), 2))
        is_sparse = hasattr(X, "toarray")
        step = 20_000 if is_sparse else max(1, _VALUES_IN_CACHE // X.shape[1])
        for start in range(0, len(positions), step):
            part = slice(start, start + step)
            block = X[part if rows is None else rows[part]]
            if self.directions is None:
                positions[part, : X.shape[1]] = _dense(block)
            elif is_sparse:
                positions[part] = block @ self.directions - self.origin @ self.directions
            else:
                positions[part] = (block - self.origin) @ self.directions
        return positions


def plane_for(X: Any, names: Sequence[str] | None = None) -> Plane:
    """The plane that shows the most of X, a dense or a sparse matrix."""
    n, d = X.shape
    if names is not None and len(names) != d:
        raise ValueError(f"names has {len(names)} entries, but the data has {d} columns")
    if d <= 2:
        labels = [one_line(name, 60) for name in names] if names is not None else ["x", "y"][:d]
        return Plane(labels[0], labels[1] if d == 2 else "")

    size = min(n, 20_000, max(200, _VALUES_SAMPLED // d))
    sample = _dense(X[np.sort(np.random.default_rng(0).choice(n, size, replace=False))])
    sample = sample[np.isfinite(sample).all(axis=1)]
    origin = sample.mean(axis=0) if len(sample) else np.zeros(d)
    directions, shares = _principal_components(sample - origin)
    x_label, y_label = (_axis_label(i, directions[:, i], shares[i], names) for i in range(2))
    return Plane(x_label, y_label, origin, directions)


def heaped(x: np.ndarray) -> np.ndarray:
    """Heights in [0, 1] that heap the values of a lone column into the shape of their histogram."""
    finite = x[np.isfinite(x)]
    counts, edges = np.histogram(finite - finite.min(), bins=int(np.clip(len(x) ** 0.5, 8, 120)))
    density = np.interp(x - finite.min(), (edges[1:] + edges[:-1]) / 2, counts / counts.max())
    return density * np.random.default_rng(0).random(len(x))


def padded_limits(rows: np.ndarray, extra: np.ndarray) -> tuple[float, float]:
    """The ends of an axis that takes in both, with a margin. `extra` may hold NaN."""
    low, high = float(np.fmin.reduce(extra, initial=rows.min())), float(np.fmax.reduce(extra, initial=rows.max()))
    margin = max(0.05 * (high - low), 1e-12 * abs(high)) if high > low else max(0.5, 0.05 * abs(high))
    return low - margin, high + margin


def _dense(X: Any) -> np.ndarray:
    return np.asarray(X.toarray() if hasattr(X, "toarray") else X, dtype=np.float64)


def _principal_components(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two leading directions and their shares of the variance, by subspace iteration: linear in the width."""
    d = centred.shape[1]
    if not centred.any():
        return np.eye(d, 2), np.zeros(2)
    centred = centred / np.abs(centred).max()  # Squares neither overflow nor vanish.
    basis = np.eye(d) if d <= 64 else np.random.default_rng(0).normal(size=(d, 16))
    for _ in range(0 if d <= 64 else 6):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    reduced = centred @ basis
    variances, vectors = np.linalg.eigh(reduced.T @ reduced)
    directions = basis @ vectors[:, [-1, -2]]
    directions *= np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])  # Heaviest column points up or right.
    return directions, variances[[-1, -2]].clip(min=0) / np.square(centred).sum()


def _axis_label(index: int, direction: np.ndarray, share: float, names: Sequence[str] | None) -> str:
    label = f"Principal component {index + 1} ({share:.0%} of the variance)"
    leading = np.argsort(-np.abs(direction), kind="stable")[:2]
    leading = leading[np.abs(direction[leading]) >= max(0.25, 0.5 * np.abs(direction).max())]
    if names is None or not len(leading):
        return label
    trends = (f"{'higher' if direction[j] > 0 else 'lower'} {one_line(names[j], 24)}" for j in leading)
    return f"{label}\n→ {', '.join(trends)}"
