"""What the way in which data was recorded adds to it: the steps between a column's values, and copied rows."""

from typing import NamedTuple

import numpy as np

from kentroid.data.devices import on_host
from kentroid.kernels.randomness import Stream, fill_uniforms, next_seed
from kentroid.rows.protocol import Assignment, MemoryRows

_ROWS = 256
_MOST_FEATURES = 1024  # Among more, no one column decides a distance.


class Resolution(NamedTuple):
    weights: np.ndarray  # Of the rows, on the host.
    n_rows: int  # Those with weight.
    steps: np.ndarray  # Each column's usual gap beside a repeated value: 1 for counts or flags. Empty if none has one.
    copies: float  # How often a usual row occurs, where chance cannot explain that.


def resolution_of(data: MemoryRows, assignment: Assignment, stream: Stream) -> Resolution:
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    plain = Resolution(weights, int(np.count_nonzero(weights)), np.empty(0), 1.0)
    if data.n_features > _MOST_FEATURES:
        return plain
    # Half of the rows are drawn by their distance from any one, so that a rare flag is among them.
    center = data.take(weights.argmax(0, keepdims=True))
    sse = assignment.assign(center).errors.sum()
    base, per_error = _ROWS / 2 / data.total_weight(), _ROWS / 2 / sse if sse else 0.0
    few = assignment.sample(center, base, per_error, next_seed(stream)).rows
    rows = few.take(np.arange(few.n_rows))
    gaps = np.diff(np.sort(rows.T, axis=1), axis=1)
    if gaps.all():
        return plain
    distinct = len({row.tobytes() for row in rows})
    fine_columns = np.count_nonzero(np.count_nonzero(gaps, axis=1) >= distinct / 2)
    if distinct < len(rows) and fine_columns > 1:
        # Copies of a row, and hardly any other rows, lie equally far from two points.
        factors = np.empty(2)
        fill_uniforms(next_seed(stream), factors)
        marks = (on_host(data.transform(rows[[0, -1]])) * factors).sum(axis=1)
        plain = plain._replace(copies=float(np.median(np.unique(marks, return_counts=True)[1])))
    return plain._replace(steps=_steps(gaps))


def column_steps(rows: np.ndarray) -> np.ndarray:
    """`Resolution.steps` for every column, from the first of these dense rows."""
    return _steps(np.diff(np.sort(rows[:_ROWS].T, axis=1), axis=1))


def _steps(gaps: np.ndarray) -> np.ndarray:
    """From the gaps between each column's sorted values: how far the nearest other value is, over all repeats."""
    sides = []
    for way in (slice(None), slice(None, None, -1)):
        latest = np.maximum.accumulate((gaps[:, way] > 0) * np.arange(gaps.shape[1]), axis=1)
        sides.append(np.take_along_axis(gaps[:, way], latest, axis=1)[:, way])
    nearest = np.where((sides[0] > 0) & (sides[1] > 0), np.minimum(*sides), np.maximum(*sides))
    # A few repeats may be chance, so they count for less.
    return (nearest * (gaps == 0)).sum(axis=1) / np.maximum((gaps == 0).sum(axis=1), gaps.shape[1] / 4)
