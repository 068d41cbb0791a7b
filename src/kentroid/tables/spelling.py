"""Typed cells as text and as JSON, with all that they hold: digits, time zones and fractions of a second."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kentroid.tables import arrow
from kentroid.tables.arrow import joined, text_array, text_scalar, to_numpy

_TICKS = {"s": 0, "ms": 3, "us": 6, "ns": 9}  # Decimals of a second.


def as_text(cells: pa.Array) -> pa.Array:
    """Nulls stay null."""
    kind = cells.type
    if kind == pa.string():
        return cells
    if pa.types.is_dictionary(kind):
        return as_text(cells.dictionary).take(cells.indices)
    if isinstance(kind, pa.BaseExtensionType):
        return _extension_text(cells)
    if pa.types.is_nested(kind):
        return arrow.nulled(as_json(cells), to_numpy(cells.is_null(), bool))
    if pa.types.is_duration(kind):
        return text_array([clock_text(ticks, _TICKS[kind.unit]) for ticks in cells.cast(pa.int64()).to_pylist()])
    try:
        text = cells.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # Bytes that are no text, or a rare type.
        return _one_by_one(cells)
    return pc.replace_substring_regex(text, r"\.0+(Z|[-+]|$)", r"\1") if pa.types.is_temporal(kind) else text


def _extension_text(cells: pa.Array) -> pa.Array:
    if cells.type.extension_name.startswith("pandas."):  # Periods and intervals, which only pandas can spell.
        return text_array(cells.to_pandas().astype("string").fillna("").tolist())
    return _one_by_one(cells) if cells.type.extension_name == "arrow.uuid" else as_text(cells.storage)


def _one_by_one(cells: pa.Array) -> pa.Array:
    values = (cell.hex() if isinstance(cell, bytes) else cell for cell in cells.to_pylist())
    return text_array(["" if value is None else str(value) for value in values])


def clock_text(ticks: int | None, decimals: int) -> str:
    """A duration as a spreadsheet shows it: 36:05:00.25."""
    if ticks is None:
        return ""
    seconds, fraction = divmod(abs(ticks), 10**decimals)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    rest = f".{fraction:0{decimals}}".rstrip("0") if fraction else ""
    return f"{'-' * (ticks < 0)}{hours}:{minutes:02}:{seconds:02}{rest}"


def as_json(cells: pa.Array) -> pa.Array:
    """Each cell as a JSON value. JSON has no NaN, which becomes null, and no infinity, which becomes text."""
    if pa.types.is_dictionary(cells.type):
        values = as_json(cells.dictionary).take(cells.indices)
    elif isinstance(cells.type, pa.BaseExtensionType) and arrow.is_list(cells.type.storage_type):
        values = as_json(cells.storage)
    elif pa.types.is_map(cells.type):
        values = as_json(cells.cast(pa.list_(pa.struct([cells.type.key_field, cells.type.item_field]))))
    elif arrow.is_list(cells.type):
        values = _json_lists(cells)
    elif pa.types.is_struct(cells.type):
        names = [field.name for field in cells.type]
        values = arrow.nulled(json_objects(names, cells.flatten(), len(cells)), to_numpy(cells.is_null(), bool))
    elif pa.types.is_floating(cells.type):
        values = _json_floats(cells)
    elif arrow.is_number(cells.type) or pa.types.is_boolean(cells.type):
        values = as_text(cells)
    else:
        values = _json_strings(_one_by_one(cells) if pa.types.is_union(cells.type) else as_text(cells))
    return pc.coalesce(values, text_scalar("null"))


def json_members(names: list[str], columns: list[pa.Array]) -> pa.Array:
    """For each row, the text between an object's braces."""
    members = [joined(f"{json.dumps(name)}: ", as_json(cells)) for name, cells in zip(names, columns, strict=True)]
    return joined(*members, separator=", ")


def json_objects(names: list[str], columns: list[pa.Array], n_rows: int) -> pa.Array:
    return joined("{", json_members(names, columns), "}") if columns else text_array(["{}"] * n_rows)


def _json_lists(cells: pa.Array) -> pa.Array:
    ends = np.cumsum(to_numpy(pc.list_value_length(cells), np.int32), dtype=np.int32)
    offsets = arrow.from_numpy(np.r_[np.int32(0), ends])
    items = pa.ListArray.from_arrays(offsets, as_json(cells.flatten()), mask=cells.is_null())
    return joined("[", pc.binary_join(items, text_scalar(", ")), "]")


def _json_floats(cells: pa.Array) -> pa.Array:
    values, text = to_numpy(cells, np.float64), as_text(cells)
    if np.isinf(values).any():
        text = pc.if_else(arrow.from_numpy(np.isinf(values)), joined('"', text, '"'), text)
    return arrow.nulled(text, np.isnan(values))


def _json_strings(text: pa.Array) -> pa.Array:
    data = arrow.text_bytes(text)[0]
    for code in np.unique(data[(data < 32) | (data == ord('"')) | (data == ord("\\"))])[::-1]:  # The backslash first.
        text = pc.replace_substring(text, chr(code), json.dumps(chr(code))[1:-1])
    return joined('"', text, '"')
