"""Lloyd's iterations with momentum, which cross long shallow valleys in far fewer steps.

The generators here start with `data` assigned to the clustering that they are given, and have it assigned to the
latest one at each pause and at their end.
"""

import math
from collections.abc import Iterator

import numpy as np

from kentroid.algorithms.lloyd import Clustering, Move, assigned, iterations, least_shift, means
from kentroid.rows.protocol import ClusterStats, Repair, Rows

MOMENTUM = 0.8
LOOSE = 0.01  # A gain below this share of an average cluster's error decides nothing.


class _PushedMove(Move):
    """Goes past the means, along their last move, and falls back on them if that does not lower the SSE."""

    def __init__(self, data: Rows, start: Clustering, least_shift: float, least_gain: float) -> None:
        super().__init__(data, least_shift)
        self._least_gain, self._last_means, self._streak, self._last_sse = least_gain, start.centers, 0, math.inf

    def __call__(
        self, centers: np.ndarray, stats: ClusterStats, repair: Repair | None
    ) -> tuple[np.ndarray, ClusterStats]:
        data, sse, last, streak = self.data, stats.errors.sum(), self._last_means, self._streak
        slow, self._last_sse, self._streak = self._last_sse - sse <= self._least_gain * sse, sse, 0
        if repair is not None:
            return super().__call__(centers, stats, repair)
        plain, shift = means(data, centers, stats)
        self.settled, self._last_means, strayed = slow and shift <= self.least_shift, plain, 0
        if streak and not self.settled:
            # As a stats, the push takes one array of the centres' size. Three would outlast a step on a GPU.
            damping = (stats.weights > 0) / min(MOMENTUM, streak / (streak + 2))
            centers = means(data, plain, ClusterStats(plain - last, damping, stats.errors, 0))[0]
            stats = data.assign(centers)
            if stats.changed and stats.errors.sum() < sse:  # With the same labels the means are better.
                self._streak = streak + 1
                return centers, stats
            strayed = stats.changed
        self._streak, stats = 1, data.assign(plain)
        # After a failed push `changed` counts from there, so 0 would not show that the labels stood still.
        return plain, stats._replace(changed=stats.changed or strayed)


def descend(data: Rows, centers: np.ndarray, max_iter: int) -> Clustering:
    """Roughly settle `centers`, and leave `data` assigned to the result."""
    current = assigned(data, centers)
    for current in rough_steps(data, current, max_iter):  # noqa: B020, B007
        pass
    return current


def rough_steps(data: Rows, start: Clustering, max_iter: int) -> Iterator[Clustering]:
    """Ever better clusterings, while each gains enough to matter in a comparison of local minima."""
    sse = start.sse
    for current in iterations(data, start, _PushedMove(data, start, -1, 0)):
        yield current
        gain, sse = sse - current.sse, current.sse
        if current.n_iter >= max_iter or gain <= LOOSE * sse / len(current.centers):
            return


def final_steps(data: Rows, start: Clustering, tol: float) -> Iterator[Clustering]:
    """Ever better clusterings, until Lloyd's stopping rule holds and a step also saves at most `tol` of the SSE.

    The rule alone would end a fit too soon when clusters are tiny beside the distances between them.
    """
    return iterations(data, start, _PushedMove(data, start, least_shift(data, start, tol), tol))
