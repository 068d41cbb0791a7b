"""Lloyd's iterations with momentum, which cross long shallow valleys in far fewer steps.

The generators here start with `data` assigned to the clustering that they are given, and have it assigned to the
latest one at each pause and at their end.
"""

from collections.abc import Iterator

import numpy as np

from kentroid.algorithms.lloyd import Clustering, lloyd, means, total_error
from kentroid.shards.protocol import Shard

MOMENTUM = 0.8
LOOSE = 0.01  # A gain below this share of an average cluster's error decides nothing.


def assigned(data: Shard, centers: np.ndarray) -> Clustering:
    return Clustering(centers, data.assign(centers), 0, converged=False)


def descend(data: Shard, centers: np.ndarray, max_iter: int) -> Clustering:
    """Roughly settle `centers`, and leave `data` assigned to the result."""
    current = assigned(data, centers)
    for current in rough_steps(data, current, max_iter):  # noqa: B020, B007
        pass
    return current


def rough_steps(data: Shard, start: Clustering, max_iter: int) -> Iterator[Clustering]:
    """Ever better clusterings, while each gains enough to matter in a comparison of local minima."""
    sse = start.sse
    for current in _steps(data, start, -1, 0):
        yield current
        gain, sse = sse - current.sse, current.sse
        if current.n_iter >= max_iter or gain <= LOOSE * sse / len(current.centers):
            return


def final_steps(data: Shard, start: Clustering, tol: float) -> Iterator[Clustering]:
    """Ever better clusterings, until Lloyd's stopping rule holds and a step also saves at most `tol` of the SSE.

    The rule alone would end a fit too soon when clusters are tiny beside the distances between them.
    """
    variance = total_error(start.centers, start.tally) / start.weights.sum() / data.n_features
    return _steps(data, start, tol * variance if tol else -1, tol)


def _steps(data: Shard, current: Clustering, least_shift: float, least_gain: float) -> Iterator[Clustering]:
    last, streak, n_iter, sse, slow, converged = current.centers, 0, 0, current.sse, False, current.converged
    while not converged:
        centers, tally = current.centers, current.tally
        if not tally.weights.all():
            repaired = lloyd(data, centers, 1, 0)
            centers, tally, streak, converged = repaired.centers, repaired.tally, 0, not repaired.sse < sse
        else:
            plain, shift = means(data, centers, tally)
            settled = slow and shift <= least_shift
            pushed, returned = streak > 0 and not settled, False
            if pushed:
                push = (plain - last) * (min(MOMENTUM, streak / (streak + 2)) * tally.weights)[:, None]
                centers = means(data, centers, tally._replace(offsets=tally.offsets + push))[0]
                tally = data.assign(centers)
                # With the same labels the means are better. Otherwise `changed` will count from the failed push.
                pushed, returned = tally.changed > 0 and tally.errors.sum() < sse, tally.changed > 0
            if not pushed:
                centers, tally, streak = plain, data.assign(plain), 0
            converged = settled or not (tally.changed or returned)
            last, streak = plain, streak + 1
        n_iter += 1
        current = Clustering(centers, tally, n_iter, converged)
        slow, sse = sse - current.sse <= least_gain * sse, current.sse
        yield current
