"""Exact distances between rows and centres on the GPU."""

import torch

from kentroid.kernels.gpu import exact
from kentroid.kernels.gpu.launch import Launch, cdiv, row_tile, run
from kentroid.rows.gpu.assigner import Assigner
from kentroid.rows.gpu.quantized import QuantizedRows

_TILE = 64


def nearest_labels(rows: QuantizedRows, centers: torch.Tensor) -> torch.Tensor:
    assigner = Assigner(rows, centers)
    assigner.update()
    return assigner.labels


def labelled_distances(X: torch.Tensor, centers: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Squared, in float64."""
    (n, d), out = X.shape, centers.new_empty(len(X))
    tile = row_tile(d, 2048)
    run(Launch(exact.labelled_distances, cdiv(n, tile["ROWS"]), X, centers, labels, out, n, **tile))
    return out


def all_distances(X: torch.Tensor, centers: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    (n, d), k = X.shape, len(centers)
    out, programs = X.new_empty((n, k), dtype=dtype), cdiv(n, _TILE) * cdiv(k, _TILE)
    run(Launch(exact.all_distances, programs, X, centers.T.contiguous(), out, n, k, D=d, ROWS=_TILE, CENTERS=_TILE))
    return out
