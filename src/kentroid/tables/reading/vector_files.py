"""The files that vectors come in: .fvecs and .fbin with their kin, safetensors and HDF5."""

import json
import math
import os
import re
from importlib.util import find_spec
from pathlib import PurePath
from typing import IO, Any

import numpy as np

from kentroid.data.scratch import Scratch, blocks
from kentroid.messages import option
from kentroid.tables.names import listing
from kentroid.tables.options import Reading
from kentroid.tables.reading.arrays import open_array
from kentroid.tables.result import Decision
from kentroid.tables.table import Table

# These formats have no mark of their own, so only the name can say what the numbers are.
_WIDTH_IN_EACH_ROW = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
_SHAPE_IN_FRONT = {".fbin": "<f4", ".ibin": "<i4", ".u8bin": "u1", ".i8bin": "i1", ".f16bin": "<f2"}
_TENSOR_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "U8": "u1", "I8": "i1", "I32": "<i4"}

is_safetensors = re.compile(rb"(?s).{4}\0{4}\{").match
is_hdf5 = re.compile(rb"\x89HDF\r\n").match


def raw_suffix(name: str) -> str | None:
    """Also before the suffix of a compressed file."""
    return next(
        (own for own in PurePath(name.lower()).suffixes[-2:] if own in _WIDTH_IN_EACH_ROW | _SHAPE_IN_FRONT), None
    )


def open_raw(file: IO[bytes], name: str, suffix: str, scratch: Scratch) -> Table:
    first, second = np.frombuffer(file.read(8).ljust(8, b"\0"), "<u4").tolist()
    size, damaged = file.seek(0, os.SEEK_END), ValueError(f"{name} is cut short, or is no {suffix} file")
    if suffix in _SHAPE_IN_FRONT:
        dtype = np.dtype(_SHAPE_IN_FRONT[suffix])
        if not first * second or size != 8 + first * second * dtype.itemsize:
            raise damaged
        return open_array(np.memmap(file, dtype, "r", 8, (first, second)), scratch, name)
    row_bytes = 4 + first * np.dtype(_WIDTH_IN_EACH_ROW[suffix]).itemsize
    if not first or size % row_bytes:
        raise damaged
    rows = np.memmap(file, np.uint8, "r", 0, (size // row_bytes, row_bytes))
    if any((rows[part, :4] != rows[0, :4]).any() for part in blocks(len(rows), 4)):
        raise ValueError(f"the vectors of {name} are not all of one length")
    return open_array(rows[:, 4:].view(_WIDTH_IN_EACH_ROW[suffix]), scratch, name)


def _choose(shapes: dict[str, tuple[int, ...]], name: str, wanted: str | None) -> tuple[str, list[Decision]]:
    """The array that was asked for, or the largest of rows by columns."""
    tables = {key: shape for key, shape in shapes.items() if len(shape) == 2}
    if not tables or wanted not in (None, *tables):
        raise ValueError(
            f"{name} has no {wanted or 'array'} of rows by columns; it holds {listing(shapes) or 'nothing'}"
        )
    key = wanted or max(tables, key=lambda key: math.prod(tables[key]))
    note = Decision(f"Read the array {key}, out of {listing(tables)}", option("sheet"))
    return key, [note] if len(tables) > 1 and not wanted else []


def open_safetensors(file: IO[bytes], name: str, reading: Reading, scratch: Scratch) -> Table:
    """The format is a length, a JSON header of that length, and the arrays' bytes."""
    length = int.from_bytes(file.read(8), "little")
    try:
        header = {key: own for key, own in json.loads(file.read(length)).items() if key != "__metadata__"}
        shapes = {key: tuple(map(int, own["shape"])) for key, own in header.items() if own["dtype"] in _TENSOR_TYPES}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"the header of the safetensors file {name} is damaged") from error
    key, notes = _choose(shapes, name, reading.sheet)
    try:
        dtype, start = _TENSOR_TYPES[header[key]["dtype"]], 8 + length + header[key]["data_offsets"][0]
        array: Any = np.memmap(file, dtype, "r", start, shapes[key])
    except (ValueError, KeyError, TypeError, IndexError, OverflowError) as error:
        raise ValueError(f"the safetensors file {name} is cut short or damaged") from error
    if header[key]["dtype"] == "BF16":  # The upper half of a float32.
        halves, array = array, scratch.array(array.shape, np.float32)
        np.left_shift(halves, 16, out=array.view(np.uint32), dtype=np.uint32)
    table = open_array(array, scratch, name)
    table.notes += notes
    return table


def open_hdf5(file: IO[bytes], name: str, reading: Reading, scratch: Scratch) -> Table:
    if not find_spec("h5py"):
        raise ValueError(f"{name} is an HDF5 file; to read it, pip install 'kentroid[hdf5]'")
    import h5py

    with h5py.File(file, "r") as root:
        keys: list[str] = []
        root.visit(keys.append)
        arrays = {
            key: root[key] for key in keys if isinstance(root[key], h5py.Dataset) and root[key].dtype.kind in "biuf"
        }
        key, notes = _choose({key: array.shape or () for key, array in arrays.items()}, name, reading.sheet)
        table = open_array(arrays[key], scratch, name)
    table.notes += notes
    return table
