"""One assignment after another, with the centres kept on the GPU in between."""

import numpy as np
import torch

from kentroid.kernels.gpu.codes import ARRIVALS, ERRORS, SHIFTS, SPOILT, WEIGHTS
from kentroid.shards.gpu.assigner import Assigner
from kentroid.shards.gpu.coded import CodedRows
from kentroid.shards.gpu.ledger import Ledger
from kentroid.shards.gpu.sphere import at_unit_length
from kentroid.shards.protocol import Tally

_BRIEF_WORK = 3e10  # Products in a step that takes little longer than the driver's turn between two steps.


class Steps:
    """After a step the assigner wants the means. If steps are brief, it labels the rows for them while the driver
    still looks at the tally. Those labels are not booked yet, so `settle` can take them back.
    """

    def __init__(self, rows: CodedRows, weights: torch.Tensor | None, k: int, spherical: bool) -> None:
        self.assigner = Assigner(rows, rows.frame.new_empty((k, rows.X.shape[1])))
        self.centers, self.ledger = self.assigner.centers, Ledger(rows, weights, self.assigner)
        self._brief, self._spherical = len(rows.X) * k * rows.depth <= _BRIEF_WORK, spherical
        self._float = torch.promote_types(rows.X.dtype, torch.float32)
        self._ahead, self._mean_error = False, 0.0

    def assign(self, centers: torch.Tensor) -> Tally:
        self.centers.wanted.copy_(centers)
        self.assigner.update(self._mean_error)
        return self._tally(ahead=False)[0]

    def advance(self, last: bool) -> tuple[Tally, np.ndarray]:
        if not self._ahead:
            self._follow_means()
        return self._tally(ahead=self._brief and not last)

    def settle(self) -> None:
        """Bring the labels and centres back to those of the last tally."""
        if self._ahead:
            self._take_back()
            self.ledger.restate()

    def _follow_means(self) -> None:
        if self._spherical:
            means, directed = at_unit_length(self.centers.wanted, self._float)
            self.centers.wanted.copy_(torch.where(directed[:, None], means, self.centers.values))
        self.assigner.update(self._mean_error)

    def _take_back(self) -> None:
        self.centers.wanted.copy_(self.centers.previous)
        self.assigner.update(self._mean_error)
        self._ahead = False

    def _tally(self, ahead: bool) -> tuple[Tally, np.ndarray]:
        self.ledger.book()
        self._ahead = ahead
        if ahead:
            self._follow_means()
        report = self.ledger.report()
        moves, changed = report[SHIFTS.value], int(report[ARRIVALS.value, 0])
        if np.count_nonzero(report[SPOILT.value]):
            if ahead:
                self._take_back()
            self.ledger.reopen()
            report = self.ledger.report()
            if report[SPOILT.value].any():
                raise ValueError("The weighted squared distances are too large or small to sum. Rescale the weights.")
        weights, errors = report[WEIGHTS.value], report[ERRORS.value]
        self._mean_error = float(errors.sum()) / (float(weights.sum()) or 1)
        return Tally(np.empty(0), weights, errors, changed), moves
