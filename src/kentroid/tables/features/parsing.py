"""What kind of column each is, judged on all its rows, and its values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kentroid.tables import arrow
from kentroid.tables.cells import is_gap, read_number
from kentroid.tables.features import vectors
from kentroid.tables.features.categories import read_category
from kentroid.tables.features.census import Census, chunks_of, distinct_cells
from kentroid.tables.features.columns import ARRAY, DESCRIBED_LEVELS, Column, Hints, Marks
from kentroid.tables.features.judging import TextJudge
from kentroid.tables.features.marks import common_mark, settle_marks
from kentroid.tables.features.totals import find_footnotes, find_totals, rows_called_total
from kentroid.tables.spelling import as_text
from kentroid.tables.table import Table


def parse_columns(table: Table, hints: Hints) -> tuple[list[Column], np.ndarray]:
    """Every column, with values for numbers, categories and vectors; and the totals rows, which are blanked."""
    if table.array is not None:
        return _array_columns(table, table.array, hints), np.empty(0, int)
    columns = table.scratch.each_column(lambda at: _parse(table, at, hints), range(len(table.names)), table.n_rows)
    numbers = [column for column in columns if column.kind == "number"]
    for column in numbers if common_mark(numbers) == "." else ():
        if column.marks.may_be_ticks:
            column.kind, column.marks = "text", Marks()
    numbers = [column for column in numbers if column.kind == "number"]
    settle_marks(numbers, hints, semicolons=table.style is not None and table.style.separator == ";")
    totals = find_totals([column.values for column in numbers], rows_called_total(table, columns))
    totals = np.union1d(totals, find_footnotes(numbers))
    for column in columns if len(totals) else ():
        column.blank(totals if len(column.values) else totals[:0])
        column.words = np.setdiff1d(column.words, totals)
    return columns, totals


def _array_columns(table: Table, array: np.ndarray, hints: Hints) -> list[Column]:
    if not hints.split_array:
        return [Column(ARRAY, 0, table.scratch, kind="vector", values=array, width=array.shape[1])]
    values = table.scratch.array(array.shape[::-1])
    values.T[:] = array
    return [Column(name, at, table.scratch, kind="number", values=values[at]) for at, name in enumerate(table.names)]


def _parse(table: Table, position: int, hints: Hints) -> Column:
    column = Column(table.names[position], position, table.scratch, table.declared_of(position))
    cells = table.column(position)
    kind, saved = cells.type, hints.saved.get(column.name)
    if pa.types.is_dictionary(kind) and arrow.is_number(kind.value_type):
        cells, kind = cells.cast(kind.value_type), kind.value_type
    is_category = (
        saved.kind in ("category", "ordinal") if saved else column.declared.nominal or pa.types.is_boolean(kind)
    )
    if is_category:
        read_category(column, _text(cells, table, hints), merge_spellings=not saved)
    elif arrow.is_number(kind) or pa.types.is_null(kind) or pa.types.is_boolean(kind):
        _read_typed_numbers(column, cells)
    elif pa.types.is_duration(kind):
        _read_typed_numbers(column, cells.cast(pa.int64()))
        column.values /= np.timedelta64(1, "D") / np.timedelta64(1, kind.unit)
        column.unit = "day"
    elif vectors.is_typed_vector(kind):
        vectors.read_vectors(column, cells)
    elif pa.types.is_temporal(kind) or getattr(kind, "extension_name", "") == "pandas.period":
        column.kind = "date"
    elif arrow.is_text(kind) or pa.types.is_binary(kind):
        _read_text(column, _text(cells, table, hints), hints)
    return column


def _text(cells: pa.ChunkedArray, table: Table, hints: Hints) -> pa.ChunkedArray:
    """With nulls for the rows of units below the header, and for the user's words for a gap."""
    if cells.type == pa.string() and not table.n_subheaders and not hints.gaps:
        return cells
    chunks = [pa.nulls(table.n_subheaders, pa.string()), *map(as_text, cells[table.n_subheaders :].iterchunks())]
    if hints.gaps:
        gaps = arrow.text_array(hints.gaps)
        found = (arrow.to_numpy(pc.is_in(pc.utf8_trim_whitespace(chunk), gaps), bool) for chunk in chunks)
        chunks = list(map(arrow.nulled, chunks, found))
    return pa.chunked_array([chunk for chunk in chunks if len(chunk)], pa.string())


def _read_typed_numbers(column: Column, cells: pa.ChunkedArray) -> None:
    column.kind, column.values = "number", column.scratch.array((len(cells),))
    for rows, chunk in chunks_of(cells):
        exact = as_text(chunk) if pa.types.is_decimal(chunk.type) else chunk  # Arrow's own cast of these rounds twice.
        column.values[rows] = arrow.to_numpy(exact, np.float64, np.nan)


def _read_text(column: Column, text: pa.ChunkedArray, hints: Hints) -> None:
    saved = hints.saved.get(column.name)
    if (saved and saved.unit) or not _read_plain_numbers(column, text):
        if not saved and _has_few_words(text):
            read_category(column, text)
        elif vectors.holds_vectors(text):
            vectors.read_vectors(column, text)
        else:
            TextJudge(column, Census(text, column.scratch), hints).settle()
    if column.kind == "number" and not column.marks.proof:
        column.padded = any(map(_has_padding, text.iterchunks()))


def _has_few_words(text: pa.ChunkedArray) -> bool:
    """The common case, in which the census would find a category."""
    if any(arrow.holds_any(chunk, "0123456789") for chunk in text.iterchunks()):
        return False
    cells = distinct_cells(text, DESCRIBED_LEVELS, lambda rows: np.ones(rows.stop - rows.start, bool)) or set()
    return not any(map(read_number, cells)) and not all(map(is_gap, cells))


def _has_padding(text: pa.Array) -> bool:
    zeros = text.filter(pc.starts_with(text, "0"))
    return bool(arrow.matches(zeros.unique(), r"^0[0-9]+$").any())


def _read_plain_numbers(column: Column, text: pa.ChunkedArray) -> bool:
    """The common case, in which the census would find only numbers as `float` reads them, and no doubt."""
    values, proven, has_points = None, False, False
    for rows, chunk in chunks_of(text):
        try:
            arrow.to_numpy(chunk[:20], np.float64)  # A cast that fails goes through all its cells, and slowly.
            numbers = arrow.to_numpy(chunk, np.float64, np.nan)
        except pa.ArrowInvalid:
            return False
        if not proven and arrow.holds_any(chunk, ["."]):
            has_points = True
            some = (read_number(cell) for cell in chunk[:20].to_pylist() if cell)
            proven = any(number and number.style.proves for number in some)
        values = column.scratch.array((len(text),)) if values is None else values
        values[rows] = numbers
    if values is None or (has_points and not proven):
        return False
    column.kind, column.values, column.marks = "number", values, Marks("." if proven else None)
    return True
