"""Scales rows on the GPU to length 1, by the rules of `rows.sphere`."""

import torch

from kentroid.rows.gpu.quantized import refuse_unusable_cells

_CELLS = 1 << 24  # Held in float64 at once.


def unit_rows(X: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows at length 1, in float32 at least, and whether each has a direction."""
    refuse_unusable_cells(X)
    out, step = torch.empty_like(X, dtype=torch.promote_types(X.dtype, torch.float32)), _CELLS // X.shape[1] + 1
    directed = X.new_empty(len(X), dtype=torch.bool)
    for first in range(0, len(X), step):
        part = slice(first, first + step)
        out[part], directed[part] = at_unit_length(X[part].double(), out.dtype)
    return out, directed


def at_unit_length(vectors: torch.Tensor, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    peaks = vectors.abs().amax(1, keepdim=True)
    lengths = torch.linalg.vector_norm(vectors / peaks, dim=1, keepdim=True) * peaks  # Tiny squares would vanish.
    unchanged = (peaks == 0) | ((lengths - 1).abs() <= 4 * torch.finfo(dtype).eps)
    return (vectors / lengths.masked_fill(unchanged, 1)).to(dtype), peaks[:, 0] > 0
