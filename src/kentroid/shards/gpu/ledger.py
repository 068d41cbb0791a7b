"""Turns labels on the GPU into a tally, touching only the rows whose label changed."""

import numpy as np
import torch

from kentroid.kernels.gpu.codes import SPOILT
from kentroid.kernels.gpu.launch import Launch, cdiv, next_power_of_2, run
from kentroid.kernels.gpu.ledger import HEAD, HEADROOM, MEASURE, MOVES, OPEN, balance, book
from kentroid.shards.gpu.assigner import Assigner
from kentroid.shards.gpu.coded import CodedRows
from kentroid.shards.gpu.device import Mailbox
from kentroid.shards.gpu.tiles import book_tile

_SPREAD_CELLS = 1 << 16  # Few accounts are kept in several copies, so that atomics seldom queue.


class Ledger:
    """Each balance leaves the clusters' `offsets` here, and their means as the centres that the assigner wants next."""

    def __init__(self, rows: CodedRows, weights: torch.Tensor | None, assigner: Assigner) -> None:
        X, (n, d), centers, labels = rows.X, rows.X.shape, assigner.centers, assigner.labels
        k, width = len(centers.wanted), HEAD.value + d + -d % 4
        most_parts = max(1, 1024 // next_power_of_2(max(d, 16)))
        parts = max(1, min(most_parts, _SPREAD_CELLS // (k * width)))
        self._centers, self._mailbox, self._opened = centers, Mailbox(centers.report), False
        self._accounts = X.new_zeros((parts, k, width), dtype=torch.int64)
        self._anchors = X.new_empty((k, d), dtype=torch.promote_types(X.dtype, torch.float32))
        # A guess at the first peaks saves a pass. Accounts that it does not suit come out spoilt.
        peaks = centers.wanted.new_full((k, 2), 1 if weights is None else weights.max().item())
        peaks[:, 1].mul_(4 * rows.typical_square)
        self._peaks, self._booked = peaks.view(torch.int64), torch.zeros_like(labels)
        self.offsets = torch.empty_like(centers.wanted)
        quanta = 2.0 ** min(62 - n.bit_length(), 58) / HEADROOM.value  # In a unit. The sum of all rows must fit.
        books, tile = (self._anchors, self._peaks, self._accounts), book_tile(d)
        self._book_moves, self._measure, self._open = (
            Launch(
                book, cdiv(n, tile["BLOCK"]), X, weights, labels, self._booked, *books, centers.report, assigner.listed,
                centers.notes, n, k, parts, quanta, TASK=task.value, **tile,
            )
            for task in (MOVES, MEASURE, OPEN)
        )  # fmt: skip
        self._balance = Launch(
            balance, k, centers.values, *books, self.offsets, centers.wanted, centers.report, centers.notes,
            k, parts, quanta, D=d, PARTS=most_parts, STEP=min(next_power_of_2(d), 1024),
        )  # fmt: skip

    def book(self) -> None:
        """Bring the accounts in line with the labels. Like the next two, it does not wait for the GPU."""
        if not self._opened:
            self._anchors.copy_(self._centers.values)
            self._centers.report[SPOILT.value].fill_(1)
        run(self._book_moves if self._opened else self._open, self._balance)
        self._mailbox.post()
        self._opened = True

    def reopen(self) -> None:
        """Open the spoilt accounts anew, in units that suit their rows."""
        run(self._measure, self._open, self._balance)
        self._mailbox.post()

    def restate(self) -> None:
        run(self._balance)

    def report(self) -> np.ndarray:
        """What the last `book` or `reopen` found for each cluster."""
        return self._mailbox.read()

    def renumber(self, order: torch.Tensor, new_labels: torch.Tensor) -> None:
        for table in (self._accounts.transpose(0, 1), self._anchors, self._peaks):
            table.copy_(table[order])
        self._booked.copy_(new_labels[self._booked])
