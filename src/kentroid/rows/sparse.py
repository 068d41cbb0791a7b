"""A block of sparse rows. They are never made dense; the centres are."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from kentroid.kernels.sparse import CENTER_MEASURES, Csr, labelled_distances, measure_centers, measure_rows, sum_cluster
from kentroid.kernels.sparse_panels import PANEL, fill_panel, label_rows, panel_distances, sum_gains
from kentroid.kernels.threads import run_ranges, run_tasks, threads_worth
from kentroid.rows.buffers import NO_WEIGHTS, aligned_zeros
from kentroid.rows.host import HostRows, PlainAssignment
from kentroid.rows.objective import EUCLIDEAN, Objective
from kentroid.rows.protocol import Assignment, ClusterStats
from kentroid.rows.rescaling import LIMIT, refuse_unusable
from kentroid.rows.sphere import divisors, without_zero_rows

_LONGEST_CENTER = 1e15  # Beside the rows. Past this, float32 scores could overflow.


def _read_only(array: np.ndarray, dtype: Any) -> np.ndarray:
    view = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view


class SparseRows(HostRows):
    """`X` is a well-formed CSR array of float32 or float64."""

    def __init__(self, X: Any, weights: np.ndarray | None, n_threads: int, objective: Objective = EUCLIDEAN) -> None:
        super().__init__(X, weights, n_threads, objective)
        self._measured: tuple[np.ndarray | None, np.ndarray] = None, np.empty((0, CENTER_MEASURES))
        self._row_size = 4 + X.nnz / max(1, self.n_rows)
        if self._read(X):
            X = X.copy()
            X.sum_duplicates()
            self._read(X)
        longest = math.sqrt(self._row_squares.max(initial=0))
        if not longest < LIMIT:
            refuse_unusable(X.data)
        self._scale = math.ldexp(1, -math.frexp(longest)[1])

    def _read(self, X: Any) -> bool:
        """Take the rows in. Returns whether one of them names a column twice."""
        cells = _read_only(X.data, X.dtype).view(np.uint8)
        starts, columns = _read_only(X.indptr, np.int64), _read_only(X.indices, np.int32)
        rows = Csr(starts, columns, cells, X.dtype.itemsize == 8, X.shape[1])
        self.X, self._rows, self._row_squares = X, rows, np.empty(self.n_rows)

        def measure(start: int, stop: int) -> bool:
            return measure_rows(rows, start, stop, np.zeros(self.n_features, np.int32), self._row_squares)

        return any(run_ranges(measure, self.n_rows, self._row_size, self.n_threads))

    @property
    def n_values(self) -> int:
        return self.X.nnz

    def assignment(self) -> Assignment:
        return PlainAssignment(self)

    def at_unit_length(self, objective: Objective) -> "SparseRows":
        X, lengths, counts = self.X, np.sqrt(self._row_squares), np.diff(self.X.indptr)
        if len(short := np.flatnonzero((lengths < 1 / LIMIT) & (counts > 0))):
            tiny = X[short]  # Their squares vanish.
            lengths[short] = np.hypot.reduceat(np.abs(tiny.data), tiny.indptr[:-1], dtype=np.float64)
        scales = divisors(lengths, self.dtype)
        if (scales != 1).any():
            values = np.divide(X.data, np.repeat(scales, counts), out=np.empty_like(X.data))
            X = csr_array((values, X.indices, X.indptr), X.shape)
        return SparseRows(X, without_zero_rows(self.weights, lengths), self.n_threads, objective)

    def cluster_stats(self, labels: np.ndarray, centers: np.ndarray) -> ClusterStats:
        (k, d), squares = centers.shape, self._squares(centers)
        members = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")  # Small integers sort by radix.
        sizes = np.bincount(labels, minlength=k)
        ends, largest_first = sizes.cumsum(), np.argsort(-sizes)
        offsets, totals = np.empty((k, d)), np.empty((2, k))
        weights, spare = NO_WEIGHTS if self.weights is None else self.weights, list[np.ndarray]()

        def sum_one(task: int) -> None:
            j = largest_first[task]
            try:
                sums = spare.pop()
            except IndexError:
                sums = np.zeros((d, 2))
            mine = members[ends[j] - sizes[j] : ends[j]]
            totals[:, j] = sum_cluster(self._rows, mine, weights, centers[j], squares[j], sums, offsets[j])
            spare.append(sums)

        run_tasks(sum_one, k, threads_worth(self.n_rows * self._row_size + k * d, self.n_threads))
        return ClusterStats(offsets, totals[0], totals[1], 0)

    def predict(self, centers: np.ndarray) -> np.ndarray:
        k, squares, scale = len(centers), self._squares(centers, fresh=True), self._scale
        longest = math.sqrt(squares[:, 0].max()) * scale
        levels = np.full(k + -k % PANEL, np.inf, np.float32)
        panels, cost = np.empty((0, 0), np.float32), k * 2.0
        if self.X.nnz > self.n_features / 2 and longest < _LONGEST_CENTER:  # Laying panels out repays.
            levels[:k] = squares[:, 0] * scale * scale
            panels, cost = self._panels(centers, scale, double=False), len(levels) / PANEL
        labels = np.zeros(self.n_rows, np.int32)

        def label(start: int, stop: int) -> None:
            leaders = np.full((stop - start, 2), np.inf, np.float32)
            label_rows(
                self._rows, self._row_squares, start, centers, squares, panels, levels, scale, longest, leaders,
                labels[start:stop],
            )  # fmt: skip

        # Long ranges, since each one pulls every panel into the cache again.
        run_ranges(label, self.n_rows, self._row_size * min(cost, 2), self.n_threads)
        return labels

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self.X[indices].astype(np.float64).toarray()

    def squared_distances(self, first: int, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
        distances = np.empty(len(labels))
        labelled_distances(self._rows, first, labels, centers, self._squares(centers), distances)
        return distances

    def seeding(self) -> "SparseSeeding":
        return SparseSeeding(self)

    def transform(self, centers: np.ndarray) -> np.ndarray:
        out = np.empty((self.n_rows, len(centers)), self.dtype)
        for first in range(0, len(centers), PANEL):
            columns = out[:, first : first + PANEL]
            self.to_panel(centers[first : first + PANEL], lambda rows, squares: np.sqrt(squares, out=columns[rows]))  # noqa: B023
        return out

    def to_panel(self, centers: np.ndarray, use: Callable[[slice, np.ndarray], Any]) -> None:
        """Hand `use` each range of rows with its squared distances to `centers`, which are PANEL at most."""
        squares, panel = self._squares(centers, fresh=True), self._panels(centers, 1.0, double=True)[0]

        def measure(start: int, stop: int) -> None:
            distances = np.empty((stop - start, len(centers)))
            panel_distances(self._rows, self._row_squares, start, centers, squares, panel, distances)
            use(slice(start, stop), distances)

        run_ranges(measure, self.n_rows, 3 * self._row_size, self.n_threads, longest=2048)

    def _squares(self, centers: np.ndarray, *, fresh: bool = False) -> np.ndarray:
        """The centres' squared lengths. They are remembered, since distances are asked for in many small parts."""
        known, squares = self._measured
        if fresh or centers is not known:
            (k, d), squares = centers.shape, np.empty((len(centers), CENTER_MEASURES))
            run_ranges(lambda a, b: measure_centers(centers[a:b], squares[a:b]), k, d / 3, self.n_threads)
            if squares[:, 0].max() < LIMIT**-2 and 0 < np.abs(self.X.data).max(initial=0) < 1 / LIMIT:
                raise ValueError("The values are so small that their squares vanish. Rescale the data.")
            self._measured = centers, squares
        return squares

    def _panels(self, centers: np.ndarray, scale: float, *, double: bool) -> np.ndarray:
        panels = aligned_zeros((-(-len(centers) // PANEL), self.n_features * PANEL * (1 + double)), np.float32)

        def fill(start: int, stop: int) -> None:
            for first, panel in zip(range(0, len(centers), PANEL), panels, strict=True):
                fill_panel(centers[first : first + PANEL], scale, double, start, stop, panel)

        run_ranges(fill, self.n_features, len(panels) * PANEL, self.n_threads)
        return panels


class SparseSeeding:
    """Keeps each row's exact squared distance to every candidate of the pool."""

    pool_size = PANEL

    def __init__(self, rows: SparseRows) -> None:
        self._rows, self._closest, self._seeded = rows, np.ones(rows.n_rows), False
        self._weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
        self._gains: np.ndarray | None = None

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        ends = np.cumsum(self._weights * self._closest)
        return np.minimum(ends.searchsorted(uniforms * ends[-1], "right"), ends.searchsorted(ends[-1]))

    def distances(self, indices: np.ndarray) -> np.ndarray:
        return self._closest[indices]

    def offer(self, indices: np.ndarray) -> None:
        self._gains = None
        self._table = np.empty((self._rows.n_rows, len(indices)))
        self._rows.to_panel(self._rows.take(indices), self._table.__setitem__)

    def gain(self, slot: int) -> float:
        if self._gains is None:
            self._gains = np.empty(self._table.shape[1])
            sum_gains(self._table, self._closest, self._weights, self._gains)
        return self._gains[slot]

    def accept(self, slot: int) -> None:
        self._closest = np.minimum(self._table[:, slot], self._closest if self._seeded else np.inf)
        self._seeded, self._gains = True, None
