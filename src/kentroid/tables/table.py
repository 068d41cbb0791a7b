"""A table: named columns of cells as they were in the file, which need not fit in memory."""

import glob
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np

from kentroid.tables.names import column_names
from kentroid.tables.result import Decision
from kentroid.tables.scratch import Scratch, literal, plain_errors

MAX_ROWS = 2_000_000_000
MAX_COLUMNS = 25_000
NUMERIC_TYPE = r"U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\)"
VECTOR_TYPE = rf"(?:{NUMERIC_TYPE})\[\d*\]"


def check_width(width: int, name: str) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}")


def file_literal(path: Path) -> str:
    """Exactly this file, in SQL: DuckDB would take `[1]` or `*` for a pattern, and a relative path for a URL."""
    return literal(glob.escape(str(path.absolute())))


@dataclass(frozen=True)
class Dialect:
    """How a text file was saved, so that its labelled copy is saved alike."""

    separator: str = ","  # " " for aligned text.
    newline: str = "\n"
    encoding: str = "utf-8"


@dataclass(frozen=True)
class InPlace:
    """A large text file that DuckDB reads where it lies, for as long as it proves to hold one row a line."""

    n_lines: int
    lines: str  # A query for the text of each row, in the column `line`.
    tidy: Callable[[], str]  # Makes a regular copy, and returns the query for that.


@dataclass(eq=False)
class Table:
    name: str
    scratch: Scratch
    header: list[str]  # As written.
    types: list[str]  # DuckDB's; VARCHAR throughout for text files and workbooks.
    query: str  # Gives the rows in order, in columns c0, c1 and so on.
    kind: str = "table"  # For messages.
    notes: list[Decision] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)  # The files behind it, which are never overwritten.
    dialect: Dialect | None = None
    preamble: list[list[str]] = field(default_factory=list)  # Titles above the header.
    array: np.ndarray | None = None  # The numbers themselves, for a .npy file or an array.
    sheet: list[list] | None = None  # A workbook's rows with their own types.
    objects: str | None = None  # A query for the text of each JSON object.
    in_place: InPlace | None = None

    def __post_init__(self) -> None:
        check_width(len(self.header), self.name)
        self._read_from(self.query)

    def _read_from(self, query: str) -> None:
        self.query = query
        self.run(f"CREATE OR REPLACE TEMP VIEW cells AS {query}")

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.header)

    def run(self, statement: str) -> list[tuple]:
        """The rows from SQL in which the view `cells` is this table."""
        with plain_errors(f"read {self.name}"):
            try:
                return self.scratch.sql.execute(statement).fetchall()
            except duckdb.InvalidInputException:
                if self.in_place is None:
                    raise
        self._tidy()
        return self.run(statement)

    def _tidy(self) -> None:
        assert self.in_place
        tidy, self.in_place = self.in_place.tidy, None
        self._read_from(tidy())

    def store(self, name: str, selected: str) -> int:
        """Keep these expressions of every row as a table, and return the number of rows."""
        n_rows = self.run(f"CREATE OR REPLACE TABLE {name} AS SELECT {selected} FROM cells")[0][0]
        if self.in_place and n_rows != self.in_place.n_lines:  # DuckDB can pass over an unclosed quote in silence.
            self._tidy()
            return self.store(name, selected)
        return n_rows

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        """The text of a few rows, counted from 0, in the order asked."""
        wanted = [int(row) for row in rows]
        if not wanted or self.array is not None:
            return [[str(cell) for cell in np.asarray(self.array)[row]] for row in wanted]
        # The limit ends the scan at the last row wanted. Set on `cells` itself, it would hold every row before that.
        numbered = "SELECT row_number() OVER () - 1 AS position, * FROM cells"
        chosen = f"FROM ({numbered}) WHERE position IN ({str(wanted)[1:-1]}) LIMIT {len(set(wanted))}"
        found = self.run(f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM ({chosen})")
        by_row = {int(position): cells for position, *cells in found}
        return [by_row[row] for row in wanted]
