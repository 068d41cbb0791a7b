"""Arrays and .npy files, which are used where they lie."""

import tokenize
from pathlib import Path
from typing import IO, Any

import numpy as np

from kentroid.data.chunks import is_stored, read_stored
from kentroid.data.scratch import Scratch
from kentroid.tables.names import name_by_position
from kentroid.tables.reading.frames import column_of, table_of
from kentroid.tables.table import Table, check_width


def is_array(source: Any) -> bool:
    return isinstance(source, np.ndarray | list) or is_stored(source)


def is_npy(start: bytes) -> bool:
    return start.startswith(b"\x93NUMPY")


def open_npy(file: IO[bytes], name: str, scratch: Scratch) -> Table:
    return open_array(mapped_npy(file, name), scratch, name)


def mapped_npy(file: IO[bytes], name: str) -> np.ndarray:
    try:
        first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = read_header(file)
        if dtype.hasobject:
            raise ValueError("Reading objects would run code.")
        return np.memmap(file, dtype, "r", file.tell(), shape, "F" if by_columns else "C")
    except (ValueError, EOFError, OverflowError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise ValueError(f"cannot read {name}: it is damaged, or holds Python objects") from error


def open_array(source: Any, scratch: Scratch, name: str = "the array") -> Table:
    array = read_stored(source) if is_stored(source) else np.asanyarray(source)
    if array.dtype.names and array.ndim == 1:
        columns = [
            column_of(array[field].astype(array.dtype[field].base.newbyteorder("="))) for field in array.dtype.names
        ]
        return table_of(array.dtype.names, columns, name, "array", scratch)
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} holds {array.dtype} values, which are not real numbers")
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {array.shape}; rows by columns are needed")
    if not array.size:
        raise ValueError(f"{name} is empty")
    if np.ma.isMaskedArray(array):
        array = np.ma.filled(array.astype(float), np.nan)
    array = array.reshape(len(array), -1)
    check_width(array.shape[1], name)
    mapped_file = getattr(array, "filename", None)
    if (dtype := _readable_type(array.dtype)) != array.dtype:
        given, array = array, scratch.array(array.shape, dtype)
        array[:] = given
    header = [name_by_position(position) for position in range(array.shape[1])]
    paths = [Path(mapped_file)] if isinstance(mapped_file, str | Path) else []
    return Table(
        name, scratch, header, np.asarray(array) if isinstance(array, np.matrix) else array, "array", paths=paths
    )


def _readable_type(dtype: np.dtype) -> Any:
    if dtype.kind == "f" and dtype.itemsize not in (4, 8):
        return np.float32 if dtype.itemsize < 4 else np.float64
    return dtype.newbyteorder("=")
