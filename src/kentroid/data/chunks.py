"""An iterator of tables, or an array that is stored elsewhere, read once into a scratch file."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kentroid.data.arrays import checked_table
from kentroid.data.devices import on_gpu, on_host
from kentroid.data.memory import parse_size
from kentroid.data.store import full_disk_explained, scratch_file

_COPIED_CELLS = 1 << 20
_SLICE_BYTES = 1 << 25


def is_chunk_source(X: Any) -> bool:
    return isinstance(X, Iterator)


def is_stored(X: Any) -> bool:
    """Whether `X` is like an HDF5 or Zarr array: it has a shape and a NumPy type, and gives its rows by slices."""
    described = hasattr(X, "shape") and isinstance(getattr(X, "dtype", None), np.dtype) and hasattr(X, "__getitem__")
    read_otherwise = isinstance(X, np.ndarray) or hasattr(X, "tocsr") or type(X).__module__.startswith("dask.")
    return described and not read_otherwise and len(X.shape) == 2 and X.dtype.kind in "biuf" and not on_gpu(X)


def read_stored(X: Any, memory_limit: float | str | None = None) -> np.ndarray:
    """The rows in memory if one slice holds them, and otherwise as a memory map."""
    (n_rows, width), limited = X.shape, memory_limit not in (None, math.inf)
    slice_bytes = min(_SLICE_BYTES, parse_size(memory_limit) // 8) if memory_limit and limited else _SLICE_BYTES
    step = max(1, slice_bytes // max(1, width * X.dtype.itemsize))
    if n_rows <= step:
        return checked_table(X[0:n_rows])
    return spool(X[first : min(first + step, n_rows)] for first in range(0, n_rows, step))


def spool(chunks: Iterable[Any]) -> np.ndarray:
    """The chunks' rows as one memory map, in the type that concatenating them would give."""
    return _spool(_tables(chunks))


def spool_with_head(chunks: Iterator[Any]) -> tuple[np.ndarray, Any]:
    """Also the first chunk, which may name the columns."""
    first = list(itertools.islice(chunks, 1))
    return spool(itertools.chain(first, chunks)), first[0]


def _tables(chunks: Iterable[Any]) -> Iterator[np.ndarray]:
    width, names = None, None
    for number, chunk in enumerate(chunks, 1):
        own_names = list(chunk.columns) if hasattr(chunk, "columns") else None
        rows = on_host(chunk)
        if rows.ndim != 2:
            raise ValueError(f"Chunk {number} has shape {rows.shape}; each chunk must be a table of rows.")
        if not len(rows):
            continue
        if rows.dtype == object:  # As from a data frame that mixes flags and numbers.
            try:
                rows = rows.astype(np.float64)
            except (TypeError, ValueError) as error:
                raise ValueError(f"Chunk {number} holds something other than numbers: {error}") from None
        width, names = width or rows.shape[1], names or own_names
        if rows.shape[1] != width:
            raise ValueError(f"Chunk {number} has {rows.shape[1]} columns, but the first has {width}.")
        if own_names not in (None, names):
            raise ValueError(f"Chunk {number} has other columns than the first, or has them in another order.")
        yield checked_table(rows)


def _spool(tables: Iterator[np.ndarray], dtype: Any = None) -> np.ndarray:
    n_rows = 0
    with full_disk_explained(), scratch_file() as file:
        for rows in tables:
            dtype = rows.dtype.newbyteorder("=") if dtype is None else dtype
            if (wider := np.promote_types(dtype, rows.dtype)) != dtype:
                written = np.memmap(file, dtype, "r", shape=(n_rows, rows.shape[1]))
                return _spool(itertools.chain([written, rows], tables), wider)
            step = _COPIED_CELLS // rows.shape[1] + 1
            for first in range(0, len(rows), step):
                file.write(np.ascontiguousarray(rows[first : first + step], dtype).data)
            file.flush()
            n_rows += len(rows)
        if not n_rows:
            raise ValueError("The chunks hold no rows. An iterator can be read only once.")
        return np.memmap(file, dtype, "r", shape=(n_rows, rows.shape[1]))
