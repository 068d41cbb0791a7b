"""A dense block of rows. It picks the method from the shape; all methods give the same labels."""

from functools import cached_property

import numpy as np

from kentroid.kernels.exact import as_bytes, labelled_distances
from kentroid.kernels.grid import MOST_FEATURES
from kentroid.kernels.lanes import Rescaling
from kentroid.rows.assigner import Assigner
from kentroid.rows.buffers import NO_WEIGHTS, copy_into, per_row
from kentroid.rows.distances import all_distances
from kentroid.rows.host import HostRows
from kentroid.rows.narrow import NarrowAssigner, row_cost
from kentroid.rows.protocol import ClusterStats
from kentroid.rows.quantized import QuantizedRows
from kentroid.rows.rescaling import refuse_unusable, rescaling_of
from kentroid.rows.running_sums import RunningSums
from kentroid.rows.seeding import DenseSeeding
from kentroid.rows.wide import WideAssigner


def choose_method(n: int, d: int, k: int, *, once: bool) -> str:
    """Whichever method should be fastest for a whole fit, or for one assignment."""
    if n * k * (d + 16) < (250_000 if once else 20_000) or (once and n < 8):
        return "direct"
    brute_force = row_cost(d, k)
    if d <= MOST_FEATURES and n >= 16 * 4**d and n * k > 300_000 and brute_force > (14 if once else 1.1 + d / 8):
        return "sorted"
    if d < 4 or (d < 128 and brute_force < (45 - d / 4 if once else 9) + d / 16):
        return "narrow"
    # On a small job, coding the centres would take longer than it saves.
    most_features, most_work = (128, 120_000) if once else (512, 120_000 if d < 32 else 40_000)
    return "narrow" if d < most_features and n * brute_force < most_work else "wide"


class DenseRows(HostRows):
    """`X` is C-ordered, aligned, and float32 or float64. Its values are checked as they are first read."""

    def __init__(self, X: np.ndarray, weights: np.ndarray | None, n_threads: int) -> None:
        super().__init__(X, weights, n_threads)
        self._rows = as_bytes(X)
        self._method = ""
        self._assigner: Assigner
        self._sums: RunningSums | None = None

    @cached_property
    def _rescaling(self) -> Rescaling:
        return rescaling_of(self.X)

    @cached_property
    def _quantized(self) -> QuantizedRows:
        return QuantizedRows(self.X, self._rescaling, self.n_threads, keep=True)

    def assign(self, centers: np.ndarray) -> ClusterStats:
        if self._sums is None or len(centers) != len(self.centers):
            self._sums = self._prepare(len(centers))
        # An interrupted call leaves the state half updated, so the next call must start afresh.
        sums, self._sums, self.centers = self._sums, None, np.array(centers, np.float64, order="C")
        self._assigner.update(self.centers)
        stats = sums.stats(self._assigner.labels, self.centers)
        self._sums = sums
        return stats

    def _prepare(self, k: int) -> RunningSums:
        method = choose_method(self.n_rows, self.n_features, k, once=False)
        # Rows in lanes serve any k, and sorted ones serve it best.
        if method == "wide" or self._method not in (method, "sorted"):
            if method != "wide":
                self.__dict__.pop("_quantized", None)
            self._method = ""  # Until the assigner is whole.
            self._assigner, self._method = self._new_assigner(method, k, keep=True), method
        order, weights = self._assigner.order, self.weights
        if weights is not None and order is not None:
            weights = weights.take(order, out=per_row(self.n_rows, np.float64), mode="clip")
        return RunningSums(self._assigner.rows, weights, self.n_rows, k, self.n_threads)

    def stats(self, labels: np.ndarray, centers: np.ndarray) -> ClusterStats:
        from kentroid.kernels.cluster_stats import add_rows  # A plain fit does not wait for it to compile.

        offsets, totals = np.zeros(centers.shape), np.zeros((2, len(centers)))
        add_rows(self._rows, labels, NO_WEIGHTS if self.weights is None else self.weights, centers, offsets, totals)
        return ClusterStats(offsets, totals[0], totals[1], self.n_rows)

    def _new_assigner(self, method: str, k: int, *, keep: bool) -> Assigner:
        if method == "direct":
            return Assigner(self.X, self.n_threads)
        if method == "wide":
            quantized = self._quantized if keep else QuantizedRows(self.X, self._rescaling, self.n_threads, keep=False)
            return WideAssigner(quantized, k, keep=keep)
        return NarrowAssigner(self.X, self._rescaling, self.n_threads, sort=method == "sorted", keep=keep)

    def renumber(self, order: np.ndarray) -> None:
        if self._sums is not None:
            self.centers = self.centers[order]
            self._assigner.renumber(order)
            self._sums.renumber(order)

    def labels(self) -> np.ndarray:
        labels = self._assigner.labels_by_row()
        if labels is self._assigner.labels:  # The next assignment would change them.
            labels = copy_into(np.empty(self.n_rows, np.int32), labels, self.n_threads)
        return labels

    def predict(self, centers: np.ndarray) -> np.ndarray:
        """This shard takes float32 centres too."""
        method = choose_method(self.n_rows, self.n_features, len(centers), once=True)
        assigner = self._new_assigner(method, len(centers), keep=False)
        as_they_are = method == "direct" and centers.dtype == np.float32 and centers.flags.aligned
        assigner.update(np.ascontiguousarray(centers) if as_they_are else np.array(centers, np.float64, order="C"))
        return assigner.labels_by_row()

    def take(self, indices: np.ndarray) -> np.ndarray:
        rows = self.X[indices].astype(np.float64, copy=False)
        refuse_unusable(rows)
        return rows

    def squared_distances(self, first: int, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
        distances = np.empty(len(labels))
        labelled_distances(self._rows, first, labels, centers, distances)
        return distances

    def seeding(self) -> DenseSeeding:
        return DenseSeeding(self._quantized, self.weights)

    def transform(self, centers: np.ndarray) -> np.ndarray:
        return all_distances(self.X, centers, self.n_threads)
