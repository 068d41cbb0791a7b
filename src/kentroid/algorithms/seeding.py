"""Starting centres: greedy k-means++ (Arthur and Vassilvitskii) and random rows."""

import math
from typing import Any

import numpy as np

from kentroid.kernels.arena import new_indices, new_vector
from kentroid.kernels.centers import count_above
from kentroid.kernels.jit import portable
from kentroid.kernels.randomness import Stream, fill_uniforms, next_seed
from kentroid.rows.protocol import MemoryRows, Rows, Seeding


def random_rows(rows: Rows, k: int, stream: Stream) -> np.ndarray:
    """`k` rows drawn by weight without replacement, repeated only if too few have any weight."""
    drawn = rows.draw(k, next_seed(stream)).rows
    return drawn if len(drawn) == k else drawn[np.arange(k) % len(drawn)]


def plusplus(rows: MemoryRows, k: int, stream: Stream, n_trials: int = 0) -> np.ndarray:
    return rows.take(plusplus_indices(rows, rows.seeding(), k, n_trials, stream))


@portable
def plusplus_indices(rows: Any, seeding: Seeding, k: int, n_trials: int, stream: Stream) -> np.ndarray:
    """Each seed is the best of `n_trials` rows, drawn by weight times squared distance to the seeds. 0 means 2 + ln k.

    Candidates for several seeds are drawn and scored in one pass. One drawn before the latest seeds were chosen counts
    only with chance (its distance now) / (its distance then), which makes it a fair draw from the present distances.
    """
    n_trials = n_trials if n_trials else 2 + int(math.log(k))
    seeds = new_indices(rows, k)
    pool = seeding.draw(_uniforms(rows, 1, stream))
    seeding.offer(pool)
    seeding.accept(0)
    seeds[0] = pool[0]
    n_seeds, n_tried, leader = 1, 0, -1
    while n_seeds < k:
        size = min(seeding.pool_size, 2 * n_trials * (k - n_seeds))
        last_pool = pool
        pool = seeding.draw(_uniforms(rows, size, stream))
        distances_then = seeding.distances(pool)
        if not count_above(distances_then, 0.0):  # Every row lies on a seed.
            for at in range(n_seeds, k):
                seeds[at] = seeds[at - n_seeds]
            break
        if leader >= 0:  # The best trial so far for a seed that the last pool left open.
            pool[0] = last_pool[leader]
            leader = 0
        seeding.offer(pool)
        best_gain = seeding.gain(0) if leader == 0 else 0.0
        chances = _uniforms(rows, size, stream)
        distances = distances_then
        for slot in range(leader + 1, size):
            if distances[slot] <= chances[slot] * distances_then[slot]:
                continue
            gain = seeding.gain(slot) if n_trials > 1 else 0.0
            if leader < 0 or gain > best_gain:
                leader, best_gain = slot, gain
            n_tried += 1
            if n_tried == n_trials:
                seeds[n_seeds] = pool[leader]
                n_seeds += 1
                if n_seeds == k:
                    break
                seeding.accept(leader)
                distances = seeding.distances(pool)
                n_tried, leader = 0, -1
    return seeds


@portable
def _uniforms(rows: Any, count: int, stream: Stream) -> np.ndarray:
    uniforms = new_vector(rows, count)
    fill_uniforms(next_seed(stream), uniforms)
    return uniforms
