"""Rows that lie unusually far from their centre, by a threshold for each cluster."""

from typing import TYPE_CHECKING

import numpy as np

from kentroid.data.scratch import blocks, sample_rows
from kentroid.tables.features.oddities import lone_limit

if TYPE_CHECKING:
    from kentroid.tables.model import TableModel

_FENCE = 3  # Interquartile ranges past the upper quartile: Tukey's "far out".
_LEAST_MULTIPLE = 2  # Of the whole table's upper quartile, lest every row that differs stand out in a tight cluster.
_ALWAYS = -1.0
_ROWS_FOR_QUARTILES = 8


def find_thresholds(labels: np.ndarray, distances: np.ndarray, sizes: np.ndarray) -> list[float]:
    """A cluster of a stray row or two is unusual as a whole. Other small clusters take the whole table's threshold."""
    rows = sample_rows(len(labels), 200_000)
    rows = rows[labels[rows] >= 0]
    rows = rows[labels[rows].argsort(kind="stable")]
    groups = np.split(distances[rows], labels[rows].searchsorted(np.arange(1, len(sizes))))
    pooled = np.quantile(distances[rows], [0.25, 0.75]) if len(rows) else np.zeros(2)
    least = _LEAST_MULTIPLE * (pooled[1] or np.mean(distances[rows]) if len(rows) else 0.0)
    thresholds = []
    for own, size in zip(groups, sizes, strict=True):
        low, high = np.quantile(own, [0.25, 0.75]) if len(own) >= _ROWS_FOR_QUARTILES else pooled
        is_stray = size <= lone_limit(int(sizes.sum())) and 20 * size < sizes.mean()
        thresholds.append(_ALWAYS if is_stray else float(max(high + _FENCE * (high - low), least)))
    return thresholds


def find_unusual(model: "TableModel", labels: np.ndarray, distances: np.ndarray) -> np.ndarray:
    if not model.thresholds:
        raise ValueError("this model is from Kentroid 0.1, which saved no thresholds for unusual rows; fit it again")
    thresholds = np.array(model.thresholds)
    found = (part.start + np.flatnonzero(distances[part] > thresholds[labels[part]]) for part in blocks(len(labels)))
    return np.concatenate(list(found))
