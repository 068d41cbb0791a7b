"""A dense block of rows in a GPU's memory."""

from functools import cached_property
from typing import Any

import numpy as np
import torch

from kentroid.rows.dense import DenseRows
from kentroid.rows.gpu.assigner import NARROW_FEATURES
from kentroid.rows.gpu.device import download, upload
from kentroid.rows.gpu.distances import all_distances, labelled_distances, nearest_labels
from kentroid.rows.gpu.quantized import QuantizedRows, refuse_unusable_cells
from kentroid.rows.gpu.seeding import GpuSeeding
from kentroid.rows.gpu.sphere import unit_rows
from kentroid.rows.gpu.steps import ResidentSteps
from kentroid.rows.objective import EUCLIDEAN, Objective
from kentroid.rows.protocol import Assignment, ClusterStats, MemoryRows, Move, Picks, Sample
from kentroid.rows.rescaling import refuse_unusable
from kentroid.rows.sphere import without_zero_rows

_HOST_CELLS = 1 << 22  # The CPU iterates on a sample of this size in less time than the GPU's launches take.
_ANSWER_CELLS = 1 << 26


class GpuRows(MemoryRows):
    """`X` is a contiguous tensor of floats. Per-row results go `to_host` or stay there."""

    def __init__(
        self,
        X: torch.Tensor,
        weights: np.ndarray | None,
        n_threads: int,
        objective: Objective = EUCLIDEAN,
        *,
        to_host: bool,
    ) -> None:
        self.X, self.weights, self.n_threads, self.objective = X, weights, n_threads, objective
        self._weights = None if weights is None else self._upload(weights)
        self.n_rows, self.n_features = X.shape
        self.dtype = np.dtype(np.float64 if X.dtype == torch.float64 else np.float32)
        self._float, self._to_host = torch.promote_types(X.dtype, torch.float32), to_host

    @cached_property
    def _quantized(self) -> QuantizedRows:
        return QuantizedRows(self.X)

    def prepare(self) -> None:
        """Start the GPU on the codes, if they will surely be needed, while the driver looks to the centres."""
        if self.n_features > NARROW_FEATURES:
            self._quantized.encode()

    def assignment(self) -> "GpuAssignment":
        return GpuAssignment(self)

    def at_unit_length(self, objective: Objective) -> "GpuRows":
        X, directed = unit_rows(self.X)
        weights = without_zero_rows(self.weights, download(directed))
        return GpuRows(X, weights, self.n_threads, objective, to_host=self._to_host)

    def draw(self, count: int, seed: int) -> Picks:
        # Each row waits an exponential time at the rate of its weight, and the first to arrive are drawn.
        arrivals = torch.log1p(-self._uniforms(seed))
        return self._top(arrivals if self._weights is None else arrivals / self._weights, count, None)

    def sample(self, rate: float, seed: int) -> MemoryRows:
        return self._keep_by_chance(rate, seed)

    def _keep_by_chance(self, rates: Any, seed: int) -> MemoryRows:
        uniforms = self._uniforms(seed)
        weights = torch.ones_like(uniforms) if self._weights is None else self._weights
        chances = weights * rates
        kept = (uniforms < chances).nonzero()[:, 0]
        return self._subset(kept, download(weights[kept] / chances[kept].clamp(max=1)))

    def subset(self, indices: np.ndarray, weights: np.ndarray | None) -> MemoryRows:
        return self._subset(self._upload(indices), weights)

    def _subset(self, rows: torch.Tensor, weights: np.ndarray | None) -> MemoryRows:
        subset: MemoryRows
        if len(rows) * (self.n_features + 8) > _HOST_CELLS:
            subset = GpuRows(self.X[rows], weights, self.n_threads, self.objective, to_host=True)
        else:
            subset = DenseRows(download(self.X[rows].to(self._float)), weights, self.n_threads, self.objective)
        subset.source_rows = rows
        return subset

    def total_weight(self) -> float:
        return float(self.n_rows if self._weights is None else self._weights.sum())

    def predict(self, centers: np.ndarray) -> Any:
        return self._deliver(nearest_labels(self._quantized, self._upload(centers)))

    def nearest(self, centers: np.ndarray) -> tuple[Any, Any]:
        labels, distances = self._nearest(centers)
        return self._deliver(labels), self._deliver(distances)

    def sse(self, centers: np.ndarray) -> float:
        distances = self._nearest(centers)[1]
        return float((distances if self._weights is None else distances * self._weights).sum())

    def transform(self, centers: np.ndarray) -> Any:
        refuse_unusable_cells(self.X)
        there = self._upload(centers)
        if not self._to_host:
            return all_distances(self.X, there, self._float)
        # The host may have room for an answer that the GPU has not.
        out, step = np.empty((self.n_rows, len(centers)), self.dtype), 16 * (_ANSWER_CELLS // 16 // len(centers) + 1)
        for first in range(0, self.n_rows, step):
            torch.from_numpy(out[first : first + step]).copy_(
                all_distances(self.X[first : first + step], there, self._float)
            )
        return out

    def take(self, indices: np.ndarray) -> np.ndarray:
        rows = download(self.X[self._upload(indices)].double())
        refuse_unusable(rows)
        return rows

    def seeding(self) -> GpuSeeding:
        return GpuSeeding(self._quantized, self._weights)

    def _nearest(self, centers: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        there = self._upload(centers)
        labels = nearest_labels(self._quantized, there)
        return labels, labelled_distances(self.X, there, labels)

    def _uniforms(self, seed: int) -> torch.Tensor:
        generator = torch.Generator(self.X.device).manual_seed(seed)
        return torch.rand(self.n_rows, generator=generator, dtype=torch.float64, device=self.X.device)

    def _top(self, priorities: torch.Tensor, count: int, labels: torch.Tensor | None) -> Picks:
        if self._weights is not None:
            priorities = priorities.masked_fill(self._weights == 0, -np.inf)
        # `topk` may return any of several equal rows, so it only finds the threshold.
        least = priorities.topk(min(count, self.n_rows), sorted=False).values.min()
        rows = ((priorities >= least) & (priorities > -np.inf)).nonzero()[:, 0]
        rows = rows[priorities[rows].sort(descending=True, stable=True).indices[:count]]
        zeros = priorities.new_zeros(len(rows))
        weights, own = (
            zeros + 1 if self._weights is None else self._weights[rows],
            zeros if labels is None else labels[rows],
        )
        table = download(torch.column_stack([priorities[rows], weights, own, self.X[rows].double()]))
        refuse_unusable(table[:, 3:])
        return Picks(table[:, 0], table[:, 3:].copy(), table[:, 1], table[:, 2].astype(np.int32))

    def _upload(self, array: np.ndarray) -> torch.Tensor:
        return upload(array, self.X.device)

    def _deliver(self, values: torch.Tensor) -> Any:
        return values.cpu().numpy() if self._to_host else values  # Users keep these, so they must not be pinned.


class GpuAssignment(Assignment):
    """Between plain steps the centres stay on the GPU, where a trip to the driver costs more than a step."""

    rows: GpuRows

    def __init__(self, rows: GpuRows) -> None:
        super().__init__(rows)
        self._steps: ResidentSteps
        self._k = 0

    def _assign(self) -> ClusterStats:
        rows, k = self.rows, len(self.centers)
        # An interrupted call leaves the state half updated, so the next call must start afresh.
        prepared_k, self._k = self._k, 0
        if prepared_k != k:
            self._steps = ResidentSteps(rows._quantized, rows._weights, k, rows.objective.unit_centers)
        stats = self._steps.assign(rows._upload(self.centers))
        self._k = k
        return stats._replace(offsets=download(self._steps.sums.offsets))

    def lloyd_step(self, centers: np.ndarray, stats: ClusterStats, least_shift: float, seen: bool) -> Move:
        self._k, self._up_to_date = 0, False
        stats, shifts = self._steps.advance(seen)
        settled = bool(shifts.sum() <= least_shift)
        if seen or settled or not stats.changed or not stats.weights.all():
            self._steps.settle()
            self.centers = centers = download(self._steps.centers.values)
            stats = stats._replace(offsets=download(self._steps.sums.offsets))
            self._k, self._up_to_date = len(centers), True
        return Move(centers, stats, settled)

    def _renumber(self, order: np.ndarray) -> None:
        places, new_labels = self.rows._upload(order), self.rows._upload(np.argsort(order).astype(np.int32))
        centers, labels = self._steps.centers.values, self._steps.assigner.labels
        centers.copy_(centers[places])
        labels.copy_(new_labels[labels])
        self._steps.sums.renumber(places, new_labels)

    def _labels(self) -> Any:
        return self.rows._deliver(self._steps.assigner.labels.clone())

    def _farthest(self, count: int) -> Picks:
        return self.rows._top(self._distances(), count, self._steps.assigner.labels)

    def _sample(self, base: float, per_error: float, seed: int) -> Sample:
        distances = self._distances()
        subset = self.rows._keep_by_chance(base + per_error * distances, seed)
        kept = subset.source_rows
        return Sample(subset, download(self._steps.assigner.labels[kept]), download(distances[kept]))

    def _distances(self) -> torch.Tensor:
        return labelled_distances(self.rows.X, self._steps.centers.values, self._steps.assigner.labels)
