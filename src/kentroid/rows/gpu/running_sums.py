"""Turns labels on the GPU into cluster statistics, touching only the rows whose label changed."""

import numpy as np
import torch

from kentroid.kernels.gpu.launch import Launch, cdiv, next_power_of_2, run
from kentroid.kernels.gpu.quantized import IMPRECISE
from kentroid.kernels.gpu.running_sums import HEAD, HEADROOM, MEASURE, MOVES, OPEN, read_sums, update
from kentroid.rows.gpu.assigner import Assigner
from kentroid.rows.gpu.device import Mailbox
from kentroid.rows.gpu.quantized import QuantizedRows
from kentroid.rows.gpu.tiles import update_tile

_SPREAD_CELLS = 1 << 16  # Few accumulators are kept in several copies, so that atomics seldom queue.


class RunningSums:
    """Each reading leaves the clusters' `offsets` here, and their means as the assigner's next centres."""

    def __init__(self, rows: QuantizedRows, weights: torch.Tensor | None, assigner: Assigner) -> None:
        X, (n, d), centers, labels = rows.X, rows.X.shape, assigner.centers, assigner.labels
        k, width = len(centers.wanted), HEAD.value + d + -d % 4
        most_parts = max(1, 1024 // next_power_of_2(max(d, 16)))
        parts = max(1, min(most_parts, _SPREAD_CELLS // (k * width)))
        self._centers, self._mailbox, self._opened = centers, Mailbox(centers.report), False
        self._accumulators = X.new_zeros((parts, k, width), dtype=torch.int64)
        self._anchors = X.new_empty((k, d), dtype=torch.promote_types(X.dtype, torch.float32))
        # A guess at the first peaks saves a pass. Accumulators that it does not suit come out imprecise.
        peaks = centers.wanted.new_full((k, 2), 1 if weights is None else weights.max().item())
        peaks[:, 1].mul_(4 * rows.typical_square)
        self._peaks, self._counted = peaks.view(torch.int64), torch.zeros_like(labels)
        self.offsets = torch.empty_like(centers.wanted)
        quanta = 2.0 ** min(62 - n.bit_length(), 58) / HEADROOM.value  # In a unit. The sum of all rows must fit.
        sums, tile = (self._anchors, self._peaks, self._accumulators), update_tile(d)
        self._update_moved, self._measure, self._open = (
            Launch(
                update, cdiv(n, tile["BLOCK"]), X, weights, labels, self._counted, *sums, centers.report,
                assigner.listed, centers.notes, n, k, parts, quanta, TASK=task.value, **tile,
            )
            for task in (MOVES, MEASURE, OPEN)
        )  # fmt: skip
        self._read_sums = Launch(
            read_sums, k, centers.values, *sums, self.offsets, centers.wanted, centers.report, centers.notes,
            k, parts, quanta, D=d, PARTS=most_parts, STEP=min(next_power_of_2(d), 1024),
        )  # fmt: skip

    def update(self) -> None:
        """Bring the accumulators in line with the labels. Like the next two, it does not wait for the GPU."""
        if not self._opened:
            self._anchors.copy_(self._centers.values)
            self._centers.report[IMPRECISE.value].fill_(1)
        run(self._update_moved if self._opened else self._open, self._read_sums)
        self._mailbox.post()
        self._opened = True

    def reopen(self) -> None:
        """Open the imprecise accumulators anew, in units that suit their rows."""
        run(self._measure, self._open, self._read_sums)
        self._mailbox.post()

    def restate(self) -> None:
        run(self._read_sums)

    def report(self) -> np.ndarray:
        """What the last `update` or `reopen` found for each cluster."""
        return self._mailbox.read()

    def renumber(self, order: torch.Tensor, new_labels: torch.Tensor) -> None:
        for table in (self._accumulators.transpose(0, 1), self._anchors, self._peaks):
            table.copy_(table[order])
        self._counted.copy_(new_labels[self._counted])
