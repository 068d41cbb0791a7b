"""Quick fits for many k, each made from the one above by merging the cheapest clusters.

Coming down from too many centres misses far fewer small clusters than adding centres does, and needs one seeding.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from kentroid.algorithms.lloyd import Clustering
from kentroid.algorithms.solver import Plan, solve
from kentroid.kernels.randomness import Stream
from kentroid.rows.protocol import Assignment

Fits = dict[int, Clustering]
# A fit goes on from the one above, so it needs few steps. From `benchmarks/choosing_k.py mixtures`.
QUICK = Plan(max_iter=5, rough_iter=5)
ROUGH = Plan(max_iter=3, rough_iter=3, n_trials=2)  # Merging mends what so few trials and steps leave.


def merge_path(
    data: Assignment, ks: Iterable[int], plan: Plan, stream: Stream, start: Clustering | None = None
) -> Iterator[tuple[int, Clustering]]:
    """A fit for each k, the largest first. The rows must be in memory.

    The path comes down from `start`, or else from half as many seeds again as the largest k.
    """
    falling = sorted(ks, reverse=True)
    current = start or solve(data, max(falling[0], min(falling[0] * 3 // 2, data.rows.n_rows)), None, ROUGH, stream)
    for k in falling:
        current = solve(data, k, current.centers, plan, stream, weights=current.stats.weights)
        yield k, current


def make_falling(data: Assignment, fits: Fits, plan: Plan, stream: Stream) -> None:
    """Replace each fit that is worse than one with fewer clusters by that one, with centres added."""
    for fewer, k in pairwise(sorted(fits)):
        if fits[k].sse > fits[fewer].sse:
            centers = fits[fewer].centers
            added = np.resize(data.farthest(centers, k - fewer).rows, (k - fewer, data.rows.n_features))
            fits[k] = solve(data, k, np.concatenate([centers, added]), plan, stream)
