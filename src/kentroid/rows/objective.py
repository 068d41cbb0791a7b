"""What a fit minimises: how rows are prepared, where centres may lie, and what their distances mean.

Both objectives here are sums of squared Euclidean distances between prepared rows and allowed centres, so assignment
and the price of a merge are the same for both.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from kentroid.kernels.arena import fill, in_ranges, new_table, new_vector
from kentroid.kernels.centers import move_centers, scale_gaps, sum_of
from kentroid.kernels.jit import portable
from kentroid.rows.sphere import unit_rows

if TYPE_CHECKING:
    from kentroid.rows.protocol import ClusterStats, MemoryRows, Rows


class Objective:
    """K-means itself. Other objectives override what differs."""

    unit_centers = False  # Compiled code reads this alone.
    changes_rows = False  # Whether `prepare` may copy the rows and take weight from some.
    cuts_one_feature = True  # Whether the best clusters of one feature are runs of its sorted values.

    def prepare(self, rows: "MemoryRows") -> "MemoryRows":
        """Each block of rows passes through here as it is opened. A second time changes nothing."""
        return rows

    def prepare_centers(self, centers: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """Starting centres that a user gave."""
        return centers

    def check(self, rows: "Rows") -> None:
        """Refuse prepared rows that cannot be fitted."""

    def dissimilarities(self, distances: np.ndarray) -> np.ndarray:
        """The metric's own distances, from Euclidean ones, which may be overwritten."""
        return distances

    def middles(self, centers: np.ndarray, stats: "ClusterStats", dtype: np.dtype) -> np.ndarray:
        """Points amid the rows of each cluster that has any."""
        return centers[stats.weights > 0]


class Cosine(Objective):
    """Spherical k-means: among vectors of length 1, the nearest is the one at the smallest angle."""

    unit_centers = True
    changes_rows = True
    cuts_one_feature = False

    def prepare(self, rows: "MemoryRows") -> "MemoryRows":
        return rows.at_unit_length(self)

    def prepare_centers(self, centers: np.ndarray, dtype: np.dtype) -> np.ndarray:
        return unit_rows(centers.astype(dtype), 1)[0].astype(np.float64)

    def check(self, rows: "Rows") -> None:
        if not rows.total_weight():
            raise ValueError("The cosine metric needs a row that has weight and is not all zeros.")

    def dissimilarities(self, distances: np.ndarray) -> np.ndarray:
        distances *= distances / 2
        return distances

    def middles(self, centers: np.ndarray, stats: "ClusterStats", dtype: np.dtype) -> np.ndarray:
        """A centre on the sphere can lie far outside its rows, so these are their plain means."""
        filled = stats.weights > 0
        plain_means = centers[filled] + stats.offsets[filled] / stats.weights[filled, None]
        return plain_means.astype(dtype).astype(np.float64)


EUCLIDEAN = Objective()
OBJECTIVES = {"euclidean": EUCLIDEAN, "cosine": Cosine()}  # By the `metric` that names them.


@portable
def means(rows: Any, centers: np.ndarray, offsets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """The best centres for clusters with these sums, and their summed squared moves. An empty cluster stays put."""
    k, d = centers.shape
    moved, shifts = new_table(rows, k, d), new_vector(rows, k)
    arguments = centers, offsets, weights, rows.dtype.itemsize == 8, rows.objective.unit_centers, moved, shifts
    in_ranges(rows, move_centers, k, 2 + d / 4, 1, arguments)
    return moved, sum_of(shifts)


@portable
def move_toward(rows: Any, origins: np.ndarray, targets: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The allowed centres nearest to `origins + shares * (targets - origins)`."""
    steps = new_table(rows, len(origins), rows.n_features)
    scale_gaps(origins, targets, shares, steps)
    return means(rows, origins, steps, new_vector(rows, 0))[0]


@portable
def allowed_centers(rows: Any, points: np.ndarray) -> np.ndarray:
    """The allowed centres nearest to `points`."""
    shares = new_vector(rows, len(points))
    fill(shares, 0.0)
    return move_toward(rows, points, points, shares)
