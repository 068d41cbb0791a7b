"""One block of a placement's rows. It can be closed, moved or lost between passes, and catches up by itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kentroid.rows.buffers import per_row
from kentroid.rows.host import count_changes
from kentroid.rows.protocol import Assignment, ClusterStats, MemoryRows


class Turn(NamedTuple):
    """One assignment, with all that a block needs to make it from nothing. That makes it safe to ask twice."""

    number: int  # One more than that of the turn before.
    centers: np.ndarray
    previous: np.ndarray | None = None  # The centres of the turn before, if there were as many.
    order: np.ndarray | None = None  # How the clusters were renumbered since.


class Block:
    """The `n_rows` rows that begin at row `first`. `opener` opens them, as often as they are needed."""

    def __init__(self, first: int, n_rows: int, opener: Callable[[], MemoryRows]) -> None:
        self.first, self.n_rows, self.opener = first, n_rows, opener
        self._data: Assignment | None = None
        self._rows: MemoryRows | None = None
        self._turn: int | None = None  # The one that `_data` made last.
        self._labels: np.ndarray | None = None  # All that a closed block remembers.
        self._labels_turn: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the rows travel. What an assignment keeps is quicker to work out again than to send."""
        return Block, (self.first, self.n_rows, self.opener)

    @property
    def is_open(self) -> bool:
        return self._rows is not None

    @property
    def rows(self) -> MemoryRows:
        if self._rows is None:
            self._rows = self.opener()
        return self._rows

    @property
    def data(self) -> Assignment:
        if self._data is None:
            self._data = self.rows.assignment()
        return self._data

    def close(self) -> None:
        """Drop the rows and all that is kept for them, except for the labels."""
        if self._turn not in (None, self._labels_turn):
            if self._labels is None:
                self._labels = per_row(self.n_rows, np.int32)
            self._labels[:] = self.data.labels(self.data.centers)
            self._labels_turn = self._turn
        self._rows = self._data = self._turn = None

    def assign(self, turn: Turn) -> ClusterStats:
        follows = self._turn == turn.number - 1
        self._turn = None  # Until it is done, since it may be interrupted.
        if follows and turn.order is not None:
            self.data.renumber(turn.order)
        stats = self.data.assign(turn.centers)
        if not follows:
            stats = stats._replace(changed=self._count_changes(turn))
        self._turn = turn.number
        return stats

    def assigned(self, turn: Turn) -> Assignment:
        """The assignment, as it was left by `turn`."""
        if self._turn != turn.number:
            self.assign(turn._replace(previous=None))
        return self.data

    def labels(self, turn: Turn) -> np.ndarray:
        if self._labels is not None and self._labels_turn == turn.number:
            return self._labels
        return self.assigned(turn).labels(turn.centers)

    def _count_changes(self, turn: Turn) -> int:
        rows = self.rows
        if turn.previous is None:
            return self.n_rows if rows.weights is None else int(np.count_nonzero(rows.weights))
        before = self._labels if self._labels_turn == turn.number - 1 else rows.predict(turn.previous)
        if turn.order is not None:
            before = np.argsort(turn.order)[before]
        return count_changes(self.data.labels(turn.centers) != before, rows.weights)
