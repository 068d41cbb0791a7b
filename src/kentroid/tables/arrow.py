"""Arrow arrays to and from NumPy and Python, by their buffers.

pyarrow's own conversions import pandas wherever it is installed, which would add a third to a small job's time.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike


def _bitmap(flags: np.ndarray | None) -> pa.Buffer | None:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    """Numbers or flags, with nulls where they are not `valid`."""
    data = _bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_bitmap(valid), data])


def to_numpy(array: pa.Array, dtype: DTypeLike, null: Any = 0) -> np.ndarray:
    """The array cast to `dtype`, with `null` for its nulls. The result may be a read-only view."""
    dtype = np.dtype(dtype)
    if not len(array):
        return np.empty(0, dtype)
    kind = pa.uint8() if dtype.kind == "b" else pa.from_numpy_dtype(dtype)
    stored = array if array.type == kind else array.cast(kind, safe=False)
    values = np.frombuffer(stored.buffers()[1], dtype, len(stored), stored.offset * dtype.itemsize)
    if not array.null_count:
        return values
    return np.where(to_numpy(array.is_valid(), bool), values, dtype.type(null))


def text_array(cells: Sequence[str]) -> pa.Array:
    """An empty cell is a null."""
    joined = "".join(cells)
    if joined.isascii():
        data, lengths = joined.encode(), map(len, cells)
    else:
        encoded = [cell.encode("utf-8", "backslashreplace") for cell in cells]
        data, lengths = b"".join(encoded), map(len, encoded)
    offsets = np.zeros(len(cells) + 1, np.int32)
    np.cumsum(np.fromiter(lengths, np.int32, len(cells)), out=offsets[1:])
    return _text(data, offsets, offsets[1:] > offsets[:-1])


@cache
def text_scalar(text: str) -> pa.Scalar:
    data = text.encode()
    return _text(data, np.array([0, len(data)], np.int32), None)[0]


def _text(data: Any, offsets: np.ndarray, valid: np.ndarray | None) -> pa.Array:
    buffers = [_bitmap(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def text_bytes(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of all cells, one after another, and where each cell starts and the last one ends."""
    _, offset_buffer, data = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(text) + 1, 4 * text.offset)
    first, last = offsets[0], offsets[-1]
    return np.frombuffer(data or b"", np.uint8)[first:last], offsets - first if first else offsets


def with_bytes(text: pa.Array, data: Any) -> pa.Array:
    """Cells of the same lengths as in `text`, from other bytes."""
    valid = to_numpy(text.is_valid(), bool) if text.null_count else None
    return _text(data, text_bytes(text)[1], valid)


def translated(text: pa.Array, old: bytes, new: bytes) -> pa.Array:
    """Each ASCII character of `old` replaced by its partner in `new`."""
    return with_bytes(text, text_bytes(text)[0].tobytes().translate(bytes.maketrans(old, new)))


def holds_any(text: pa.Array, pieces: Sequence[str]) -> bool:
    """Whether a cell may hold one of the pieces. It is far quicker to ask this of all cells than of each."""
    data = text_bytes(text)[0].tobytes()
    return any(piece.encode() in data for piece in pieces)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Which cells hold a match of this RE2 pattern."""
    return to_numpy(pc.match_substring_regex(text, pattern), bool)


def nulled(array: pa.Array, where: np.ndarray) -> pa.Array:
    return pc.if_else(from_numpy(where), pa.nulls(1, array.type)[0], array) if where.any() else array


def joined(*pieces: pa.Array | str, separator: str = "") -> pa.Array:
    """Each row's pieces as one cell. A null piece makes it null."""
    parts = [text_scalar(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*parts, text_scalar(separator))


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_list(kind: pa.DataType) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType
    return isinstance(kind, lists) and not pa.types.is_map(kind)


def stored_type(kind: pa.DataType) -> pa.DataType:
    """What an extension type, such as a tensor, is made of."""
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind
