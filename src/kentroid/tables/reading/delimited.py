"""Text files as tables. Arrow's reader speeds up the blocks that can be read in one way only."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from kentroid.messages import any_option, option
from kentroid.tables.arrow import matches, text_array
from kentroid.tables.cells import to_number
from kentroid.tables.names import counted, name_by_position
from kentroid.tables.options import Reading
from kentroid.tables.reading.dialect import find_dialect, usual_width
from kentroid.tables.reading.header import HEAD_ROWS, split_head
from kentroid.tables.reading.splitting import Dialect, Row
from kentroid.tables.reading.text import MAX_LINE_BYTES, line_blocks
from kentroid.tables.result import Decision
from kentroid.tables.scratch import Scratch
from kentroid.tables.table import Table, TextStyle, batch_bytes, batch_of, check_width, kept

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces"}
_HEAD_BYTES = 1 << 18
_BLANK = " \r\n\x1a"  # DOS ends a file with the last of these.


def text_schema(width: int) -> pa.Schema:
    return pa.schema([(str(position), pa.string()) for position in range(width)])


def text_batch(rows: Sequence[Sequence[str]]) -> pa.RecordBatch:
    """From rows of one width."""
    return batch_of([text_array(column) for column in zip(*rows, strict=True)])


def open_delimited(file: IO[bytes], name: str, encoding: str, reading: Reading, scratch: Scratch) -> Table:
    start, text = file.tell(), _head(file, name)
    if not text.strip():
        raise ValueError(f"{name} is empty")
    quote = {None: '"', "none": ""}.get(reading.quote, reading.quote or "")
    dialect = find_dialect(text, reading.separator, quote)
    rows = list(islice(dialect.rows(text, more_follows=bool(file.read(1))), HEAD_ROWS)) or [next(dialect.rows(text))]
    check_width(max(len(row.cells) for row in rows), name)
    head = split_head([row.cells for row in rows], name, reading.header)
    body = [row.cells for row in rows[head.n_rows :]]
    notes: list[Decision] = []
    if head.header is None:
        header = [name_by_position(position) for position in range(usual_width(body))]
    else:
        header, notes = _fit_header(list(head.header), body, dialect, name, trusted=bool(reading.separator))
    file.seek(start + len(text[: rows[head.n_rows - 1].end if head.n_rows else 0].encode()))
    reader = _Body(file, name, dialect, len(header), scratch)
    cells = pa.Table.from_batches(reader.batches(), text_schema(len(header)))
    newline = re.search("\r\n|\r|\n", text[max(rows[0].end - 2, 0) :])
    several = len(header) > 1
    separator = dialect.separator if several or reading.separator else ","
    return Table(
        name,
        scratch,
        header,
        cells,
        kind=f"text separated by {_SEPARATORS.get(separator, separator)}" if several else "text",
        notes=head.notes + notes + reader.notes(),
        style=TextStyle(separator, newline[0] if newline else "\n", "utf-8" if encoding == "ascii" else encoding),
        preamble=head.preamble,
        n_subheaders=head.n_subheaders,
    )


def _head(file: IO[bytes], name: str) -> str:
    """The first lines: a few at least, however long they are. The file is left at their end."""
    start, lines = file.tell(), []
    for block in line_blocks(file, name, _HEAD_BYTES):
        lines += block.splitlines(keepends=True)
        if len(lines) >= 20 or sum(map(len, lines)) > 2 * MAX_LINE_BYTES:
            break
    head = b"".join(lines[:HEAD_ROWS])
    file.seek(start + len(head))
    return head.decode()


def _fit_header(
    header: list[str], body: list[list[str]], dialect: Dialect, name: str, *, trusted: bool
) -> tuple[list[str], list[Decision]]:
    """One heading for each column."""
    width = usual_width(body)
    rows = [row for row in body if len(row) == width]
    if dialect.aligned and len(header) == width + 1 and header[0] == "#":  # As numpy.savetxt writes it.
        return header[1:], []
    if dialect.aligned and len(header) > width > 0:
        raise ValueError(
            f"the header of {name} has {len(header)} words for {width} columns; "
            f"put quotes round names that hold spaces, or set {option('separator')}"
        )
    filled = header + [""] * (width - len(header))
    if not any(cell.strip() for row in rows for cell in row[len(header) :]):
        return filled, []
    halves = width == 2 * len(header) and all(cell.lstrip("-").isdigit() for row in rows for cell in row)
    if halves and dialect.separator == "," and not trusted:
        raise ValueError(
            f"{name} has each heading over two cells; set {option('separator', ';')} for one column with decimal "
            f"commas, or {option('separator', ',')} if the commas part the cells"
        )
    if len(header) == width - 1 and len({row[0] for row in rows}) == len(rows):
        return ["", *header], [Decision("The header is one short, so took the first column for row names, as in R")]
    text = f"The header names only {len(header)} of {width} columns; check that no cell holds a separator"
    return filled, [Decision(text, any_option("separator", "quote"), warning=True)]


class _Body:
    """The rows below the header, made even."""

    def __init__(self, file: IO[bytes], name: str, dialect: Dialect, width: int, scratch: Scratch) -> None:
        self._file, self._name, self._dialect, self._width, self._scratch = file, name, dialect, width, scratch
        self._start = file.tell()  # Of the text that is being split.
        self._n_short, self._first_short = 0, 0

    def batches(self) -> list[pa.RecordBatch]:
        batches, unfinished = [], b""
        end = self._file.seek(0, 2)
        self._file.seek(self._start)
        blocks = line_blocks(self._file, self._name, batch_bytes(self._width))
        for block, quick in self._scratch.stream(lambda block: (block, self._read_quickly(block)), blocks):
            if quick is not None and not unfinished:
                batches.append(quick)
                self._start += len(block)
                continue
            more_follows = self._start + len(unfinished) + len(block) < end and len(unfinished) <= MAX_LINE_BYTES
            rows, unfinished = self._split(unfinished + block, more_follows)
            if rows:
                batches.append(kept(text_batch(rows), self._scratch))
        return batches

    def notes(self) -> list[Decision]:
        if not self._n_short:
            return []
        text = f"Gave empty cells at the end to {counted(self._n_short, 'short row')}, as on line {self._first_short}"
        return [Decision(text, warning=True)]

    def _read_quickly(self, block: bytes) -> pa.RecordBatch | None:
        """The block's rows if each is one line of the table's width, with plain quoting. Otherwise None."""
        dialect, schema = self._dialect, text_schema(self._width)
        if dialect.aligned or not dialect.separator.isascii() or not self._is_plainly_quoted(block):
            return None
        try:
            cells = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=schema.names),
                csv.ParseOptions(
                    delimiter=dialect.separator, quote_char=dialect.quote or False, ignore_empty_lines=self._width > 1
                ),
                csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
            )
        except pa.ArrowInvalid:
            return None
        if not len(cells) or (self._width == 1 and not (cells[0][-1].as_py() or "").strip(_BLANK)):
            return None  # Blank lines may end the file.
        return kept(cells.combine_chunks().to_batches()[0], self._scratch)

    def _is_plainly_quoted(self, block: bytes) -> bool:
        quote, mark = self._dialect.quote, f"\\x{ord(self._dialect.separator):02x}"
        if not quote or quote.encode() not in block:
            return True
        quoted = rf"{quote}(?:[^{quote}\r\n]|{quote}{quote})*{quote}"
        cell = rf"(?:{quoted}| *(?:[^{quote} {mark}\r\n][^{mark}\r\n]*)?)"
        offsets = pa.py_buffer(np.array([0, len(block)], np.int32))
        whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
        return bool(matches(whole, rf"^(?:{cell}[{mark}\r\n])*{cell}$")[0])

    def _split(self, block: bytes, more_follows: bool) -> tuple[list[list[str]], bytes]:
        """The block's even rows, and the bytes of a last row that goes on in the next block."""
        text, rows, end = block.decode(), [], 0
        # In a single column a blank line is a gap, unless only blank lines follow.
        last = len(text) if more_follows else len(text.rstrip(_BLANK))
        for row in self._dialect.rows(text, more_follows=more_follows):
            end = row.end
            if row.start >= last:
                continue
            if len(row.cells) == self._width and row.sound:
                rows.append(row.cells)
            elif text[row.start : row.end].strip(_BLANK):
                rows.append(self._made_even(row, text))
        unfinished = text[end:].encode()
        self._start += len(block) - len(unfinished)
        return rows, unfinished

    def _made_even(self, row: Row, text: str) -> list[str]:
        """Pad a short row. Refuse a row whose numbers may stand under the wrong heading."""
        cells, width, dialect = row.cells, self._width, self._dialect
        if not row.sound:
            raise ValueError(
                f"line {self._line_number(row, text)} of {self._name} has a quote that is not closed in its row; "
                f"mend it, or set {option('quote', 'none')} if quotes are only text"
            )
        if len(cells) > width and dialect.separator == "\t" and sum(map(bool, cells)) == width:
            return [cell for cell in cells if cell]  # A doubled tab.
        n_numbers = sum(to_number(cell) is not None for cell in cells)
        is_note = n_numbers <= (len(cells) // 2 if dialect.aligned else 0) or cells[0].startswith("#")
        if any(cell.strip() for cell in cells[width:]) or (dialect.aligned and len(cells) < width):
            if not is_note:
                raise ValueError(
                    f"line {self._line_number(row, text)} of {self._name} has {len(cells)} cells where the table has "
                    f"{width} columns; mend it, or set {any_option('separator', 'quote', 'header')}"
                )
            cells = [text[row.start : row.end].strip()]
        elif len(cells) < width and not is_note:
            self._n_short += 1
            self._first_short = self._first_short or self._line_number(row, text)
        return cells[:width] + [""] * (width - len(cells))

    def _line_number(self, row: Row, text: str) -> int:
        def lines_before(position: int) -> Iterator[int]:
            for block in line_blocks(self._file, self._name):
                yield len(block[: max(position, 0)].splitlines())
                if (position := position - len(block)) <= 0:
                    return

        resume = self._file.tell()
        self._file.seek(0)
        number = 1 + sum(lines_before(self._start + len(text[: row.start].encode())))
        self._file.seek(resume)
        return number
