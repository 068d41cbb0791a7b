"""Rows as one sheet of an .xlsx workbook. What a sheet cannot hold exactly goes in as text."""

import datetime
import math
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from kentroid.data.store import full_disk_explained, scratch_folder
from kentroid.tables import arrow
from kentroid.tables.spelling import as_text
from kentroid.tables.writing.rows import Rows

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384  # Excel's own limits.
_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_is_plain_number = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?").fullmatch
# A sheet counts days from 1900, wrongly before March, and shows milliseconds at most.
_is_held_exactly = re.compile(r"((?!1900-0[12])(19|[2-9]\d)\d\d-\d\d-\d\d)? ?(\d+:\d\d:\d\d(\.\d{1,3}0*)?)?").fullmatch


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and some need 17."""

    def __format__(self, _specification: str) -> str:
        return repr(float(self))


def write(rows: Rows, file: IO[bytes]) -> None:
    import xlsxwriter

    table = rows.table
    if len(table.preamble) + 1 + table.n_rows > SHEET_ROWS or len(rows.header) > SHEET_COLUMNS:
        raise ValueError(f"a workbook holds {SHEET_ROWS:,} rows by {SHEET_COLUMNS:,} columns; write .csv instead")
    with tempfile.TemporaryDirectory(prefix="kentroid-", dir=scratch_folder()) as folder:
        draft = Path(folder, "draft.xlsx")
        with full_disk_explained():
            book = xlsxwriter.Workbook(draft, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
            sheet = book.add_worksheet()
            formats = {kind: book.add_format({"num_format": pattern}) for kind, pattern in _FORMATS.items()}
            for row, cells in enumerate(_typed_rows(rows)):
                for column, cell in enumerate(cells):
                    _write_cell(sheet, row, column, cell, formats)
            try:
                book.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None  # The system's own error.
        with draft.open("rb") as finished:
            shutil.copyfileobj(finished, file)


def _typed_rows(rows: Rows) -> Iterator[Sequence[Any]]:
    table = rows.table
    yield from [*table.preamble, rows.header]
    untyped = [bool(table.style) or table.declared_of(position).true_numbers for position in range(len(table.header))]
    for batch in rows.batches:
        columns = (_typed(cells, may_be_numbers=flag) for cells, flag in zip(batch.own, untyped, strict=True))
        own = zip(*columns, strict=True) if table.sheet is None else table.sheet[batch.rows]
        added = zip(*(cells.to_pylist() for cells in batch.added), strict=True)
        yield from ([*left, *right] for left, right in zip(own, added, strict=True))


def _typed(cells: pa.Array, *, may_be_numbers: bool) -> list[Any]:
    kind = cells.type
    if pa.types.is_boolean(kind):
        return cells.to_pylist()
    texts = as_text(cells).to_pylist()
    if pa.types.is_floating(kind):
        return [text and float(text) for text in texts]
    if arrow.is_number(kind) or may_be_numbers:
        return list(map(_as_number, texts))
    if pa.types.is_temporal(kind):
        return [_as_time(cell, text) for cell, text in zip(cells, texts, strict=True)]
    return texts


def _as_number(text: str | None) -> Any:
    """Text becomes a number only if that has the same digits: 00501 and long IDs stay text."""
    return float(text) if text and _is_plain_number(text) and Decimal(text) == Decimal(repr(float(text))) else text


def _as_time(cell: pa.Scalar, text: str | None) -> Any:
    if not text or not _is_held_exactly(text):
        return text
    value = cell.as_py()  # pandas, if it is there, has its own kinds of these.
    return getattr(value, "to_pydatetime", getattr(value, "to_pytimedelta", lambda: value))()


def _write_cell(sheet: Any, row: int, column: int, cell: Any, formats: dict[type, Any]) -> None:
    if cell is None or cell == "" or cell != cell:
        return
    if isinstance(cell, bool):
        sheet.write_boolean(row, column, cell)
    elif isinstance(cell, int | float) and math.isfinite(cell):
        sheet.write_number(row, column, _AllDigits(cell))
    elif type(cell) in formats and getattr(cell, "year", 1900) >= 1900:
        sheet.write_datetime(row, column, cell, formats[type(cell)])
    elif error := _error_value(cell):
        sheet.write_formula(row, column, f"={error}", None, error)  # The only way that XlsxWriter has.
    elif sheet.write_string(row, column, str(getattr(cell, "value", cell))):
        raise ValueError(f"row {row + 1} has a cell too long for a workbook; write .csv or .parquet")


def _error_value(cell: Any) -> str | None:
    """For a workbook's own error cells, which calamine gives as objects."""
    value = getattr(cell, "value", None)
    return value if value in ("#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!") else None
