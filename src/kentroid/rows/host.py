"""What all shards in this process's memory do alike: choose rows by distance or by chance."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from kentroid.kernels.threads import run_tasks, threads_worth
from kentroid.rows.protocol import ClusterStats, Picks

_PART = 1 << 16  # Rows handled at once. It is fixed, so that no result depends on the thread count.


def part_length(n_features: int) -> int:
    return min(_PART, max(256, _PART * 64 // n_features))


def count_changes(changed: np.ndarray, weights: np.ndarray | None) -> int:
    """`ClusterStats.changed`, from a flag for each row: rows without weight do not count."""
    return int(np.count_nonzero(changed if weights is None else changed & (weights > 0)))


def _highest(priorities: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest priorities above -inf, highest first."""
    least = np.partition(priorities, -count)[-count] if count < len(priorities) else -np.inf
    positions = np.flatnonzero((priorities >= least) & (priorities > -np.inf))
    return positions[np.argsort(-priorities[positions], kind="stable")[:count]]


class HostRows(ABC):
    centers: np.ndarray  # Of the last assignment.
    source_rows: Any
    spherical = False

    def __init__(self, X: Any, weights: np.ndarray | None, n_threads: int) -> None:
        self.X, self.weights, self.n_threads = X, weights, n_threads
        self.n_rows, self.n_features = X.shape
        self.dtype: np.dtype = X.dtype

    @abstractmethod
    def labels(self) -> np.ndarray: ...

    @abstractmethod
    def predict(self, centers: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def take(self, indices: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def squared_distances(self, first: int, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
        """From the rows that begin at `first` to the centres that `labels` names."""

    @abstractmethod
    def stats(self, labels: np.ndarray, centers: np.ndarray) -> ClusterStats:
        """The clusters that any labels make, without touching what `assign` remembers."""

    def in_memory(self) -> Self:
        return self

    def total_weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights.sum())

    def nearest(self, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        labels, distances = self.predict(centers), np.empty(self.n_rows)
        self._each_part(lambda part: np.copyto(distances[part], self._distances(part, labels, centers)))
        return labels, distances

    def sse(self, centers: np.ndarray) -> float:
        labels = self.predict(centers)
        return float(sum(self._each_part(lambda p: (self._distances(p, labels, centers) * self._weights(p)).sum())))

    def farthest(self, count: int) -> Picks:
        labels = self.labels()

        def distances(part: slice) -> np.ndarray:
            return np.where(self._weights(part) > 0, self._distances(part, labels, self.centers), -np.inf)

        indices, priorities = self._top(distances, count)
        return self._picks(indices, priorities, labels[indices])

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
                    return -waits / self._weights(part)

            indices, priorities = self._top(arrivals, count)
        return self._picks(indices, priorities, np.zeros(len(indices), np.int32))

    def sample(self, base: float, per_error: float, seed: int) -> Self:
        labels = self.labels() if per_error else None

        def choose(part: slice) -> tuple[np.ndarray, np.ndarray]:
            size = part.stop - part.start
            rates = base if labels is None else base + per_error * self._distances(part, labels, self.centers)
            weights = np.ones(size) if self.weights is None else self.weights[part]
            chances = rates * weights
            # The seed is a place in one stream, so rows draw the same numbers however they are split into blocks.
            uniforms = np.random.Generator(np.random.PCG64(0).advance(seed + part.start)).random(size)
            kept = np.flatnonzero(uniforms < chances)
            return kept + part.start, weights[kept] / np.minimum(chances[kept], 1)

        indices, weights = map(np.concatenate, zip(*self._each_part(choose), strict=True))
        return self.subset(indices, weights)

    def subset(self, indices: np.ndarray, weights: np.ndarray | None) -> Self:
        """These rows with these weights, as a shard of their own."""
        shard = type(self)(self.X[indices], weights, self.n_threads)
        shard.spherical, shard.source_rows = self.spherical, indices
        return shard

    def _top(self, priorities_of: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
        def best(part: slice) -> tuple[np.ndarray, np.ndarray]:
            priorities = priorities_of(part)
            positions = _highest(priorities, count)
            return positions + part.start, priorities[positions]

        indices, priorities = map(np.concatenate, zip(*self._each_part(best), strict=True))
        positions = _highest(priorities, count)
        return indices[positions], priorities[positions]

    def _picks(self, indices: np.ndarray, priorities: np.ndarray, labels: np.ndarray) -> Picks:
        weights = np.ones(len(indices)) if self.weights is None else self.weights[indices]
        return Picks(priorities, self.take(indices), weights, labels)

    def _weights(self, part: slice) -> Any:
        return 1.0 if self.weights is None else self.weights[part]

    def _distances(self, part: slice, labels: np.ndarray, centers: np.ndarray) -> np.ndarray:
        return self.squared_distances(part.start, labels[part], centers)

    def _each_part(self, task: Any) -> list[Any]:
        length = part_length(self.n_features)
        parts = [slice(start, min(start + length, self.n_rows)) for start in range(0, self.n_rows or 1, length)]
        threads = threads_worth(self.n_rows * (4 + self.n_features / 4), self.n_threads)
        return run_tasks(lambda index: task(parts[index]), len(parts), threads)
