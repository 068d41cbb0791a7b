"""A dense block of rows. It picks the method from the shape; all methods give the same labels."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from kentroid.kernels.arena import new_table, new_vector
from kentroid.kernels.cluster_stats import LANES, sum_clusters
from kentroid.kernels.exact import RowBytes, as_bytes, labelled_distances
from kentroid.kernels.grid import MOST_FEATURES
from kentroid.kernels.jit import portable
from kentroid.kernels.lanes import Rescaling
from kentroid.rows.assigner import Assigner
from kentroid.rows.buffers import NO_WEIGHTS, copy_into, per_row
from kentroid.rows.distances import all_distances
from kentroid.rows.host import HostAssignment, HostRows
from kentroid.rows.narrow import NarrowAssigner, row_cost
from kentroid.rows.objective import Objective
from kentroid.rows.protocol import Assignment, ClusterStats, Seeding
from kentroid.rows.quantized import QuantizedRows
from kentroid.rows.rescaling import refuse_unusable, rescaling_of
from kentroid.rows.running_sums import RunningSums
from kentroid.rows.seeding import DenseSeeding
from kentroid.rows.sphere import unit_rows, without_zero_rows
from kentroid.rows.wide import WideAssigner

# Where one method overtakes another, from timing each on the shapes that `benchmarks/lloyd.py --shapes` draws.
# A pair is for a whole fit, and for one assignment.
_MOST_DIRECT_WORK = 20_000, 250_000  # Rows × clusters × (features + 16)
_LEAST_SORTED_PAIRS = 300_000  # Rows × clusters
_MOST_NARROW_FEATURES = 512, 128
_LEAST_WIDE_WORK = 120_000  # Nanoseconds of brute force. From 32 features up, a whole fit repays a third of it.


def choose_method(n: int, d: int, k: int, *, once: bool) -> str:
    """Whichever method should be fastest for a whole fit, or for one assignment."""
    if n * k * (d + 16) < _MOST_DIRECT_WORK[once] or (once and n < 8):
        return "direct"
    brute_force = row_cost(d, k)
    sorting_cost = 14 if once else 1.1 + d / 8
    if d <= MOST_FEATURES and n >= 16 * 4**d and n * k > _LEAST_SORTED_PAIRS and brute_force > sorting_cost:
        return "sorted"
    quantizing_cost = (45 - d / 4 if once else 9) + d / 16
    if d < 4 or (d < 128 and brute_force < quantizing_cost):
        return "narrow"
    # On a small job, quantizing the centres would take longer than it saves.
    least_work = _LEAST_WIDE_WORK if once or d < 32 else _LEAST_WIDE_WORK / 3
    return "narrow" if d < _MOST_NARROW_FEATURES[once] and n * brute_force < least_work else "wide"


class DenseRows(HostRows):
    """`X` is C-ordered, aligned, and float32 or float64. Its values are checked as they are first read."""

    takes_float32_centers = True

    @cached_property
    def cells(self) -> RowBytes:
        return as_bytes(self.X)

    @cached_property
    def _rescaling(self) -> Rescaling:
        return rescaling_of(self.X)

    @cached_property
    def _quantized(self) -> QuantizedRows:
        """Seeding and the assignment that follows it share these."""
        return QuantizedRows(self.X, self._rescaling, self.n_threads, keep=True)

    def __getstate__(self) -> dict[str, Any]:
        """Without the caches. A copy of `cells` would be writable, which kernels take for another type."""
        return {name: value for name, value in vars(self).items() if name not in ("cells", "_quantized")}

    def assignment(self) -> Assignment:
        return DenseAssignment(self)

    def dense_on_host(self) -> Self:
        return self

    def seeding(self) -> Seeding:
        return DenseSeeding(self._quantized, self.weights)

    def at_unit_length(self, objective: Objective) -> Self:
        X, lengths = unit_rows(self.X, self.n_threads)
        return type(self)(X, without_zero_rows(self.weights, lengths), self.n_threads, objective)

    def assigner(self, method: str, k: int, *, keep: bool) -> Assigner:
        """With `keep`, it prepares for many assignments."""
        if keep and method != "wide":
            self.__dict__.pop("_quantized", None)  # Frees what seeding left.
        if method == "direct":
            return Assigner(self.X, self.n_threads)
        if method == "wide":
            quantized = self._quantized if keep else QuantizedRows(self.X, self._rescaling, self.n_threads, keep=False)
            return WideAssigner(quantized, k, keep=keep)
        return NarrowAssigner(self.X, self._rescaling, self.n_threads, sort=method == "sorted", keep=keep)

    def predict(self, centers: np.ndarray) -> np.ndarray:
        method = choose_method(self.n_rows, self.n_features, len(centers), once=True)
        assigner = self.assigner(method, len(centers), keep=False)
        as_they_are = method == "direct" and centers.dtype == np.float32 and centers.flags.aligned
        assigner.update(np.ascontiguousarray(centers) if as_they_are else np.array(centers, np.float64, order="C"))
        return assigner.labels_by_row()

    def cluster_stats(self, labels: np.ndarray, centers: np.ndarray) -> ClusterStats:
        return dense_cluster_stats(self, NO_WEIGHTS if self.weights is None else self.weights, labels, centers, 0)

    def take(self, indices: np.ndarray) -> np.ndarray:
        rows = self.X[indices].astype(np.float64, copy=False)
        refuse_unusable(rows)
        return rows

    def squared_distances(self, first: int, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
        distances = np.empty(len(labels))
        labelled_distances(self.cells, first, labels, centers, distances)
        return distances

    def transform(self, centers: np.ndarray) -> np.ndarray:
        return all_distances(self.X, centers, self.n_threads)


class DenseAssignment(HostAssignment):
    """An assigner that suits the number of centres, and running sums."""

    rows: DenseRows

    def __init__(self, rows: DenseRows) -> None:
        super().__init__(rows)
        self._method, self._k = "", 0
        self._assigner: Assigner
        self._sums: RunningSums

    def _assign(self) -> ClusterStats:
        centers = np.array(self.centers, np.float64, order="C")  # The kernels trust their types.
        # An interrupted call leaves the state half updated, so the next call must start afresh.
        prepared_k, self._k = self._k, 0
        if prepared_k != len(centers):
            self._prepare(len(centers))
        self._assigner.update(centers)
        stats = self._sums.stats(self._assigner.labels, centers)
        self._k = len(centers)
        return stats

    def _prepare(self, k: int) -> None:
        rows = self.rows
        method = choose_method(rows.n_rows, rows.n_features, k, once=False)
        # Rows in lanes serve any k, and sorted ones serve it best.
        if method == "wide" or self._method not in (method, "sorted"):
            self._method = ""  # Until the assigner is whole.
            self._assigner = rows.assigner(method, k, keep=True)
            self._method = method
        order, weights = self._assigner.order, rows.weights
        if weights is not None and order is not None:
            weights = weights.take(order, out=per_row(rows.n_rows, np.float64), mode="clip")
        self._sums = RunningSums(self._assigner.rows, weights, rows.n_rows, k, rows.n_threads)

    def _renumber(self, order: np.ndarray) -> None:
        self._assigner.renumber(order)
        self._sums.renumber(order)

    def _labels(self) -> np.ndarray:
        labels = self._assigner.labels_by_row()
        if labels is self._assigner.labels:  # The next assignment would change them.
            labels = copy_into(np.empty(len(labels), np.int32), labels, self.rows.n_threads)
        return labels


@portable
def dense_cluster_stats(
    rows: Any, weights: np.ndarray, labels: np.ndarray, centers: np.ndarray, changed: int
) -> ClusterStats:
    k, d = centers.shape
    stats = ClusterStats(new_table(rows, k, d), new_vector(rows, k), new_vector(rows, k), changed)
    scratch = new_vector(rows, 2 * k * (d + 2 * LANES))
    sum_clusters(rows.cells, labels, weights, centers, scratch, stats.offsets, stats.weights, stats.errors)
    return stats
