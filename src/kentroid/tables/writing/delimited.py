"""Rows as delimited text."""

import codecs
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kentroid.tables import arrow
from kentroid.tables.spelling import as_text
from kentroid.tables.table import TextStyle, batch_of
from kentroid.tables.writing.rows import Batch, Rows

_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*[-+]+\s*$|^\s*[-+](?:[$€£]?[0-9.,]+(?:[eE][-+]?[0-9]+)?%?|[0-9:.]+|(?i:inf|infinity))\s*$"


def write(rows: Rows, file: IO[bytes], suffix: str, decimal: str) -> None:
    table = rows.table
    style = _style(table.style or TextStyle(), suffix)
    # A text file's cells go out as they came in. Anywhere else a text was only text, and must stay so.
    guarded = table.style is None

    def own_text(cells: pa.Array) -> pa.Array:
        return _not_formulas(as_text(cells)) if guarded and not arrow.is_number(cells.type) else as_text(cells)

    def added_text(cells: pa.Array) -> pa.Array:
        if arrow.is_text(cells.type):
            return _not_formulas(cells)
        return as_text(cells) if decimal == "." else arrow.translated(as_text(cells), b".", decimal.encode())

    def lines(batch: Batch) -> memoryview:
        return _lines([*map(own_text, batch.own), *map(added_text, batch.added)], style)

    encode = codecs.getincrementalencoder(style.encoding)().encode
    for row in [*table.preamble, rows.header]:
        cells = _quoted(own_text(arrow.text_array(row)), style.separator).to_pylist()
        file.write(encode(style.separator.join(cell or "" for cell in cells) + style.newline))
    for text in table.scratch.stream(lines, rows.batches):
        file.write(text if style.encoding == "utf-8" else encode(str(text, "utf-8")))


def _style(style: TextStyle, suffix: str) -> TextStyle:
    if suffix == ".tsv" or (style.separator == " " and suffix != ".csv"):
        return replace(style, separator="\t")
    return replace(style, separator=",") if style.separator == " " else style


def _not_formulas(text: pa.Array) -> pa.Array:
    """An apostrophe before each cell that a spreadsheet would run."""
    risky = arrow.matches(text, _FORMULA)
    if not risky.any():
        return text
    return pc.if_else(arrow.from_numpy(risky & ~arrow.matches(text, _HARMLESS)), arrow.joined("'", text), text)


def _quoted(text: pa.Array, separator: str) -> pa.Array:
    if not arrow.holds_any(text, [separator, '"', "\r", "\n"]):
        return text
    needed = pc.match_substring_regex(text, f'[\\x{{{ord(separator):x}}}"\\r\\n]')
    return pc.if_else(needed, arrow.joined('"', pc.replace_substring(text, '"', '""'), '"'), text)


def _lines(columns: Sequence[pa.Array], style: TextStyle) -> memoryview:
    """Arrow's writer is twice as fast as a join, but it quotes all text or none."""
    if style.separator.isascii():
        with suppress(pa.ArrowInvalid):
            options = csv.WriteOptions(include_header=False, delimiter=style.separator, quoting_style="none")
            csv.write_csv(batch_of(columns), sink := pa.BufferOutputStream(), options)
            text = sink.getvalue()
            return memoryview(
                text if style.newline == "\n" else text.to_pybytes().replace(b"\n", style.newline.encode())
            )
    *cells, last = (_quoted(text, style.separator) for text in columns)
    ended = pc.binary_join_element_wise(
        last, arrow.text_scalar(""), arrow.text_scalar(style.newline), null_handling="replace"
    )
    lines = pc.binary_join_element_wise(*cells, ended, arrow.text_scalar(style.separator), null_handling="replace")
    return arrow.text_bytes(lines)[0].data
