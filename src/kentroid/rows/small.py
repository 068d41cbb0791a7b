"""Dense rows so few that Python's own time would be most of a fit, which therefore runs as one compiled call.

There the NamedTuples of this module stand in for `Rows` and `Assignment`, with the methods that portable code calls.
When Python must run the fit, because it is watched or checkpointed, `SmallRows` gives the same bits: labels are exact
either way, and sums and seeds come from the same kernels.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arena import head, new_indices, new_labels, new_singles, new_table, new_vector
from kentroid.kernels.exact import RowBytes, labelled_distances, value
from kentroid.kernels.jit import portable
from kentroid.kernels.lanes import BLOCK
from kentroid.kernels.ordering import argsort
from kentroid.kernels.packed import SPAN, add_seed, gain_of_seed, gather, label_blocks, pack_rows, rescale_blocks
from kentroid.kernels.randomness import draw_rows, keep_by_chance
from kentroid.kernels.simd import address_of
from kentroid.rows.assigner import Assigner
from kentroid.rows.buffers import NO_WEIGHTS
from kentroid.rows.dense import DenseRows, dense_cluster_stats
from kentroid.rows.host import PlainAssignment
from kentroid.rows.narrow import row_cost
from kentroid.rows.protocol import ClusterStats, Move, Picks, Sample, Seeding, step_to_means
from kentroid.rows.rescaling import LIMIT, refuse_unusable

# Past these, bounds and threads save more than Python costs. From `benchmarks/small.py crossover`.
_MOST_NANOSECONDS = 150_000  # Of one assignment.
_MOST_CELLS = 1 << 18
_MOST_CENTER_CELLS = 1 << 13
_POOL_SIZE = 8


def is_small(n: int, d: int, k: int) -> bool:
    return (
        n * (row_cost(d, k) + 2 + d / 4) <= _MOST_NANOSECONDS and n * d <= _MOST_CELLS and k * d <= _MOST_CENTER_CELLS
    )


class SmallRows(DenseRows):
    def assignment(self) -> "SmallAssignment":
        return SmallAssignment(self)

    def seeding(self) -> Seeding:
        refuse_unusable(self.X)
        blocks, shares = _pack(self, NO_WEIGHTS if self.weights is None else self.weights)
        return _open_seeding(self, blocks, shares)


class SmallAssignment(PlainAssignment):
    rows: SmallRows

    @cached_property
    def _assigner(self) -> Assigner:
        return self.rows.assigner("narrow", 0, keep=True)

    def _label(self) -> np.ndarray:
        self._assigner.update(np.array(self.centers, np.float64, order="C"))
        return self._assigner.labels.copy()

    def compilable(self) -> "SmallAssignment":
        return self

    def adopt(self, centers: np.ndarray, labels: np.ndarray) -> None:
        """Take over where a compiled fit ended."""
        self.centers, self._last_labels, self._up_to_date = centers, labels, True


class SmallSeeding(NamedTuple):
    """Exact float64 distances. A candidate's gain is worked out only if it is asked for."""

    rows: Any
    blocks: np.ndarray
    shares: np.ndarray
    closest: np.ndarray
    totals: np.ndarray
    pool: np.ndarray  # The candidates, and then the number of seeds so far.
    pool_size: int

    @portable
    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        indices = new_indices(self.rows, len(uniforms))
        draw_rows(head(self.closest, self.rows.n_rows), self.shares, self.totals, SPAN, uniforms, indices)
        return indices

    @portable
    def distances(self, indices: np.ndarray) -> np.ndarray:
        distances = new_vector(self.rows, len(indices))
        gather(self.closest, indices, distances)
        return distances

    @portable
    def offer(self, indices: np.ndarray) -> None:
        for slot in range(len(indices)):
            self.pool[slot] = indices[slot]

    @portable
    def gain(self, slot: int) -> float:
        n, d = self.rows.n_rows, self.rows.n_features
        return gain_of_seed(self.blocks, n, d, self.shares, self.closest, self.pool[slot])

    @portable
    def accept(self, slot: int) -> None:
        n, d, first_seed = self.rows.n_rows, self.rows.n_features, self.pool[self.pool_size] == 0
        add_seed(self.blocks, n, d, self.shares, self.closest, self.pool[slot], first_seed, self.totals)
        self.pool[self.pool_size] += 1


