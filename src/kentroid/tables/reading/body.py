"""The rows of a text file below its header. Arrow's reader speeds up the blocks that can be read in one way only."""

from collections.abc import Iterator
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from kentroid.data.scratch import Scratch
from kentroid.messages import any_option, option
from kentroid.tables import arrow
from kentroid.tables.cells import to_number
from kentroid.tables.names import counted
from kentroid.tables.reading.splitting import Dialect, Row
from kentroid.tables.reading.text import MAX_LINE_BYTES, line_blocks
from kentroid.tables.result import Decision
from kentroid.tables.table import batch_bytes, kept, text_batch, text_schema

_BLANK = " \r\n\x1a"  # DOS ends a file with the last of these.


def _cut_outside_quotes(blocks: Iterator[bytes], quote: str) -> Iterator[bytes]:
    """Hand a block's last lines to the next one, where they seem to begin a cell that goes on there."""
    rest = b""
    for block in blocks:
        block = rest + block
        end = len(block)
        is_open = bool(quote) and quote.encode() in block and block.count(quote.encode()) % 2 == 1
        while is_open and end > len(block) // 2:
            start = block.rfind(b"\n", 0, end - 1) + 1
            is_open, end = block.count(quote.encode(), start, end) % 2 == 0, start
        end = len(block) if is_open or not end else end
        rest = block[end:]
        yield block[:end]
    if rest:
        yield rest


class Body:
    """Reads from where the file stands, and makes the rows even."""

    def __init__(self, file: IO[bytes], name: str, dialect: Dialect, width: int, scratch: Scratch) -> None:
        self._file, self._name, self._dialect, self._width, self._scratch = file, name, dialect, width, scratch
        self._start = file.tell()  # Of the text that is being split.
        self._n_short, self._first_short = 0, 0

    def batches(self) -> list[pa.RecordBatch]:
        batches, unfinished = [], b""
        end = self._file.seek(0, 2)
        self._file.seek(self._start)
        blocks = _cut_outside_quotes(line_blocks(self._file, self._name, batch_bytes(self._width)), self._dialect.quote)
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
        """The block's rows if each has the table's width and plain quoting. Otherwise None."""
        dialect, schema = self._dialect, text_schema(self._width)
        quoted = bool(dialect.quote) and dialect.quote.encode() in block
        if dialect.aligned or not dialect.separator.isascii() or (quoted and not self._is_plainly_quoted(block)):
            return None
        try:
            cells = csv.read_csv(
                pa.BufferReader(block),
                csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=schema.names),
                csv.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char=dialect.quote or False,
                    newlines_in_values=quoted,
                    ignore_empty_lines=self._width > 1,
                ),
                csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
            )
        except pa.ArrowInvalid:
            return None
        if not len(cells) or (self._width == 1 and not (cells[0][-1].as_py() or "").strip(_BLANK)):
            return None  # Blank lines may end the file.
        (batch,) = cells.combine_chunks().to_batches()
        return None if quoted and self._swallows_rows(batch) else kept(batch, self._scratch)

    def _swallows_rows(self, batch: pa.RecordBatch) -> bool:
        """Only a cell of several lines that holds a row's worth of separators can."""
        suspect = np.zeros(len(batch), bool)
        for cells in batch.columns:
            if arrow.holds_any(cells, "\r\n"):
                n_separators = arrow.to_numpy(pc.count_substring(cells, self._dialect.separator), np.int32)
                suspect |= (n_separators >= self._width - 1) & arrow.matches(cells, "[\r\n]")
        columns = (cells.to_pylist() for cells in batch.filter(arrow.from_numpy(suspect)).columns)
        return any(self._dialect.swallows_rows([cell or "" for cell in row]) for row in zip(*columns, strict=True))

    def _is_plainly_quoted(self, block: bytes) -> bool:
        quote, mark = self._dialect.quote, f"\\x{ord(self._dialect.separator):02x}"
        quoted = rf"{quote}(?:[^{quote}]|{quote}{quote})*{quote}"
        cell = rf"(?:{quoted}| *(?:[^{quote} {mark}\r\n][^{mark}\r\n]*)?)"
        offsets = pa.py_buffer(np.array([0, len(block)], np.int32))
        whole = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
        return bool(arrow.matches(whole, rf"^(?:{cell}[{mark}\r\n])*{cell}$")[0])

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
