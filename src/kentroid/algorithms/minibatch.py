"""Mini-batch k-means: each step of Lloyd's loop sees one batch, and a centre is the mean of all rows it ever won."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.breathing import FIRST_ITERATIONS, refine
from kentroid.algorithms.coreset import coreset_of_size
from kentroid.algorithms.descent import descend
from kentroid.algorithms.fit import checked_centers
from kentroid.algorithms.lloyd import means, total_error
from kentroid.algorithms.seeding import next_seed, plusplus, random_rows
from kentroid.rows.dense import DenseRows
from kentroid.rows.host import HostRows
from kentroid.rows.protocol import ClusterStats, MemoryRows, Rows

_ROWS_TO_REFINE = 8  # For each cluster. A smaller sample says too little about where the centres belong.
_FIRST_BATCHES = 8
_POOL_CELLS = 1 << 25  # Batches of data that is not in memory come from a sample of this size.


@dataclass
class Memory:
    """What the steps so far leave for the next, apart from the centres."""

    counts: np.ndarray  # The weight that each centre has won.
    shares: np.ndarray  # Each centre's share of the weight at the start. It speaks for groups that batches miss.
    n_steps: int = 0
    rows_since_reassignment: int = 0


class Stopping(NamedTuple):
    n_steps: int
    least_shift: float
    patience: int | None


def start(
    data: Rows, k: int, init: Any, n_init: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, Memory, float]:
    """The best of `n_init` starts on about `size` rows, a blank memory, and the features' mean variance."""
    seeded = isinstance(init, str) and init == "k-means++"
    sample = coreset_of_size(data, k, rng, size) if seeded else _uniform_sample(data, size, rng)
    if not sample.total_weight():
        sample = _uniform_sample(data, data.n_rows, rng)

    def candidate() -> np.ndarray:
        if isinstance(init, str):
            return plusplus(sample, k, rng) if seeded else random_rows(data, k, rng)
        return checked_centers(init(k) if callable(init) else init, data, k)

    starts = ((centers := candidate(), assign_once(sample, centers)[1]) for _ in range(n_init))
    centers, stats = min(starts, key=lambda pair: pair[1].errors.sum())
    if seeded and sample.n_rows >= _ROWS_TO_REFINE * k:
        settled = refine(sample, descend(sample, centers, FIRST_ITERATIONS), rng)
        centers, stats = settled.centers, settled.stats
    weight = stats.weights.sum()
    return centers, Memory(np.zeros(k), stats.weights / weight), total_error(centers, stats) / weight / data.n_features


def assign_once(data: Rows, centers: np.ndarray) -> tuple[Any, ClusterStats]:
    """Labels and their stats, without the preparations that repay only over many assignments."""
    if isinstance(data, HostRows):
        return (labels := data.predict(centers)), data.stats(labels, centers)
    stats = data.assign(centers)
    return data.labels(), stats


def step(
    batch: Rows, centers: np.ndarray, memory: Memory, ratio: float, rng: np.random.Generator
) -> tuple[np.ndarray, float, float]:
    """Learn from one batch. Returns the new centres, their summed squared moves, and the batch's mean error before."""
    stats = assign_once(batch, centers)[1]
    if not (weight := stats.weights.sum()):
        return centers, 0.0, 0.0
    memory.counts += stats.weights
    memory.n_steps += 1
    memory.rows_since_reassignment += batch.n_rows
    (centers, shift), error = means(batch, centers, stats._replace(weights=memory.counts)), stats.errors.sum() / weight
    if ratio and (memory.n_steps == 1 or memory.rows_since_reassignment >= 10 * len(centers)):
        memory.rows_since_reassignment = 0
        _reassign(batch, centers, memory, ratio, error, rng)
    return centers, shift, error


def descend_in_batches(
    data: Rows,
    centers: np.ndarray,
    memory: Memory,
    batch_size: int,
    ratio: float,
    stopping: Stopping,
    rng: np.random.Generator,
    report: Callable[[str], Any] | None = None,
) -> tuple[np.ndarray, float]:
    """Step through random batches, with scikit-learn's stopping rules. Returns the centres and their mean error."""
    smoothing, average, lowest, stalled = min(1, 2 * batch_size / (data.n_rows + 1)), 0.0, np.inf, 0
    for count, batch in zip(range(1, stopping.n_steps + 1), _batches(data, batch_size, rng), strict=False):
        centers, shift, error = step(batch, centers, memory, ratio, rng)
        average = error if count <= 2 else average + smoothing * (error - average)
        if count <= min(_FIRST_BATCHES, 1 / smoothing) and error > average:
            average, lowest = error, np.inf  # One lucky batch would set a mark that the slow average cannot beat.
        progress = f"step {count}/{stopping.n_steps}"
        if report:
            report(f"Minibatch {progress}: mean batch inertia: {error}, ewa inertia: {average}")
        if count == 1:  # The first error is that of the start.
            continue
        lowest, stalled = (average, 0) if average < lowest else (lowest, stalled + 1)
        settled = stopping.least_shift > 0 and shift <= stopping.least_shift
        if settled or (stopping.patience is not None and stalled >= stopping.patience):
            if report:
                reason = "small centers change" if settled else "lack of improvement in inertia"
                report(f"Converged ({reason}) at {progress}")
            break
    return centers, average


def _uniform_sample(data: Rows, size: int, rng: np.random.Generator) -> MemoryRows:
    whole = data.in_memory()
    if whole is not None and data.n_rows <= size:
        return whole
    return data.sample(max(size, 64) / data.total_weight(), 0, next_seed(rng))


def _batches(data: Rows, size: int, rng: np.random.Generator) -> Iterator[MemoryRows]:
    """Rows drawn by weight, with replacement."""
    pool = data.in_memory() or _uniform_sample(data, max(size, _POOL_CELLS // data.n_features), rng)
    ends = None if pool.weights is None else np.cumsum(pool.weights)
    while True:
        uniforms = rng.random(size)
        if ends is None:
            yield pool.subset((uniforms * pool.n_rows).astype(np.intp), None)
        else:
            yield pool.subset(ends.searchsorted(uniforms * ends[-1], "right"), None)


def _reassign(
    batch: Rows, centers: np.ndarray, memory: Memory, ratio: float, error: float, rng: np.random.Generator
) -> None:
    """Move the centres with under `ratio` times the largest count to random rows, unless they would be missed."""
    counts = memory.counts
    busy = counts >= min(ratio, 1) * counts.max()
    if busy.all():
        return
    starved = np.flatnonzero(~busy)
    gaps = DenseRows(centers[starved], None, batch.n_threads).nearest(centers[busy])[1]
    # A rare group far from all others costs more to lose than a new centre gains by halving an average cluster.
    losses = np.maximum(counts / counts.sum(), memory.shares)[starved] * gaps
    idle = starved[losses <= error / len(centers) / 4]
    idle = idle[np.argsort(counts[idle], kind="stable")[: (batch.n_rows + 1) // 2]]
    if len(idle):
        rows = batch.draw(len(idle), next_seed(rng)).rows
        idle = idle[: len(rows)]
        centers[idle], counts[idle], memory.shares[idle] = rows, counts[busy].min(), 0
