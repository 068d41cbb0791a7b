"""Columns whose cells are lists of numbers: typed lists, or text as Python, NumPy, PyTorch or a database prints it."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kentroid.data.scratch import blocks
from kentroid.tables import arrow
from kentroid.tables.cells import GAP
from kentroid.tables.features.census import chunks_of
from kentroid.tables.features.columns import Column

_ITEM = r"""(?:[\w.]+\()?['"]?(?:[-+]?(?:\.?[0-9][-+0-9.eE]*|(?i:nan|inf\w*))|None|(?i:null))['"]?\)?"""
_FRACTION = r"[-+]?[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?"
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?"
_BETWEEN = r"(?:\s*[,;|]\s*|\s+)"
_OPENING = rf"^\s*(?:[\w.]*[\[({{]\s*)+{_ITEM}[\])]*{_BETWEEN}[\[(]?\s*{_ITEM}"
_BARE = rf"^\s*(?:(?:{_FRACTION}{_BETWEEN}){{2}}{_FRACTION}|(?:{_NUMBER}{_BETWEEN}){{7}}{_NUMBER})(?:{_BETWEEN}|$)"
_LOOKALIKE = r"^\s*(?:\([0-9][0-9.,]*\)|\([^\[(]*\]|\[[^\[(]*\))\s*$"  # A negative amount, or an interval.
_HEAD_BYTES = 200
_USUAL_SHARE = 0.9
_JUDGED_AT_ONCE = 8192  # Other text is ruled out after a tenth of its rows.


def holds_vectors(text: pa.ChunkedArray) -> bool:
    """Whether nearly every cell that is no gap starts like a vector."""
    if not any(arrow.holds_any(chunk, "0123456789") for chunk in text.iterchunks()):
        return False
    n_vectors = n_others = 0
    pieces = (chunk[rows] for chunk in text.iterchunks() for rows in blocks(len(chunk), cells=_JUDGED_AT_ONCE))
    for piece in pieces:
        found = _are_vectors(piece)
        n_vectors += int(np.count_nonzero(found))
        n_others += int(np.count_nonzero(~found & ~_are_gaps(piece)))
        if n_others > (1 - _USUAL_SHARE) * len(text):  # The other rows cannot make up for these.
            return False
    return n_vectors > 0 and n_vectors >= _USUAL_SHARE * (n_vectors + n_others)


def _are_vectors(text: pa.Array) -> np.ndarray:
    found = arrow.matches(text, f"{_OPENING}|{_BARE}")
    if found.any():
        short = arrow.nulled(text, arrow.to_numpy(pc.binary_length(text), np.int32) > _HEAD_BYTES)
        found = found & ~arrow.matches(short, _LOOKALIKE)
    return found


def _are_gaps(text: pa.Array) -> np.ndarray:
    return arrow.to_numpy(pc.match_substring_regex(text, rf"{GAP}|^\s*[\[({{]\s*[\])}}]\s*$"), bool, True)


def is_typed_vector(kind: pa.DataType) -> bool:
    kind = arrow.stored_type(kind)
    return arrow.is_list(kind) and (arrow.is_number(kind.value_type) or is_typed_vector(kind.value_type))


def _words(text: pa.Array) -> pa.Array:
    """Each cell's items, without its brackets and the names of its types."""
    text = arrow.nulled(text, _are_gaps(text))
    if arrow.holds_any(text, ["="]):
        text = pc.replace_substring_regex(text, r"(?s),\s*\w+=.*", "")
    if arrow.holds_any(text, ["("]):
        text = pc.replace_substring_regex(text, r"[A-Za-z_][\w.]*\(", " ")
    marks = b"""[](){},;|'\""""
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(arrow.translated(text, marks, b" " * len(marks))))


def _flattened(lists: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """All items, and how many each row has. Lists within lists count as their items."""
    lists = getattr(lists, "storage", lists)
    items, lengths = lists.flatten(), arrow.to_numpy(pc.list_value_length(lists), np.int64)
    if arrow.is_list(arrow.stored_type(items.type)):
        items, inner = _flattened(items)
        lengths = np.diff(np.r_[0, np.cumsum(inner)][np.r_[0, np.cumsum(lengths)]])
    return items, lengths


def _numbers(items: pa.Array, dtype: type) -> np.ndarray:
    try:
        return arrow.to_numpy(items, dtype, np.nan)
    except pa.ArrowInvalid:
        return arrow.to_numpy(arrow.nulled(items, arrow.matches(items, GAP)), dtype, np.nan)


def read_vectors(column: Column, cells: pa.ChunkedArray) -> None:
    """Make the column a vector if nearly all its lists are of one length. Any other list is then its problem."""
    from_text = cells.type == pa.string()
    if from_text and (row := _first_cut_short(cells)):
        column.kind, column.width = "vector", np.iinfo(np.int32).max
        column.problem = f"the vector under {column.name} in row {row} was cut short when it was saved; save it whole"
        return
    widths: Counter[int] = Counter()
    for rows, chunk in chunks_of(cells):
        items, lengths = _flattened(_words(chunk) if from_text else chunk)
        widths.update(dict(zip(*np.unique(lengths[lengths > 0], return_counts=True), strict=True)))
        if len(widths) == 1 and not column.problem:
            _fill(column, rows, items, lengths, len(cells))
    width, count = max(widths.items(), key=lambda entry: entry[::-1], default=(0, 0))
    if width > 1 and count >= _USUAL_SHARE * widths.total():
        column.kind, column.width = "vector", int(width)
        if len(widths) > 1:
            column.problem = _odd_length(column, cells)


def _fill(column: Column, rows: slice, items: pa.Array, lengths: np.ndarray, n_rows: int) -> None:
    if not lengths.any():
        if len(column.values):
            column.values[rows] = np.nan
        return
    if not len(column.values):
        single = items.type in (pa.float16(), pa.float32())
        column.values = column.scratch.array((n_rows, int(lengths.max())), np.float32 if single else np.float64)
        column.values[: rows.start] = np.nan
    try:
        column.values[rows][lengths > 0] = _numbers(items, column.values.dtype.type).reshape(-1, lengths.max())
    except pa.ArrowInvalid as error:
        column.problem = f"a vector under {column.name} holds something other than numbers: {error}"
    column.values[rows][lengths == 0] = np.nan


def _first_cut_short(text: pa.ChunkedArray) -> int | None:
    """NumPy prints ... for the middle of a long array, and a spreadsheet drops the end of a long cell."""
    for rows, chunk in chunks_of(text):
        ends = pc.utf8_slice_codeunits(pc.ascii_rtrim_whitespace(chunk), -1)
        cut = arrow.matches(chunk, r"^\s*[\w.]*[\[({]") & ~arrow.matches(ends, r"[\])}]")
        if arrow.holds_any(chunk, ["...", "…"]):
            cut |= arrow.matches(chunk, r"\.\.\.|…")
        if (cut := cut & ~_are_gaps(chunk)).any():
            return rows.start + int(cut.argmax()) + 1
    return None


def _odd_length(column: Column, cells: pa.ChunkedArray) -> str:
    chunks = (_words(chunk) if cells.type == pa.string() else chunk for chunk in cells.iterchunks())
    lengths = np.concatenate([_flattened(chunk)[1] for chunk in chunks])
    row = int(np.flatnonzero((lengths > 0) & (lengths != column.width))[0])
    return f"{column.name} holds {lengths[row]} numbers in row {row + 1}, but {column.width} in other rows"
