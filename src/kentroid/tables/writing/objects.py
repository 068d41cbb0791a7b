"""Rows as JSON objects."""

import re
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from kentroid.tables import arrow
from kentroid.tables.spelling import json_members
from kentroid.tables.writing.rows import Batch, Rows

_TEXT_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*"|NaN|-?Infinity')
_VALID = {"NaN": "null", "Infinity": '"inf"', "-Infinity": '"-inf"'}


def write(rows: Rows, file: IO[bytes], *, as_array: bool) -> None:
    table, names = rows.table, rows.distinct_names
    between = ",\n" if as_array else "\n"

    def lines(batch: Batch) -> memoryview:
        if table.objects is None:
            opened = arrow.joined("{", json_members(names[: len(batch.own)], batch.own), ", ")
        else:
            opened = _reopened(pa.concat_arrays(table.objects[batch.rows].chunks), one_line=not as_array)
        text = arrow.text_bytes(arrow.joined(between, opened, json_members(rows.added, batch.added), "}"))[0]
        return text[0 if batch.rows.start else len(between) :].data

    file.write(b"[\n" if as_array else b"")
    for text in table.scratch.stream(lines, rows.batches):
        file.write(text)
    file.write(b"\n]\n" if as_array else b"\n")


def _reopened(objects: pa.Array, *, one_line: bool) -> pa.Array:
    """Each object's own text, ready for more keys. Python writes NaN and Infinity, which are not JSON."""
    if arrow.holds_any(objects, ["NaN", "Infinity"]):
        mended = (
            _TEXT_OR_CONSTANT.sub(lambda found: _VALID.get(found[0], found[0]), text) for text in objects.to_pylist()
        )
        objects = arrow.text_array(list(mended))
    if one_line and arrow.holds_any(objects, ["\r", "\n"]):
        objects = pc.replace_substring_regex(objects, r"[\r\n]+\s*", " ")
    opened = pc.ascii_rtrim_whitespace(pc.utf8_slice_codeunits(objects, 0, -1))
    return pc.if_else(pc.ends_with(opened, "{"), opened, arrow.joined(opened, ", "))
