"""Which clusters to split, and toward which of the rows that were drawn by their error."""

import math

import numpy as np

from kentroid.kernels.jit import F64, I32, I64, kernel
from kentroid.kernels.randomness import uniform_at

_RARITY = 6  # Fewer than exp(-_RARITY) of a round Gaussian's rows count as strays, by Laurent and Massart's bound.
_LEAST_STEP = 0.3  # Over the root of the features: the share of the way to a row at which a cluster is halved.
_TINY = float(np.finfo(float).tiny)


@kernel
def classify_draws(
    labels: I32, distances: F64, weights: F64, errors: F64, d: int, error_per_draw: float,
    remoteness: F64, splits: I64, promises: F64,
) -> None:  # fmt: skip
    """Fill in each draw's squared distance over its cluster's mean one, its split, and what each split promises.

    Split j halves cluster j. Split k + j goes to its strays, which saves more of their error.
    """
    k, stray_limit = len(weights), 1 + 2 * math.sqrt(_RARITY / d) + 2 * _RARITY / d
    for j in range(k):
        promises[j], promises[k + j] = errors[j], 0.0
    for i in range(len(labels)):
        j = labels[i]
        remoteness[i] = max(distances[i], _TINY) / max(errors[j] / weights[j], _TINY)
        splits[i] = j
        if remoteness[i] > stray_limit:
            splits[i] = k + j
            promises[j] -= error_per_draw
            promises[k + j] += 2 * error_per_draw


@kernel
def pick_draws(
    seed: int, remoteness: F64, splits: I64, ranking: I64, d: int, totals: F64, favourites: I64,
    picks: I64, parents: I64, shares: F64,
) -> None:  # fmt: skip
    """Pick a draw for each of the best splits, with its cluster and the share of the way to it for a new centre.

    Remote draws are likelier. If too few splits have any, other draws fill in. `totals` and `favourites` are scratch.
    """
    for split in range(len(ranking)):
        totals[split], favourites[split] = 0.0, -1
    for i in range(len(splits)):  # Weighted reservoir sampling.
        weight = remoteness[i] * remoteness[i]
        totals[splits[i]] += weight
        if uniform_at(seed + i) * totals[splits[i]] <= weight:
            favourites[splits[i]] = i
    rank = 0
    for at in range(len(picks)):
        while rank < len(ranking) and favourites[ranking[rank]] < 0:
            rank += 1
        pick = favourites[ranking[rank]] if rank < len(ranking) else (seed + at) % len(splits)
        rank += 1
        picks[at], parents[at] = pick, splits[pick] % (len(ranking) // 2)
        shares[at] = max(1 - 1 / remoteness[pick], _LEAST_STEP / math.sqrt(d))
