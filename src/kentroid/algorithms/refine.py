"""Leave a local minimum by breathing: add centres where the error is, let them settle, and merge the least useful."""

from collections.abc import Iterator

import numpy as np

from kentroid.algorithms.descent import LOOSE, descend
from kentroid.algorithms.lloyd import Clustering
from kentroid.algorithms.moves import Splitter, cheapest_merges, shrunk
from kentroid.shards.protocol import Shard

_PLAUSIBLE = 0.5
_GROWN_ITERATIONS = 3
_SHRUNK_ITERATIONS = 12
FIRST_ITERATIONS = 20
_PATIENCE = 3
_BUDGET = 150
DIV=2


def grow(data: Shard, clustering: Clustering, k: int, rng: np.random.Generator) -> Clustering:
    """A roughly settled clustering with `k` centres, from one with fewer. `data` is left assigned to it."""
    data.assign(clustering.centers)
    spare = min(len(clustering.centers), 4, data.n_rows - k)
    return _breathe(data, Splitter(data, clustering, rng).grown(k - len(clustering.centers) + spare), k)


def refine(data: Shard, clustering: Clustering, rng: np.random.Generator) -> Clustering:
    """The best that breathing finds. `data` must be assigned to `clustering`, and is left assigned to the result."""
    return [clustering, *improvements(data, clustering, rng)][-1]


def improvements(data: Shard, best: Clustering, rng: np.random.Generator) -> Iterator[Clustering]:
    """Ever better clusterings. `data` must be assigned to `best`, and is assigned to the latest at each pause."""
    k, spent, failures = len(best.centers), 0, 0
    depth, splitter = min(k + 2, data.n_rows - k), None
    while k > 1 and depth and best.sse > 0 and failures < _PATIENCE and spent < _BUDGET:
        if splitter is None:
            cheapest = cheapest_merges(best.centers, best.weights, data.n_threads)[0].min()
            plausible = int(np.count_nonzero(best.tally.errors > _PLAUSIBLE * cheapest))
            if not plausible:
                return
            splitter = Splitter(data, best, rng)
        depth = min(depth, plausible + 2)
        found = _breathe(data, splitter.grown(depth), k)
        spent += found.n_iter + 2
        gain = best.sse - found.sse
        if gain > 1e-9 * best.sse:
            best, splitter = found, None
            yield best
        if gain < LOOSE * best.sse / k:
            failures += depth <= 4
            depth = max(2, depth // DIV)
    if splitter is not None:
        data.assign(best.centers)


def _breathe(data: Shard, grown: np.ndarray, k: int) -> Clustering:
    full = descend(data, grown, _GROWN_ITERATIONS)
    found = descend(data, shrunk(data, full, k), _SHRUNK_ITERATIONS)
    found.n_iter += full.n_iter
    return found
