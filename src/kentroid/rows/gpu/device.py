"""Moving arrays to and from the GPU, and what its size means for the kernels' tiles."""

import functools
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch

_PINNED_BYTES = range(1 << 16, 1 << 26)  # These travel several times sooner by pinned memory, which PyTorch reuses.
_FAST_DOUBLES = ((8, 0), (9, 0), (10, 0))  # The A100, H100 and B200 families, by compute capability.


class Chip(NamedTuple):
    processors: int
    roomy: bool  # Its shared memory holds the largest tiles.
    doubles: bool  # It runs float64 at half the rate of float32, not at a sixty-fourth.

    @staticmethod
    def of(processors: int, shared_bytes: int, capability: tuple[int, int]) -> "Chip":
        return Chip(processors, shared_bytes > 200_000, capability in _FAST_DOUBLES)


@functools.cache
def chip(device: torch.device) -> Chip:
    if device.type != "cuda":  # Triton's interpreter
        return Chip(1, True, True)
    found = torch.cuda.get_device_properties(device)
    return Chip.of(found.multi_processor_count, found.shared_memory_per_block_optin, (found.major, found.minor))


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """A view of host memory, to be read only."""
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings(action="ignore"):  # PyTorch has no read-only tensors, and says so.
        return torch.from_numpy(array)


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    values = as_tensor(np.require(array, requirements=["C", "A"]))
    if device.type == "cuda" and values.nbytes in _PINNED_BYTES:
        return (
            torch.empty(values.shape, dtype=values.dtype, pin_memory=True).copy_(values).to(device, non_blocking=True)
        )
    return values.to(device, copy=True)


def download(values: torch.Tensor) -> Any:
    """A NumPy copy for a fit's own use. It may lie in pinned memory."""
    pinned = values.is_cuda and values.nbytes in _PINNED_BYTES
    return torch.empty(values.shape, dtype=values.dtype, pin_memory=pinned).copy_(values).numpy()


class Mailbox:
    """Copies of one tensor for the host, which need not wait for the work that is queued behind them."""

    def __init__(self, source: torch.Tensor) -> None:
        self._source, self._copy = source, torch.empty(source.shape, dtype=source.dtype, pin_memory=source.is_cuda)
        self._array, self._arrived = self._copy.numpy(), torch.cuda.Event() if source.is_cuda else None

    def post(self) -> None:
        self._copy.copy_(self._source, non_blocking=True)
        if self._arrived is not None:
            self._arrived.record(torch.cuda.current_stream(self._source.get_device()))

    def read(self) -> np.ndarray:
        if self._arrived is not None:
            self._arrived.synchronize()
        return self._array.copy()
