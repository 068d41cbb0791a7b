"""Rows and centres as the float16 codes that the tensor cores multiply."""

import math

import torch

from kentroid.kernels.gpu.launch import Launch, cdiv, row_tile, run
from kentroid.kernels.gpu.quantized import FAR, N_NOTES, UNKNOWN, encode_centers, encode_rows
from kentroid.rows.gpu.device import download
from kentroid.rows.gpu.tiles import WIDEST_TILE, code_depth
from kentroid.rows.rescaling import LIMIT, refuse_unusable

_SAMPLE = 1024


def refuse_unusable_cells(X: torch.Tensor) -> None:
    refuse_unusable(download(torch.stack(torch.aminmax(X)).double()))


class QuantizedRows:
    """Its rescaling comes from a few rows and affects only speed: rows that fall outside it are handled in float64."""

    def __init__(self, X: torch.Tensor) -> None:
        self.X, (n, d) = X, X.shape
        self.depth = code_depth(d)
        sample = X[:: n // _SAMPLE + 1].double()
        origin = sample.sort(0).values[len(sample) // 2]  # The median: outliers cannot drag it away.
        lengths = torch.linalg.vector_norm(torch.cat([origin[None], sample - origin]), dim=1).cpu()
        offset, typical = float(lengths[0]), float(lengths[1:].median())
        if not offset < LIMIT:
            refuse_unusable_cells(X)
        reach = 2 * typical / d**0.5 if 1 / LIMIT < typical < LIMIT else _whole_reach(X, origin)
        # Float16 rows near the origin are their own codes.
        own = X.dtype == torch.float16 and d == self.depth and offset < typical and reach > 2**-6
        self.scale = 1.0 if own else math.ldexp(1, -math.frexp(reach)[1])
        self.rescaling = origin.new_full((d + 1,), self.scale)
        self.rescaling[:d] = 0 if own else origin
        self.typical_square = typical**2 + own * offset**2
        self._own, self._checked = own, False
        self._encoded: tuple[torch.Tensor, torch.Tensor] | None = None

    def encode(self) -> tuple[torch.Tensor, torch.Tensor]:
        """The codes, and each one's length and error."""
        if self._encoded is None:
            X, (n, d) = self.X, self.X.shape
            codes = X if self._own else X.new_empty((n, self.depth), dtype=torch.float16)
            measures = X.new_empty((n, 2), dtype=torch.float32)
            tile = row_tile(self.depth, 2048, 64) | {"D": d, "DEPTH": self.depth, "STORE": not self._own}
            run(Launch(encode_rows, cdiv(n, tile["ROWS"]), X, self.rescaling, codes, measures, n, **tile))
            self._encoded = codes, measures
        return self._encoded

    def check(self) -> None:
        """Refuse NaN and the like. Rows that all fitted the rescaling need no second reading."""
        if not self._checked and (self._encoded is None or self._encoded[1].max().item() > UNKNOWN.value / 2):
            refuse_unusable_cells(self.X)
        self._checked = True


def _whole_reach(X: torch.Tensor, origin: torch.Tensor) -> float:
    """Repeated values can hide the spread from a sample."""
    refuse_unusable_cells(X)
    reach = torch.maximum(X.amax(0) - origin, origin - X.amin(0)).max().item()
    if 0 < reach < 1 / LIMIT:
        raise ValueError(f"The rows differ by {reach:.3g} at most, whose square vanishes. Rescale the data.")
    return reach


class QuantizedCenters:
    """Room for `k` centres. A launch of `encoder` moves `values` to `wanted`, and codes them."""

    def __init__(self, rows: QuantizedRows, wanted: torch.Tensor) -> None:
        self._rows, self.wanted, self.values = rows, wanted, torch.zeros_like(wanted)
        self.previous = torch.empty_like(wanted)
        slots = len(wanted) + -len(wanted) % WIDEST_TILE
        self.codes = wanted.new_zeros((slots, rows.depth), dtype=torch.float16)
        self.biases = wanted.new_full((slots,), FAR.value, dtype=torch.float32)
        self.measures = wanted.new_empty((slots, 4), dtype=torch.float32)
        self.report = wanted.new_empty((5, len(wanted)))
        self.notes = wanted.new_zeros(N_NOTES, dtype=torch.int32)

    def encoder(self, discount: float = 0.0) -> Launch:
        rows, (k, d) = self._rows, self.wanted.shape
        tile = row_tile(rows.depth, 512, 64) | {"D": d, "DEPTH": rows.depth}
        arrays = self.wanted, self.values, self.previous, rows.rescaling, self.codes, self.biases, self.measures
        return Launch(encode_centers, cdiv(k, tile["ROWS"]), *arrays, self.report, self.notes, k, discount, **tile)
