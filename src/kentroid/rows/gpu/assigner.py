"""Labels for rows on the GPU. Rows whose centre is safely the nearest are skipped while the centres move little."""

from functools import cached_property

import torch

from kentroid.kernels.gpu.bounds import sift
from kentroid.kernels.gpu.launch import Launch, cdiv, run
from kentroid.kernels.gpu.narrow import label_directly
from kentroid.kernels.gpu.screen import recheck, screen
from kentroid.rows.gpu.device import chip
from kentroid.rows.gpu.quantized import QuantizedCenters, QuantizedRows
from kentroid.rows.gpu.tiles import recheck_tile, screen_tile

_DISCOUNT = 2.0**-8  # Suits centres that are about a tenth as long as the rows.
NARROW_FEATURES = 16
_NARROW_WORK = 800  # Float64 operations for each row, up to which they beat the tensor cores' fixed costs.
_SIFTED_ROWS = 2048
_MOST_MARKS = 1 << 25


class Assigner:
    """Each `update` labels the rows for the centres in `centers.wanted`. It does not wait for the result."""

    def __init__(self, rows: QuantizedRows, wanted: torch.Tensor) -> None:
        (n, d), self._k, self._chip = rows.X.shape, len(wanted), chip(wanted.device)
        self._narrow = self._chip.doubles and d <= NARROW_FEATURES and self._k * (2 * d + 1) <= _NARROW_WORK
        if not self._narrow:
            rows.encode()  # The GPU starts on this while the rest is prepared.
        self._rows, self.centers = rows, QuantizedCenters(rows, wanted)
        self.labels, self._margins = wanted.new_zeros(n, dtype=torch.int32), wanted.new_zeros(n, dtype=torch.float32)
        self.listed = torch.empty_like(self.labels)
        self._plans: dict[float, list[Launch]] = {}

    def update(self, mean_error: float = 0.0) -> None:
        """`mean_error` is the rows' mean squared distance to their last centres. If it is high, centres are short."""
        discount = _DISCOUNT if mean_error > 0.75 * self._rows.typical_square else 0.0
        if discount not in self._plans:
            labelling = [self._directly()] if self._narrow else [self._screening(discount), self._rechecking]
            self._plans[discount] = [self.centers.encoder(discount), self._sifting, *labelling]
            self._rows.check()
        self.centers.notes.zero_()
        run(*self._plans[discount])

    @cached_property
    def _sifting(self) -> Launch:
        arrays, n = (self._margins, self.centers.measures, self.listed, self.centers.notes), len(self.labels)
        return Launch(sift, cdiv(n, _SIFTED_ROWS), self.labels, *arrays, n, ROWS=_SIFTED_ROWS, num_warps=8)

    def _directly(self) -> Launch:
        rows, centers, d = self._rows, self.centers, self._rows.X.shape[1]
        arrays = rows.X, centers.values, rows.rescaling, self.listed, self.labels, self._margins, centers.notes
        height = 512 if d <= 4 else 256
        return Launch(label_directly, self._programs(height, 64), *arrays, self._k, D=d, ROWS=height)

    @cached_property
    def _doubts(self) -> tuple[torch.Tensor, torch.Tensor]:
        return torch.empty_like(self.labels), torch.empty_like(self._margins)

    def _screening(self, discount: float) -> Launch:
        rows, centers, tile = self._rows, self.centers, screen_tile(self._rows.depth, self._k, self._chip.roomy)
        return Launch(
            screen, self._programs(tile["ROWS"], 128), *rows.encode(), centers.codes, centers.biases, centers.measures,
            self.listed, self.labels, self._margins, *self._doubts, centers.notes, self._k, discount,
            D=rows.X.shape[1], DEPTH=rows.depth, **tile,
        )  # fmt: skip

    @cached_property
    def _rechecking(self) -> Launch:
        rows, centers, d = self._rows, self.centers, self._rows.X.shape[1]
        tile = recheck_tile(d, self._k, self._chip.roomy)
        words = tile["ROWS"] * len(centers.codes) // 32
        programs = max(1, min(self._programs(tile["ROWS"], 12), _MOST_MARKS // words))
        return Launch(
            recheck, programs, rows.X, centers.values, rows.encode()[0], centers.codes, centers.biases, *self._doubts,
            self.labels, self.labels.new_empty(programs * words), centers.notes, self._k, D=d, DEPTH=rows.depth, **tile,
        )  # fmt: skip

    def _programs(self, height: int, per_processor: int) -> int:
        """Only the GPU knows how many rows are listed, so a bounded number of programs share them."""
        return min(cdiv(len(self.labels), height), per_processor * self._chip.processors)
