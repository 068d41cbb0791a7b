"""A block of rows against centres, by its measured cells. A gap is NaN."""

import numpy as np

from kentroid.kernels.gaps import CENTERS_AT_ONCE, complete_from_nearest


def _compare(rows: np.ndarray, centers: np.ndarray, n_kept: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows = np.require(rows, np.float64, ["C", "A", "W"])
    centers = np.require(centers, np.float64, ["C", "A", "W"])
    k, n_features = centers.shape
    padded = k + -k % CENTERS_AT_ONCE
    by_feature = np.zeros((n_features, padded))
    by_feature[:, :k] = centers.T
    squares, labels, out = np.empty((n_kept, padded)), np.empty(len(rows), np.int32), np.empty_like(rows)
    complete_from_nearest(rows, centers, by_feature, squares, labels, out)
    return out, labels, squares[:, :k]


def completed(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """With the nearest centre's values in the gaps. That centre and its distance are then the same by all cells."""
    return _compare(rows, centers, 1)[0]


def nearest_labels(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """-1 for a row with nothing measured."""
    return np.where(np.isnan(rows).all(axis=1), np.int32(-1), _compare(rows, centers, 1)[1])


def squared_distances(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """From each row to each centre."""
    return _compare(rows, centers, len(rows))[2]


def distances(rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_distances(rows, centers))
