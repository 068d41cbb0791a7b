"""Spreadsheets: .xlsx, .xls, .xlsb and .ods."""

import datetime
import re
import zipfile
import zlib
from typing import IO, Any
from xml.parsers.expat import ExpatError

import pyarrow as pa

from kentroid.data.scratch import Scratch, blocks
from kentroid.messages import option
from kentroid.tables.names import listing, name_by_position
from kentroid.tables.options import Reading
from kentroid.tables.reading.header import HEAD_ROWS, split_head
from kentroid.tables.reading.sheet_size import check_size
from kentroid.tables.result import Decision
from kentroid.tables.spelling import clock_text
from kentroid.tables.table import Declared, Table, kept, text_batch, text_schema

_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ExpatError, UnicodeError


def is_workbook(file: IO[bytes], start: bytes) -> bool:
    if not start.startswith(b"PK\x03\x04"):
        return start.startswith(b"\xd0\xcf\x11\xe0")
    try:
        return any(re.match(r"xl/|content\.xml", member) for member in zipfile.ZipFile(file).namelist())
    except (*_DAMAGE, OSError):
        return False
    finally:
        file.seek(0)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else str(cell)
    if isinstance(cell, datetime.timedelta):
        return clock_text(cell // datetime.timedelta(microseconds=1), 6)
    return str(cell).upper() if isinstance(cell, bool) else str(getattr(cell, "value", cell))  # Errors have a value.


def _choose_sheet(book: Any, name: str, wanted: str | None) -> tuple[str, list[list]]:
    """The sheet asked for, or the first visible one that holds more numbers than a cover page does."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    if wanted is not None and wanted not in book.sheet_names:
        raise ValueError(f"{option('sheet', wanted)}: the sheets of {name} are {listing(book.sheet_names)}")
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    best: tuple[tuple[int, int], str, list[list]] = ((-1, 0), "", [])
    for title in visible if wanted is None else [wanted]:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=False)
        numeric = sum(any(isinstance(cell, int | float) for cell in row) for row in rows[:HEAD_ROWS])
        best = max(best, ((numeric, len(rows)), title, rows), key=lambda entry: entry[0])
        if numeric >= 10:
            break
    return best[1:]


def open_workbook(file: IO[bytes], name: str, reading: Reading, scratch: Scratch) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        check_size(file, name)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        title, rows = _choose_sheet(book, name, reading.sheet)
    except (CalamineError, *_DAMAGE) as error:
        raise ValueError(f"cannot read the workbook {name}: {error}") from error
    head = split_head([list(map(_text, row)) for row in rows[:HEAD_ROWS]], name, reading.header)
    if len(book.sheet_names) > 1 and reading.sheet is None:
        head.notes.insert(0, Decision(f"Read the sheet {title}, out of {listing(book.sheet_names)}", option("sheet")))
    body, width = rows[head.n_rows :], len(rows[0])
    texts = (text_batch([list(map(_text, row)) for row in body[part]]) for part in blocks(len(body), width, 1 << 19))
    kinds = (set(map(type, column)) for column in zip(*body, strict=True))
    return Table(
        name,
        scratch,
        list(head.header or map(name_by_position, range(width))),
        pa.Table.from_batches([kept(batch, scratch) for batch in texts], text_schema(width)),
        kind="workbook",
        notes=head.notes,
        declared={position: Declared(true_numbers=float in own) for position, own in enumerate(kinds)},
        preamble=head.preamble,
        n_subheaders=head.n_subheaders,
        sheet=body,
    )
