"""Lloyd's iterations with momentum, which cross long shallow valleys in far fewer steps."""

from collections.abc import Iterator

import numpy as np

from kentroid.algorithms.lloyd import Clustering, lloyd, means
from kentroid.shards.protocol import Shard

MOMENTUM = 0.8


def descent(data: Shard, start: Clustering) -> Iterator[Clustering]:
    """Ever better clusterings, until no label changes. `data` is assigned to `start`, and then to each in turn."""
    current, last, streak = start, start.centers, 0
    while True:
        centers, tally, n_iter = current.centers, current.tally, current.n_iter
        if not tally.weights.all():
            repaired = lloyd(data, centers, 1, 0)
            if not repaired.sse < current.sse:
                data.assign(centers)
                return
            current, last, streak = repaired, repaired.centers, 0
            current.n_iter = n_iter + 1
            yield current
            continue
        plain = means(data, centers, tally)[0]
        trial = plain
        if streak:
            push = (plain - last) * (min(MOMENTUM, streak / (streak + 2)) * tally.weights)[:, None]
            trial = means(data, centers, tally._replace(offsets=tally.offsets + push))[0]
        found = data.assign(trial)
        streak += 1
        if trial is not plain and (found.changed == 0 or not found.errors.sum() < current.sse):
            trial, found, streak = plain, data.assign(plain)._replace(changed=1), 0
        last = plain
        current = Clustering(trial, found, current.n_iter + 1, found.changed == 0)
        yield current
        if current.converged:
            return


def descend(data: Shard, centers: np.ndarray, max_iter: int, least_gain: float) -> Clustering:
    """Descend from `centers` until an iteration saves less than `least_gain` times the error of an average cluster."""
    current = Clustering(centers, data.assign(centers), 0, converged=False)
    sse = current.sse
    for current in descent(data, current):  # noqa: B020
        gain, sse = sse - current.sse, current.sse
        if current.n_iter >= max_iter or gain <= least_gain * sse / len(centers):
            break
    return current
