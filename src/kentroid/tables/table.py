"""A table: named columns of cells as they were in the source.

It holds its own copy of the cells, so labels stay with their rows whatever becomes of the source. Only an array is
used where it lies.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from kentroid.data.scratch import Scratch, blocks
from kentroid.tables.arrow import from_numpy, is_text, text_array
from kentroid.tables.names import column_names
from kentroid.tables.result import Decision
from kentroid.tables.spelling import as_text

MAX_ROWS = 2_000_000_000
MAX_COLUMNS = 25_000
_BATCH_BYTES = 1 << 22
_COLUMN_BYTES = 1 << 11  # Each column of a batch costs a few calls, so a wide table needs larger batches.


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def batch_bytes(width: int) -> int:
    return max(_BATCH_BYTES, width * _COLUMN_BYTES)


def batch_of(columns: Sequence[pa.Array]) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(columns), [str(position) for position in range(len(columns))])


def text_schema(width: int) -> pa.Schema:
    return pa.schema([(str(position), pa.string()) for position in range(width)])


def text_batch(rows: Sequence[Sequence[str]]) -> pa.RecordBatch:
    """From rows of one width."""
    return batch_of([text_array(column) for column in zip(*rows, strict=True)])


def kept(batch: pa.RecordBatch, scratch: Scratch) -> pa.RecordBatch:
    """A copy in the scratch space."""

    def write(sink: pa.NativeFile) -> None:
        with pa.ipc.new_stream(sink, batch.schema, options=pa.ipc.IpcWriteOptions(use_threads=False)) as writer:
            writer.write_batch(batch)

    write(counter := pa.MockOutputStream())
    buffer = pa.py_buffer(scratch.array((counter.size(),), np.uint8))
    write(pa.FixedSizeBufferWriter(buffer))
    return pa.ipc.open_stream(buffer).read_next_batch()


def snapshot(batches: Iterable[pa.RecordBatch], schema: pa.Schema, scratch: Scratch) -> pa.Table:
    """A copy of the rows, in batches of a handy size."""

    def pieces() -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for rows in blocks(len(batch), batch.nbytes // max(len(batch), 1), batch_bytes(len(schema))):
                yield batch[rows]

    return pa.Table.from_batches(scratch.stream(lambda batch: kept(batch, scratch), pieces()), schema)


def _taken(cells: pa.Array, rows: np.ndarray) -> pa.Array:
    return (as_text(cells) if is_text(cells.type) else cells).take(from_numpy(rows))  # Arrow cannot take from views.


@dataclass(frozen=True)
class TextStyle:
    """How a text file was saved, so that its labelled copy is saved alike."""

    separator: str = ","  # " " for aligned text.
    newline: str = "\n"
    encoding: str = "utf-8"


@dataclass(frozen=True)
class Declared:
    """What the source itself says about a column."""

    index: bool = False  # It names the rows, and measures nothing.
    nominal: bool = False  # Its values are categories, even if they are numbers.
    true_numbers: bool = False  # Some of its text stands for typed numbers, whose point is a decimal mark.
    missing: Sequence[tuple[float, float]] = ()  # Ranges of codes for a gap.
    labels: dict[float, str] = field(default_factory=dict)  # The words behind its codes.
    description: str = ""


@dataclass(eq=False)
class Table:
    name: str
    scratch: Scratch
    header: list[str]  # As written.
    cells: pa.Table | np.ndarray
    kind: str  # For messages.
    notes: list[Decision] = field(default_factory=list)
    declared: dict[int, Declared] = field(default_factory=dict)  # By position.
    paths: list[Path] = field(default_factory=list)  # The files or the folder behind it, which are never overwritten.
    style: TextStyle | None = None  # Of delimited or aligned text. Every other source is typed.
    preamble: list[list[str]] = field(default_factory=list)  # Titles above the header.
    n_subheaders: int = 0  # The first rows may hold units or questions.
    sheet: list[list] | None = None  # A workbook's rows with their own types.
    objects: pa.ChunkedArray | None = None  # The text of each JSON object.

    def __post_init__(self) -> None:
        check_width(len(self.header), self.name)
        self._mapped_file = getattr(self.cells, "filename", None)
        self._stamp = self._mapped_file_stamp()

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.header)

    @property
    def array(self) -> np.ndarray | None:
        """The numbers themselves, for a .npy file or an array."""
        return self.cells if isinstance(self.cells, np.ndarray) else None

    @property
    def n_rows(self) -> int:
        return len(self.cells)

    def declared_of(self, position: int) -> Declared:
        return self.declared.get(position) or Declared()

    def column(self, position: int) -> pa.ChunkedArray:
        assert isinstance(self.cells, pa.Table)
        return self.cells.column(position)

    def batches(self) -> Iterator[pa.RecordBatch]:
        self.check_unchanged()
        if not isinstance(self.cells, np.ndarray):
            yield from self.cells.to_batches()
            return
        for rows in blocks(self.n_rows, self.cells[0].nbytes, batch_bytes(len(self.header))):
            yield batch_of([from_numpy(column) for column in np.ascontiguousarray(self.cells[rows].T)])

    def text(self, rows: Sequence[int], names: Sequence[str] | None = None) -> list[list[str]]:
        """The text of a few rows, counted from 0, under these columns or under all."""
        self.check_unchanged()
        positions = range(len(self.names)) if names is None else [self.names.index(name) for name in names]
        if isinstance(self.cells, np.ndarray):
            return [[str(self.cells[row, position]) for position in positions] for row in rows]
        wanted, start = np.unique(np.array(rows, int)), 0
        found: dict[int, list[str]] = {}
        for batch in self.cells.select(list(positions)).to_batches():
            if len(own := wanted[(wanted >= start) & (wanted < start + len(batch))]):
                texts = [as_text(_taken(column, own - start)).to_pylist() for column in batch.columns]
                found |= {row: [text[at] or "" for text in texts] for at, row in enumerate(own.tolist())}
            start += len(batch)
        return [found.get(row, []) for row in rows]

    def check_unchanged(self) -> None:
        """A file that is written over shows through its memory map. One that is replaced or deleted does not."""
        now = self._mapped_file_stamp()
        if now and self._stamp and now[0] == self._stamp[0] and now != self._stamp:
            raise ValueError(f"{self._mapped_file} has changed since it was clustered; cluster it again")

    def _mapped_file_stamp(self) -> tuple[int, int, int] | None:
        if not isinstance(self._mapped_file, str | os.PathLike) or not os.path.exists(self._mapped_file):
            return None
        status = os.stat(self._mapped_file)
        return status.st_ino, status.st_size, status.st_mtime_ns
