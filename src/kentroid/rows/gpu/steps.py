"""One assignment after another, with the centres kept on the GPU in between."""

import numpy as np
import torch

from kentroid.kernels.gpu.quantized import ARRIVALS, ERRORS, IMPRECISE, SHIFTS, WEIGHTS
from kentroid.rows.gpu.assigner import Assigner
from kentroid.rows.gpu.quantized import QuantizedRows
from kentroid.rows.gpu.running_sums import RunningSums
from kentroid.rows.gpu.sphere import at_unit_length
from kentroid.rows.protocol import ClusterStats

_BRIEF_WORK = 3e10  # Products in a step that takes little longer than the driver's turn between two steps.


class ResidentSteps:
    """After a step the assigner wants the means. If steps are brief, it labels the rows for them while the driver
    still looks at the stats. Those labels are not counted yet, so `settle` can take them back.
    """

    def __init__(self, rows: QuantizedRows, weights: torch.Tensor | None, k: int, unit_centers: bool) -> None:
        self.assigner = Assigner(rows, rows.rescaling.new_empty((k, rows.X.shape[1])))
        self.centers, self.sums = self.assigner.centers, RunningSums(rows, weights, self.assigner)
        self._brief, self._unit_centers = len(rows.X) * k * rows.depth <= _BRIEF_WORK, unit_centers
        self._float = torch.promote_types(rows.X.dtype, torch.float32)
        self._ahead, self._mean_error = False, 0.0

    def assign(self, centers: torch.Tensor) -> ClusterStats:
        self.centers.wanted.copy_(centers)
        self.assigner.update(self._mean_error)
        return self._stats(ahead=False)[0]

    def advance(self, last: bool) -> tuple[ClusterStats, np.ndarray]:
        if not self._ahead:
            self._follow_means()
        return self._stats(ahead=self._brief and not last)

    def settle(self) -> None:
        """Bring the labels and centres back to those of the last statistics."""
        if self._ahead:
            self._take_back()
            self.sums.restate()

    def _follow_means(self) -> None:
        if self._unit_centers:
            means, directed = at_unit_length(self.centers.wanted, self._float)
            self.centers.wanted.copy_(torch.where(directed[:, None], means, self.centers.values))
        self.assigner.update(self._mean_error)

    def _take_back(self) -> None:
        self.centers.wanted.copy_(self.centers.previous)
        self.assigner.update(self._mean_error)
        self._ahead = False

    def _stats(self, ahead: bool) -> tuple[ClusterStats, np.ndarray]:
        self.sums.update()
        self._ahead = ahead
        if ahead:
            self._follow_means()
        report = self.sums.report()
        moves, changed = report[SHIFTS.value], int(report[ARRIVALS.value, 0])
        if np.count_nonzero(report[IMPRECISE.value]):
            if ahead:
                self._take_back()
            self.sums.reopen()
            report = self.sums.report()
            if report[IMPRECISE.value].any():
                raise ValueError("The weighted squared distances are too large or small to sum. Rescale the weights.")
        weights, errors = report[WEIGHTS.value], report[ERRORS.value]
        self._mean_error = float(errors.sum()) / (float(weights.sum()) or 1)
        return ClusterStats(np.empty(0), weights, errors, changed), moves
