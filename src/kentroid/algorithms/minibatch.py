"""Mini-batch k-means: each step of Lloyd's loop sees one batch, and a centre is the mean of all rows it ever won."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kentroid.algorithms.coreset import coreset_of_size
from kentroid.algorithms.lloyd import reached, total_error
from kentroid.algorithms.seeding import plusplus
from kentroid.algorithms.solver import solve
from kentroid.algorithms.spec import FitSpec
from kentroid.algorithms.starts import SEARCH, starting_centers
from kentroid.kernels.randomness import Stream, next_seed
from kentroid.rows.dense import DenseRows
from kentroid.rows.host import HostRows
from kentroid.rows.objective import means
from kentroid.rows.protocol import ClusterStats

_ROWS_TO_REFINE = 8  # For each cluster. A smaller sample says too little about where the centres belong.
N_RANDOM_STARTS = 3
_FIRST_BATCHES = 8
_ROWS_PER_REASSIGNMENT = 10  # For each cluster.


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


def start(rows: HostRows, k: int, spec: FitSpec, size: int, stream: Stream) -> tuple[np.ndarray, Memory, float]:
    """The best of several starts on about `size` rows, a blank memory, and the features' mean variance."""
    sample = _sample(rows, k, size, spec.seeded, stream)
    best = None
    for _ in range(spec.n_starts(N_RANDOM_STARTS)):
        centers = plusplus(sample, k, stream) if spec.seeded else starting_centers(rows, k, spec.init, stream)
        found = reached(centers, assign_once(sample, centers)[1], 0, False, None)
        if best is None or found.sse < best.sse:
            best = found
    assert best is not None
    if spec.seeded and sample.n_rows >= _ROWS_TO_REFINE * k:
        best = solve(sample.assignment(), k, best.centers, SEARCH, stream)
    weight = best.stats.weights.sum()
    variance = total_error(sample, best) / weight / rows.n_features
    return best.centers, Memory(np.zeros(k), best.stats.weights / weight), variance


def assign_once(rows: HostRows, centers: np.ndarray) -> tuple[np.ndarray, ClusterStats]:
    """Labels and their statistics, without the preparations that repay only over many assignments."""
    labels = rows.predict(centers)
    return labels, rows.cluster_stats(labels, centers)


def step(
    batch: HostRows, centers: np.ndarray, memory: Memory, ratio: float, rng: np.random.Generator
) -> tuple[np.ndarray, float, float]:
    """Learn from one batch. Returns the new centres, their summed squared moves, and the batch's mean error before."""
    _, stats = assign_once(batch, centers)
    weight = stats.weights.sum()
    if not weight:
        return centers, 0.0, 0.0
    memory.counts += stats.weights
    memory.n_steps += 1
    memory.rows_since_reassignment += batch.n_rows
    centers, shift = means(batch, centers, stats.offsets, memory.counts)
    error = stats.errors.sum() / weight
    if ratio and (memory.n_steps == 1 or memory.rows_since_reassignment >= _ROWS_PER_REASSIGNMENT * len(centers)):
        memory.rows_since_reassignment = 0
        _reassign(batch, centers, memory, ratio, error, rng)
    return centers, shift, error


def descend_in_batches(
    data: HostRows,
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


def _sample(rows: HostRows, k: int, size: int, by_distance: bool, stream: Stream) -> HostRows:
    if by_distance:
        sample = coreset_of_size(rows.assignment(), k, stream, size).on_host()
    else:
        sample = rows if rows.n_rows <= size else rows.sample(max(size, 64) / rows.total_weight(), next_seed(stream))
    return sample if sample is not None and sample.total_weight() else rows


def _batches(rows: HostRows, size: int, rng: np.random.Generator) -> Iterator[HostRows]:
    """Rows drawn by weight, with replacement."""
    ends = None if rows.weights is None else np.cumsum(rows.weights)
    while True:
        uniforms = rng.random(size)
        if ends is None:
            yield rows.subset((uniforms * rows.n_rows).astype(np.intp), None)
        else:
            yield rows.subset(ends.searchsorted(uniforms * ends[-1], "right"), None)


def _reassign(
    batch: HostRows, centers: np.ndarray, memory: Memory, ratio: float, error: float, rng: np.random.Generator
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
        rows = batch.draw(len(idle), int(rng.integers(2**63))).rows
        idle = idle[: len(rows)]
        centers[idle], counts[idle], memory.shares[idle] = rows, counts[busy].min(), 0
