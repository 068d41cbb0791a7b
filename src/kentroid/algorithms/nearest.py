"""The nearest centres of each row and the nearest rows of each centre, for rows of any kind."""

from typing import Any

import numpy as np

from kentroid.algorithms.spec import check_parameter, whole
from kentroid.data.devices import on_host
from kentroid.data.opening import open_rows
from kentroid.data.placement import Placement
from kentroid.rows.center_index import CenterIndex
from kentroid.rows.dense import DenseRows
from kentroid.rows.protocol import Rows

_CONSTRAINTS = {"n": whole(1)}
_DENSE_CELLS = 1 << 21  # Of sparse or GPU rows, at any time.


def nearest_centers(X: Any, centers: np.ndarray, n: int, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distances to each row's `n` nearest centres, and their numbers. `options` are those of `open_rows`."""
    rows = open_rows(X, **options)
    if centers.shape[1:] != (rows.n_features,) or not len(centers):
        raise ValueError(f"X has {rows.n_features} features, but the centres have shape {centers.shape}.")
    return search_rows(rows, CenterIndex(centers, rows.n_threads), n)


def check_count(n: Any, k: int) -> None:
    if type(n) is not int or n < 1:  # The full check would be a tenth of a single row's time.
        check_parameter("n", n, _CONSTRAINTS)
    if n > k:
        raise ValueError(f"Cannot find the {n} nearest of {k} centres.")


def search_rows(rows: Rows, index: CenterIndex, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances are Euclidean and in the rows' type, as those of `transform` are."""
    check_count(n, len(index.centers))
    rows, n = getattr(rows, "loaded", rows), int(n)  # A Dask collection is loaded first.
    if type(rows) is DenseRows:
        distances, labels = index.search(rows.X, n)
    elif isinstance(rows, Placement):
        distances, labels = rows.by_row(lambda block: search_rows(block.rows, index, n))
    else:
        block, step = rows.in_memory(), 1 + _DENSE_CELLS // rows.n_features
        assert block is not None
        pieces = (np.arange(first, min(first + step, rows.n_rows)) for first in range(0, rows.n_rows, step))
        found = [index.search(np.ascontiguousarray(block.take(piece)), n) for piece in pieces]
        distances, labels = (np.concatenate(field) for field in zip(*found, strict=True))
    return distances.astype(rows.dtype, copy=False), labels


def representatives(rows: Rows, centers: np.ndarray, n: int) -> np.ndarray:
    """For each centre, the numbers of its `n` nearest members, and then -1 if it has fewer."""
    check_parameter("n", n, _CONSTRAINTS)
    labels, distances = map(on_host, getattr(rows, "loaded", rows).nearest(centers))
    by_cluster = np.lexsort((distances, labels))
    sizes = np.bincount(labels, minlength=len(centers))
    places = (sizes.cumsum() - sizes)[:, None] + np.arange(n)
    return np.where(np.arange(n) < sizes[:, None], by_cluster.take(places, mode="clip"), -1)
