"""An assignment whose steps follow Hartigan's rule, for rows of many features."""

import numpy as np

from kentroid.kernels.exact import as_bytes
from kentroid.kernels.hartigan import move_rows
from kentroid.kernels.randomness import Stream, next_seed
from kentroid.rows.buffers import NO_WEIGHTS
from kentroid.rows.host import HostRows, PlainAssignment
from kentroid.rows.objective import means
from kentroid.rows.protocol import ClusterStats, Move

_SHARES = (1.0, 0.5, 0.2)  # Of the rows. Moving all at once can overshoot, and then fewer try.
_FEW_MOVES = 1e-3  # A step that moves under this share of the rows is the last.


class HartiganAssignment(PlainAssignment):
    """After a step, the centres are the means of the labels, and a label need not be the nearest centre."""

    allows_momentum = False

    def __init__(self, rows: HostRows, stream: Stream) -> None:
        super().__init__(rows)
        self._stream = stream

    def lloyd_step(self, centers: np.ndarray, stats: ClusterStats, least_shift: float, seen: bool) -> Move:
        rows = self.rows
        self.resume(centers)
        move = self._at_means(centers, stats, 0)
        distances = as_bytes(rows.transform(move.centers))
        row_weights = NO_WEIGHTS if rows.weights is None else rows.weights
        for share in _SHARES:
            labels = self._last_labels.copy()
            move_rows(distances, row_weights, stats.weights, next_seed(self._stream), share, labels)
            changed = int(np.count_nonzero(labels != self._last_labels))
            if not changed:
                break
            trial = self._at_means(move.centers, rows.cluster_stats(labels, move.centers), changed)
            if trial.stats.errors.sum() < move.stats.errors.sum():
                move, self._last_labels = trial, labels
                break
        self.centers = move.centers
        return move

    def _at_means(self, centers: np.ndarray, stats: ClusterStats, changed: int) -> Move:
        """The same clusters, around their means."""
        offsets, weights = stats.offsets, stats.weights
        moved, _ = means(self.rows, centers, offsets, weights)
        saved = np.einsum("ij,ij->i", offsets, offsets / np.where(weights > 0, weights, 1)[:, None])
        errors = np.maximum(stats.errors - saved, 0)
        return Move(
            moved,
            ClusterStats(np.zeros(offsets.shape), weights, errors, changed),
            changed < _FEW_MOVES * self.rows.n_rows,
        )
