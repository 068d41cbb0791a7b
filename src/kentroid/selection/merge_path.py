"""Quick fits for many k, each made from the one above by merging the cheapest clusters.

Coming down from too many centres misses far fewer small clusters than adding centres does, and needs one seeding.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from kentroid.algorithms.descent import descend
from kentroid.algorithms.lloyd import Clustering
from kentroid.algorithms.seeding import plusplus
from kentroid.algorithms.split_merge import shrunk
from kentroid.rows.protocol import MemoryRows

Fits = dict[int, Clustering]
Settle = Callable[[np.ndarray], Clustering]  # From starting centres to a fit, to which the data is left assigned.
_FIRST_ITERATIONS = 3


def merge_path(
    data: MemoryRows, ks: Iterable[int], settle: Settle, rng: np.random.Generator
) -> Iterator[tuple[int, Clustering]]:
    """A fit for each k, the largest first."""
    falling = sorted(ks, reverse=True)
    seeds = plusplus(data, max(falling[0], min(falling[0] * 3 // 2, data.n_rows)), rng)
    current = descend(data, seeds, _FIRST_ITERATIONS)
    for k in falling:
        current = settle(shrunk(data, current, k) if k < len(current.centers) else current.centers)
        yield k, current


def make_falling(data: MemoryRows, fits: Fits, settle: Settle) -> None:
    """Replace each fit that is worse than one with fewer clusters by that one, with centres added."""
    for fewer, k in pairwise(sorted(fits)):
        if fits[k].sse > fits[fewer].sse:
            data.assign(fits[fewer].centers)
            added = np.resize(data.farthest(k - fewer).rows, (k - fewer, data.n_features))
            fits[k] = settle(np.concatenate([fits[fewer].centers, added]))
