"""Starting centres: greedy k-means++ and random rows."""

import math

import numpy as np

from kentroid.rows.protocol import MemoryRows, Rows


def next_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def random_rows(data: Rows, k: int, rng: np.random.Generator) -> np.ndarray:
    """`k` rows drawn by weight without replacement, repeated only if too few have any weight."""
    rows = data.draw(k, next_seed(rng)).rows
    return rows if len(rows) == k else rows[np.arange(k) % len(rows)]


def plusplus_indices(data: MemoryRows, k: int, rng: np.random.Generator, trials: int | None = None) -> np.ndarray:
    """Greedy k-means++: each seed is the best of `trials` rows, drawn by weight times squared distance to the seeds.

    Candidates for several seeds are drawn and scored in one pass. One drawn before the latest seeds were chosen counts
    only with chance (its distance now) / (its distance then), which makes it a fair draw from the present distances.
    """
    trials = trials or 2 + int(math.log(k))
    state = data.seeding()
    pool = state.draw(rng.random(1))
    state.offer(pool)
    state.accept(0)
    seeds, wanted, leader = [pool[0]], trials, None
    while len(seeds) < k:
        size = min(state.pool_size, 2 * trials * (k - len(seeds)))
        uniforms = rng.random((2, size))
        last_pool, pool = pool, state.draw(uniforms[0])
        thresholds = uniforms[1] * state.distances(pool)
        if not thresholds.any():  # Every row lies on a seed.
            return np.resize(seeds, k)
        slots: list[int] = []
        if leader is not None:  # The best trial so far for a seed that the last pool left open.
            pool[0], slots = last_pool[leader], [0]
        state.offer(pool)
        used = len(slots)
        while len(seeds) < k:
            fair = ((state.distances(pool) > thresholds)[used:].nonzero()[0][:wanted] + used).tolist()
            slots, wanted = slots + fair, wanted - len(fair)
            leader = slots[state.gains()[slots].argmax()] if slots else None
            if wanted or leader is None:
                break
            seeds.append(pool[leader])
            if len(seeds) < k:
                state.accept(leader)
            used, slots, wanted = fair[-1] + 1, [], trials
    return np.array(seeds)


def plusplus(data: MemoryRows, k: int, rng: np.random.Generator) -> np.ndarray:
    return data.take(plusplus_indices(data, k, rng))
