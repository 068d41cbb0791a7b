"""The seeding state of rows on the GPU. A trip there costs far more than a seed, so one trip serves many seeds."""

import numpy as np
import torch

from kentroid.kernels.gpu.launch import Launch, cdiv, run
from kentroid.kernels.gpu.quantized import FAR
from kentroid.kernels.gpu.seeding import sum_gains
from kentroid.rows.gpu.device import download, upload
from kentroid.rows.gpu.distances import all_distances, labelled_distances, nearest_labels
from kentroid.rows.gpu.quantized import QuantizedCenters, QuantizedRows
from kentroid.rows.gpu.tiles import code_step

_STALE_SHARE = 1 / 8  # Gains may ignore this share of the seeds, the latest. Draws and distances ignore none.
_PROGRAMS = 1024  # Fixed, so that the seeds do not depend on the size of the GPU.
_ROWS, _CENTERS = 64, 128


class GpuSeeding:
    def __init__(self, rows: QuantizedRows, weights: torch.Tensor | None) -> None:
        rows.encode()
        rows.check()
        self._rows, self._device = rows, rows.X.device
        self._closest = rows.rescaling.new_ones(len(rows.X))
        self._weights = torch.ones_like(self._closest) if weights is None else weights / weights.max()
        self._n_seeds, self.pool_size = 0, _CENTERS
        self._waiting: list[int] = []  # Accepted rows that `_closest` does not know yet.
        self._pool = self._pool_distances = self._between = np.empty(0)
        self._gains: np.ndarray | None = None

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        self._catch_up()
        shares = self._weights * self._closest
        # The GPU's running sums of floats vary from run to run, and those of integers do not.
        totals = (shares / shares.sum() * 2.0**52).nan_to_num().long().cumsum(0)
        targets = (upload(uniforms, self._device) * totals[-1]).long()
        return download(torch.searchsorted(totals, targets, right=True).clamp(max=len(totals) - 1))

    def distances(self, indices: np.ndarray) -> np.ndarray:
        if np.array_equal(indices, self._pool):
            return self._pool_distances
        self._catch_up()
        return download(self._closest[upload(indices, self._device)])

    def offer(self, indices: np.ndarray) -> None:
        self._catch_up()
        if not self._n_seeds:
            self._closest.fill_(np.inf)
        chosen = upload(indices, self._device)
        self._candidates = self._rows.X[chosen].double()
        self._between = download(all_distances(self._candidates, self._candidates, torch.float64).square_())
        self._pool, self._pool_distances, self._gains = indices.copy(), download(self._closest[chosen]), None

    def gain(self, slot: int) -> float:
        if self._gains is None or len(self._waiting) > _STALE_SHARE * self._n_seeds:
            self._catch_up()
            self._gains = self._summed_gains()
        return self._gains[slot]

    def accept(self, slot: int) -> None:
        self._n_seeds += 1
        if self._n_seeds == _CENTERS:  # From here on, a large pool is used up before its gains go stale.
            self.pool_size *= 4
        self._waiting.append(self._pool[slot])
        distances = np.minimum(self._pool_distances, self._between[slot])
        if self._gains is not None:  # Until they are summed again, a candidate's gain falls with its distance.
            self._gains = self._gains * (distances / np.maximum(self._pool_distances, np.finfo(float).tiny))
        self._pool_distances = distances

    def _catch_up(self) -> None:
        if self._waiting:
            rows, seeds = self._rows, self._rows.X[upload(np.array(self._waiting), self._device)].double()
            distances = labelled_distances(rows.X, seeds, nearest_labels(rows, seeds))
            self._closest, self._waiting = torch.minimum(self._closest, distances), []

    def _summed_gains(self) -> np.ndarray:
        rows, n, size = self._rows, len(self._closest), len(self._pool)
        candidates, tiles = QuantizedCenters(rows, self._candidates), cdiv(size, _CENTERS)
        run(candidates.encoder())
        parts = min(cdiv(n, _ROWS), _PROGRAMS // tiles)
        closest = (self._closest * rows.scale**2).clamp(max=FAR.value**0.5).float()
        gains = closest.new_empty((parts, tiles * _CENTERS))
        arrays = *rows.encode(), candidates.codes, candidates.biases, closest, self._weights.float(), gains
        tile = {"DEPTH": rows.depth, "ROWS": _ROWS, "CENTERS": _CENTERS, "STEP": code_step(rows.depth)}
        run(Launch(sum_gains, parts * tiles, *arrays, n, tiles, **tile))
        return download(gains.sum(0, dtype=torch.float64))[:size]
