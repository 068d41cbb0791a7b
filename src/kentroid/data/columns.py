"""A column whose cells are vectors, from Arrow, Polars, pandas or Hugging Face, as a table of rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

_LIBRARIES = ("pyarrow", "polars", "pandas", "datasets")


def unpacked(X: Any) -> Any:
    """The rows of a column of vectors, or of a table that has no other column. Anything else is returned as it is."""
    if isinstance(X, Iterator):
        return map(_unpacked_chunk, X)
    library = type(X).__module__.partition(".")[0]
    column = _sole_column(X, library) if library in _LIBRARIES else None
    rows = None if column is None else _rows_of(column, library)
    return X if rows is None else rows


def _unpacked_chunk(chunk: Any) -> Any:
    empty = type(chunk).__module__.startswith(_LIBRARIES) and not len(chunk)
    return np.empty((0, 0)) if empty else unpacked(chunk)


def _sole_column(X: Any, library: str) -> Any:
    if library == "datasets":
        return _of_dataset(X)
    shape: Any = getattr(X, "shape", ())
    if len(shape) != 2:
        return X
    if shape[1] != 1:
        return None
    return X.column(0) if library == "pyarrow" else X.to_series() if library == "polars" else X.iloc[:, 0]


def _of_dataset(X: Any) -> Any:
    """The Arrow format follows a shuffled or filtered set's order, and makes no Python object for each number."""
    source, name = getattr(X, "source", X), getattr(X, "column_name", None)
    if not (hasattr(source, "with_format") and hasattr(source, "__len__")):
        return None
    if source.format["type"] == "custom":  # The stored cells are not what the user sees.
        return None
    names = [name] if name else source.column_names
    return source.select_columns(names).with_format("arrow")[:].column(0) if len(names) == 1 else None


def _rows_of(column: Any, library: str) -> np.ndarray | None:
    import pyarrow as pa

    if library == "polars":
        column = column.to_arrow() if hasattr(column, "to_arrow") else None
    elif library == "pandas":
        if getattr(column, "dtype", None) == np.dtype(object):
            return _stacked(column.to_numpy())
        column = pa.array(column) if hasattr(getattr(column, "dtype", None), "pyarrow_dtype") else None
    if not isinstance(column, pa.Array | pa.ChunkedArray):
        return None
    kind = getattr(column.type, "storage_type", column.type)  # A tensor type is stored as lists.
    if not isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return None
    return _flattened(column.chunks if isinstance(column, pa.ChunkedArray) else [column])


def _flattened(chunks: list[Any]) -> np.ndarray:
    """One chunk of floats is used where it lies."""
    chunks = [getattr(chunk, "storage", chunk) for chunk in chunks if len(chunk)]
    if not chunks:
        raise ValueError("The column of vectors has no rows.")
    if any(chunk.null_count for chunk in chunks):
        raise ValueError("The column has a missing vector. Drop its row first.")
    lengths = np.concatenate([chunk.value_lengths().to_numpy() for chunk in chunks])
    _check_lengths(lengths)
    values = [chunk.flatten().to_numpy(zero_copy_only=False) for chunk in chunks]  # A missing number becomes NaN.
    return (values[0] if len(values) == 1 else np.concatenate(values)).reshape(len(lengths), lengths[0])


def _stacked(cells: np.ndarray) -> np.ndarray | None:
    lengths = np.array([len(cell) if isinstance(cell, list | tuple | np.ndarray) else -1 for cell in cells], int)
    if (lengths < 0).all():
        return None
    if (lengths < 0).any():
        raise ValueError("The column has a missing vector. Drop its row first.")
    _check_lengths(lengths)
    return np.stack(cells.tolist())


def _check_lengths(lengths: np.ndarray) -> None:
    if len(odd := np.flatnonzero(lengths != lengths[0])):
        raise ValueError(f"The vector in row {odd[0]} has {lengths[odd[0]]} numbers, but the first has {lengths[0]}.")
