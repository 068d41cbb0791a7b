"""Arrays in the form that kernels expect."""

import ctypes
import math
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from kentroid.kernels.copying import look_up
from kentroid.kernels.threads import run_ranges

# A kernel has one signature, so an empty array stands for "none".
NO_WEIGHTS = np.empty(0)
_SMALL = 128

# A placement sets this to keep large arrays out of private memory. It returns that many zero bytes, on a cache line.
row_store: ContextVar[Callable[[int], np.ndarray] | None] = ContextVar("row_store", default=None)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, since a vector load across two lines costs double."""
    size = math.prod(shape)
    if size < _SMALL:
        return np.zeros(shape, dtype)
    raw = np.zeros(size + 16, dtype)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % 64 // raw.itemsize
    return raw[start : start + size].reshape(shape)


def per_row(shape: Any, dtype: Any, allocate: Callable[[Any, Any], np.ndarray] = np.empty) -> np.ndarray:
    """`allocate(shape, dtype)`, or zeros from the `row_store`. For every array that grows with the rows and is kept."""
    store = row_store.get()
    if store is None:
        return allocate(shape, dtype)
    return store(int(np.prod(shape)) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)


def copy_into(target: np.ndarray, source: Any, n_threads: int) -> np.ndarray:
    """`target[:] = source` for one number a row, on all threads."""
    if len(target) < 1 << 18:
        target[:] = source
    else:
        source = np.broadcast_to(source, target.shape)
        run_ranges(lambda start, stop: np.copyto(target[start:stop], source[start:stop]), len(target), 0.2, n_threads)
    return target


def relabel(labels: np.ndarray, new_labels: np.ndarray, n_threads: int) -> None:
    """Replace each label by `new_labels[label]`, in place."""
    table = new_labels.astype(np.int32)
    run_ranges(lambda start, stop: look_up(table, labels[start:stop]), len(labels), 0.5, n_threads)
