"""One block of a placement's rows. It can be closed, moved or lost between passes, and catches up by itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kentroid.rows.buffers import per_row
from kentroid.rows.host import count_changes
from kentroid.rows.protocol import ClusterStats, MemoryRows


class Turn(NamedTuple):
    """One assignment, with all that a block needs to make it from nothing. That makes it safe to ask twice."""

    number: int
    centers: np.ndarray
    previous: np.ndarray | None = None  # The centres of the turn before, if there were as many.
    order: np.ndarray | None = None  # How the clusters were renumbered since.


class Block:
    """The `n_rows` rows that begin at row `first`. `opener` makes their shard, as often as it is needed."""

    def __init__(self, first: int, n_rows: int, opener: Callable[[], MemoryRows]) -> None:
        self.first, self.n_rows, self.opener = first, n_rows, opener
        self._shard: MemoryRows | None = None
        self._shard_turn: int | None = None
        self._labels: np.ndarray | None = None  # All that a closed block remembers.
        self._labels_turn: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the rows travel. What a shard keeps is quicker to work out again than to send."""
        return Block, (self.first, self.n_rows, self.opener)

    @property
    def is_open(self) -> bool:
        return self._shard is not None

    @property
    def shard(self) -> MemoryRows:
        if self._shard is None:
            self._shard = self.opener()
        return self._shard

    def close(self) -> None:
        """Drop the shard and all that it keeps, except for the labels."""
        if self._shard_turn not in (None, self._labels_turn):
            if self._labels is None:
                self._labels = per_row(self.n_rows, np.int32)
            self._labels[:], self._labels_turn = self.shard.labels(), self._shard_turn
        self._shard = self._shard_turn = None

    def assign(self, turn: Turn) -> ClusterStats:
        shard, follows, self._shard_turn = self.shard, self._shard_turn == turn.number - 1, None
        if follows and turn.order is not None:
            shard.renumber(turn.order)
        stats = shard.assign(turn.centers)
        if not follows:
            stats = stats._replace(changed=self._count_changes(turn))
        self._shard_turn = turn.number
        return stats

    def assigned(self, turn: Turn) -> MemoryRows:
        """The shard, as it was left by `turn`."""
        if self._shard_turn != turn.number:
            self.assign(turn._replace(previous=None))
        return self.shard

    def labels(self, turn: Turn) -> np.ndarray:
        if self._labels is not None and self._labels_turn == turn.number:
            return self._labels
        return self.assigned(turn).labels()

    def _count_changes(self, turn: Turn) -> int:
        shard = self.shard
        if turn.previous is None:
            return self.n_rows if shard.weights is None else int(np.count_nonzero(shard.weights))
        before = self._labels if self._labels_turn == turn.number - 1 else shard.predict(turn.previous)
        changed = shard.labels() != (before if turn.order is None else np.argsort(turn.order)[before])
        return count_changes(changed, shard.weights)