@portable
def _pack(rows: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    padded = rows.n_rows + -rows.n_rows % BLOCK
    blocks, shares = new_vector(rows, padded * rows.n_features), new_vector(rows, padded)
    pack_rows(rows.cells, rows.n_rows, weights, blocks, shares)
    return blocks, shares


@portable
def _open_seeding(rows: Any, blocks: np.ndarray, shares: np.ndarray) -> SmallSeeding:
    closest, totals = new_vector(rows, len(shares)), new_vector(rows, -(-rows.n_rows // SPAN))
    add_seed(blocks, rows.n_rows, rows.n_features, shares, closest, -1, True, totals)
    pool = new_indices(rows, _POOL_SIZE + 1)
    pool[_POOL_SIZE] = 0
    return SmallSeeding(rows, blocks, shares, closest, totals, pool, _POOL_SIZE)


class CompiledType(NamedTuple):
    itemsize: int


class CompiledObjective(NamedTuple):
    unit_centers: bool


class CompiledRows(NamedTuple):
    arena: Any
    cells: RowBytes
    n_rows: int
    n_features: int
    n_values: int
    dtype: CompiledType
    objective: CompiledObjective

    @portable
    def take(self, indices: np.ndarray) -> np.ndarray:
        taken = new_table(self, len(indices), self.n_features)
        for i in range(len(indices)):
            for t in range(self.n_features):
                taken[i, t] = value(self.cells, indices[i] * self.n_features + t)
        return taken


class CompiledSubset(NamedTuple):
    whole: CompiledRows
    source_rows: np.ndarray

    @portable
    def take(self, indices: np.ndarray) -> np.ndarray:
        sources = new_indices(self.whole, len(indices))
        for i in range(len(indices)):
            sources[i] = self.source_rows[indices[i]]
        return self.whole.take(sources)


class CompiledAssignment(NamedTuple):
    rows: CompiledRows
    weights: np.ndarray
    shares: np.ndarray
    singles: np.ndarray
    origin: np.ndarray
    scale: float  # NaN if the rows cannot be clustered, or nearly so.
    labels: np.ndarray
    assigned: np.ndarray  # One cell: the address of the last centres, which the arena never gives to others.

    @portable
    def assign(self, centers: np.ndarray) -> ClusterStats:
        rows = self.rows
        scratch = new_singles(rows, len(centers) * (rows.n_features + 1))
        changed = label_blocks(
            rows.cells, rows.n_rows, self.singles, self.origin, self.scale, self.shares, centers, scratch, self.labels
        )
        self.assigned[0] = address_of(centers)
        return dense_cluster_stats(rows, self.weights, self.labels, centers, changed)

    @portable
    def resume(self, centers: np.ndarray) -> None:
        if self.assigned[0] != address_of(centers):
            self.assign(centers)

    @portable
    def lloyd_step(self, centers: np.ndarray, stats: ClusterStats, least_shift: float, seen: bool) -> Move:
        return step_to_means(self, centers, stats, least_shift)  # type: ignore[arg-type]

    @portable
    def renumber(self, order: np.ndarray) -> None:
        """Nothing here would gain from the hint."""

    @portable
    def farthest(self, centers: np.ndarray, count: int) -> Picks:
        rows, distances = self.rows, self.distances(centers)
        for row in range(len(self.weights)):
            distances[row] = distances[row] if self.weights[row] > 0 else -1.0
        order = head(argsort(rows, distances, -1.0), count)
        count = len(order)
        priorities, weights, labels = new_vector(rows, count), new_vector(rows, count), new_labels(rows, count)
        for i in range(count):
            priorities[i], labels[i] = distances[order[i]], self.labels[order[i]]
            weights[i] = self.weights[order[i]] if len(self.weights) else 1.0
        return Picks(priorities, rows.take(order), weights, labels)

    @portable
    def sample(self, centers: np.ndarray, base: float, per_error: float, seed: int) -> Sample:
        rows, distances = self.rows, self.distances(centers)
        kept = new_indices(rows, rows.n_rows)
        count = keep_by_chance(seed, base, per_error, distances, self.weights, kept, new_vector(rows, rows.n_rows))
        labels = new_labels(rows, count)
        for i in range(count):
            labels[i], distances[i] = self.labels[kept[i]], distances[kept[i]]
        return Sample(CompiledSubset(rows, kept), labels, head(distances, count))  # type: ignore[arg-type]

    @portable
    def distances(self, centers: np.ndarray) -> np.ndarray:
        self.resume(centers)
        distances = new_vector(self.rows, self.rows.n_rows)
        labelled_distances(self.rows.cells, 0, self.labels, centers, distances)
        return distances


@portable
def open_compiled(
    arena: Any, cells: RowBytes, n: int, weights: np.ndarray, unit_centers: bool
) -> tuple[CompiledAssignment, SmallSeeding]:
    d = cells.n_features
    dtype, objective = CompiledType(8 if cells.double else 4), CompiledObjective(unit_centers)
    rows = CompiledRows(arena, cells, n, d, n * d, dtype, objective)
    blocks, shares = _pack(rows, weights)
    singles, origin = new_singles(rows, len(blocks)), new_vector(rows, d)
    scale = rescale_blocks(blocks, origin, LIMIT, singles)
    labels = head(new_labels(rows, len(shares)), n)  # Whole vectors of them are read and written.
    assigned = new_indices(rows, 1)
    assigned[0] = 0
    data = CompiledAssignment(rows, weights, shares, singles, origin, scale, labels, assigned)
    return data, _open_seeding(rows, blocks, shares)
