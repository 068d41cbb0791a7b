"""What all rows in the CPU's memory do alike: choose some of them by distance or by chance."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from kentroid.kernels.randomness import keep_by_chance
from kentroid.kernels.threads import run_tasks, threads_worth
from kentroid.rows.buffers import NO_WEIGHTS
from kentroid.rows.objective import EUCLIDEAN, Objective
from kentroid.rows.protocol import Assignment, ClusterStats, MemoryRows, Picks, Sample

T = TypeVar("T")
ByPart = Callable[[slice], np.ndarray]  # A number for each row of a part.
_PART = 1 << 16  # Rows handled at once. It is fixed, so that no result depends on the thread count.


def count_changes(changed: np.ndarray, weights: np.ndarray | None) -> int:
    """`ClusterStats.changed`, from a flag for each row: rows without weight do not count."""
    return int(np.count_nonzero(changed if weights is None else changed & (weights > 0)))


class HostRows(MemoryRows):
    def __init__(self, X: Any, weights: np.ndarray | None, n_threads: int, objective: Objective = EUCLIDEAN) -> None:
        self.X, self.weights, self.n_threads, self.objective = X, weights, n_threads, objective
        self.n_rows, self.n_features = X.shape
        self.dtype = X.dtype

    @abstractmethod
    def squared_distances(self, first: int, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """From the rows that begin at `first` to the centres that `labels` names."""

    @abstractmethod
    def cluster_stats(self, labels: np.ndarray, centers: np.ndarray) -> ClusterStats:
        """The clusters that any labels make."""

    def on_host(self) -> Self:
        return self

    def total_weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights.sum())

    def nearest(self, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, distances = self.predict(centers), np.empty(self.n_rows)
        measure = self.distances_by_part(labels, centers)
        self._each_part(lambda part: np.copyto(distances[part], measure(part)))
        return labels, distances

    def sse(self, centers: np.ndarray) -> float:
        measure = self.distances_by_part(self.predict(centers), centers)
        return float(sum(self._each_part(lambda part: (measure(part) * self.weights_of(part)).sum())))

    def draw(self, count: int, seed: int) -> Picks:
        # Each row waits an exponential time at the rate of its weight, and the first to arrive are drawn.
        if self.weights is None:
            rng, count = np.random.default_rng(seed), min(count, self.n_rows)
            indices = rng.choice(self.n_rows, count, replace=False)
            priorities = (rng.standard_exponential(count) / np.arange(-self.n_rows, count - self.n_rows)).cumsum()
        else:

            def arrivals(part: slice) -> np.ndarray:
                waits = np.random.default_rng(seed + part.start).standard_exponential(part.stop - part.start)
                with np.errstate(divide="ignore", over="ignore"):
                    return -waits / self.weights_of(part)

            indices, priorities = self.highest(arrivals, count)
        return self.picks(indices, priorities, np.zeros(len(indices), np.int32))

    def sample(self, rate: float, seed: int) -> Self:
        indices, weights, _ = self.keep_by_chance(lambda part: np.zeros(part.stop - part.start), rate, 0, seed)
        return self.subset(indices, weights)

    def subset(self, indices: Any, weights: np.ndarray | None) -> Self:
        subset = type(self)(self.X[indices], weights, self.n_threads, self.objective)
        subset.source_rows = indices
        return subset

    def keep_by_chance(self, distances_of: ByPart, base: float, per_error: float, seed: int) -> list[np.ndarray]:
        """The numbers, new weights and distances of the rows that `Assignment.sample` keeps."""

        def choose(part: slice) -> tuple[np.ndarray, ...]:
            distances = distances_of(part)
            weights = NO_WEIGHTS if self.weights is None else self.weights[part]
            kept, new_weights = np.empty(len(distances), np.int64), np.empty(len(distances))
            # The seed is a place in one stream, so rows draw the same numbers however they are split into blocks.
            count = keep_by_chance(seed + part.start, base, per_error, distances, weights, kept, new_weights)
            return kept[:count] + part.start, new_weights[:count].copy(), distances[kept[:count]]

        return [np.concatenate(field) for field in zip(*self._each_part(choose), strict=True)]

    def highest(self, priorities_of: ByPart, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The `count` rows with the highest priorities above -inf, and those priorities."""

        def best(part: slice) -> tuple[np.ndarray, np.ndarray]:
            priorities = priorities_of(part)
            positions = _highest(priorities, count)
            return positions + part.start, priorities[positions]

        indices, priorities = map(np.concatenate, zip(*self._each_part(best), strict=True))
        positions = _highest(priorities, count)
        return indices[positions], priorities[positions]

    def picks(self, indices: np.ndarray, priorities: np.ndarray, labels: np.ndarray) -> Picks:
        weights = np.ones(len(indices)) if self.weights is None else self.weights[indices]
        return Picks(priorities, self.take(indices), weights, labels)

    def weights_of(self, part: slice) -> Any:
        return 1.0 if self.weights is None else self.weights[part]

    def distances_by_part(self, labels: np.ndarray, centers: np.ndarray) -> ByPart:
        return lambda part: self.squared_distances(part.start, labels[part], centers)

    def _each_part(self, task: Callable[[slice], T]) -> list[T]:
        length = min(_PART, max(256, _PART * 64 // self.n_features))
        parts = [slice(start, min(start + length, self.n_rows)) for start in range(0, self.n_rows or 1, length)]
        threads = threads_worth(self.n_rows * (4 + self.n_features / 4), self.n_threads)
        return run_tasks(lambda index: task(parts[index]), len(parts), threads)


class HostAssignment(Assignment):
    rows: HostRows

    def _farthest(self, count: int) -> Picks:
        rows, labels = self.rows, self._labels()
        measure = rows.distances_by_part(labels, self.centers)
        indices, distances = rows.highest(lambda p: np.where(rows.weights_of(p) > 0, measure(p), -np.inf), count)
        return rows.picks(indices, distances, labels[indices])

    def _sample(self, base: float, per_error: float, seed: int) -> Sample:
        rows, labels = self.rows, self._labels()
        measure = rows.distances_by_part(labels, self.centers)
        indices, weights, distances = rows.keep_by_chance(measure, base, per_error, seed)
        return Sample(rows.subset(indices, weights), labels[indices], distances)


class PlainAssignment(HostAssignment):
    """Keeps only the labels, and sums the clusters anew each time."""

    _last_labels = np.array([-1], np.int32)  # Before the first assignment, it differs from every label.

    def _label(self) -> np.ndarray:
        """A new array of labels for `centers`."""
        return self.rows.predict(self.centers)

    def _assign(self) -> ClusterStats:
        labels = self._label()
        changed = count_changes(labels != self._last_labels, self.rows.weights)
        self._last_labels = labels
        return self.rows.cluster_stats(labels, self.centers)._replace(changed=changed)

    def _renumber(self, order: np.ndarray) -> None:
        self._last_labels = np.argsort(order).astype(np.int32)[self._last_labels]

    def _labels(self) -> np.ndarray:
        return self._last_labels.copy()


def _highest(priorities: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest priorities above -inf, highest first."""
    least = np.partition(priorities, -count)[-count] if count < len(priorities) else -np.inf
    positions = np.flatnonzero((priorities >= least) & (priorities > -np.inf))
    return positions[np.argsort(-priorities[positions], kind="stable")[:count]]
