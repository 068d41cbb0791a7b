"""Dense rows so few that Python's own time would be most of a fit, which therefore runs as one compiled call.

There the NamedTuples of this module stand in for `Rows` and `Assignment`, with the methods that portable code calls.
When Python must run the fit, because it is watched or checkpointed, `SmallRows` gives the same bits: labels are exact
either way, and sums and seeds come from the same kernels.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kentroid.kernels.arena import fill, head, new_indices, new_labels, new_singles, new_table, new_vector
from kentroid.kernels.exact import RowBytes, labelled_distances, value
from kentroid.kernels.jit import portable
from kentroid.kernels.lanes import BLOCK
from kentroid.kernels.ordering import argsort
from kentroid.kernels.packed import SPAN, add_seed, gain_of_seed, gather, label_blocks, pack_rows, total_potentials
from kentroid.kernels.randomness import draw_rows, keep_by_chance
from kentroid.kernels.simd import address_of
from kentroid.rows.assigner import Assigner
from kentroid.rows.buffers import NO_WEIGHTS
from kentroid.rows.dense import DenseRows, dense_cluster_stats
from kentroid.rows.host import PlainAssignment
from kentroid.rows.narrow import row_cost
from kentroid.rows.protocol import ClusterStats, Move, Picks, Sample, Seeding, step_to_means
from kentroid.rows.rescaling import refuse_unusable

# Past these, bounds and threads save more than Python costs. From `benchmarks/small.py crossover`.
_MOST_NANOSECONDS = 100_000  # Of one assignment.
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
        return _open_seeding(self, _pack(self, NO_WEIGHTS if self.weights is None else self.weights))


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


class Packed(NamedTuple):
    """What `pack_rows` makes of the rows."""

    weights: np.ndarray  # As they were given. Empty if all are 1.
    shares: np.ndarray
    singles: np.ndarray
    origin: np.ndarray
    scale: float
    ordinary: bool


class SmallSeeding(NamedTuple):
    """A candidate's gain is worked out only if it is asked for."""

    rows: Any
    packed: Packed
    closest: np.ndarray
    rough: np.ndarray
    pool: np.ndarray  # The candidates, and then the number of seeds so far.
    pool_size: int

    @portable
    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        totals, indices = new_vector(self.rows, -(-len(self.closest) // SPAN)), new_indices(self.rows, len(uniforms))
        total_potentials(self.closest, self.packed.weights, totals)
        draw_rows(self.closest, self.packed.weights, totals, SPAN, uniforms, indices)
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
        return gain_of_seed(self.packed.singles, self.rows.n_features, self.packed.shares, self.rough, self.pool[slot])

    @portable
    def accept(self, slot: int) -> None:
        if not self.pool[self.pool_size]:
            fill(self.closest, np.inf)
        self.pool[self.pool_size] += 1
        row = new_indices(self.rows, 1)
        row[0] = self.pool[slot]
        add_seed(
            self.rows.cells,
            self.packed.singles,
            self.packed.scale,
            self.rows.take(row),
            row[0],
            self.closest,
            self.rough,
        )


@portable
def _pack(rows: Any, weights: np.ndarray) -> Packed:
    padded = rows.n_rows + -rows.n_rows % BLOCK
    shares, singles = new_singles(rows, padded), new_singles(rows, padded * rows.n_features)
    origin = new_vector(rows, rows.n_features)
    scale, ordinary = pack_rows(rows.cells, rows.n_rows, weights, origin, singles, shares)
    return Packed(weights, shares, singles, origin, scale, ordinary)


@portable
def _open_seeding(rows: Any, packed: Packed) -> SmallSeeding:
    closest, rough = new_vector(rows, rows.n_rows), new_singles(rows, len(packed.shares))
    fill(closest, 1.0)  # The first draw goes by weight alone.
    fill(rough, 0.0)
    fill(head(rough, rows.n_rows), np.inf)
    pool = new_indices(rows, _POOL_SIZE + 1)
    pool[_POOL_SIZE] = 0
    return SmallSeeding(rows, packed, closest, rough, pool, _POOL_SIZE)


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
    packed: Packed
    labels: np.ndarray
    assigned: np.ndarray  # One cell: the address of the last centres, which the arena never gives to others.
    allows_momentum: bool

    @portable
    def assign(self, centers: np.ndarray) -> ClusterStats:
        rows, (weights, _, singles, origin, scale, _) = self.rows, self.packed
        scratch = new_singles(rows, len(centers) * (rows.n_features + 1))
        changed = label_blocks(rows.cells, singles, origin, scale, weights, centers, scratch, self.labels)
        self.assigned[0] = address_of(centers)
        return dense_cluster_stats(rows, weights, self.labels, centers, changed)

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
        for row in range(len(self.packed.weights)):
            distances[row] = distances[row] if self.packed.weights[row] > 0 else -1.0
        order = head(argsort(rows, distances, -1.0), count)
        count = len(order)
        priorities, weights, labels = new_vector(rows, count), new_vector(rows, count), new_labels(rows, count)
        for i in range(count):
            priorities[i], labels[i] = distances[order[i]], self.labels[order[i]]
            weights[i] = self.packed.weights[order[i]] if len(self.packed.weights) else 1.0
        return Picks(priorities, rows.take(order), weights, labels)

    @portable
    def sample(self, centers: np.ndarray, base: float, per_error: float, seed: int) -> Sample:
        rows, distances = self.rows, self.distances(centers)
        kept = new_indices(rows, rows.n_rows)
        count = keep_by_chance(
            seed, base, per_error, distances, self.packed.weights, kept, new_vector(rows, rows.n_rows)
        )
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
    packed = _pack(rows, weights)
    labels = head(new_labels(rows, len(packed.shares)), n)  # Whole vectors of them are read and written.
    assigned = new_indices(rows, 1)
    assigned[0] = 0
    return CompiledAssignment(rows, packed, labels, assigned, True), _open_seeding(rows, packed)
