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

MAX_COLUMNS = 20_000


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
    tidy: Callable[[], str] | None = None  # Rewrites a file that DuckDB finds irregular; returns the new query.

    def __post_init__(self) -> None:
        check_width(len(self.header), self.name)

    @cached_property
    def names(self) -> list[str]:
        return column_names(self.header)

    def run(self, statement: str) -> duckdb.DuckDBPyConnection:
        """Execute SQL in which the view `cells` is this table."""
        sql = self.scratch.sql
        with plain_errors(f"read {self.name}"):
            try:
                return sql.execute(f"CREATE OR REPLACE TEMP VIEW cells AS {self.query}; {statement}")
            except duckdb.InvalidInputException:
                if self.tidy is None:
                    raise
        self.query, self.tidy = self.tidy(), None
        return self.run(statement)

    def fetch(self, query: str) -> list[tuple]:
        with plain_errors(f"read {self.name}"):
            return self.run(query).fetchall()

    def cells(self, rows: Sequence[int]) -> list[list[str]]:
        """The text of a few rows, counted from 0, in the order asked."""
        wanted = [int(row) for row in rows]
        if not wanted or self.array is not None:
            return [[str(cell) for cell in np.asarray(self.array)[row]] for row in wanted]
        numbered = f"SELECT row_number() OVER () - 1 AS position, * FROM (FROM cells LIMIT {max(wanted) + 1})"
        found = self.fetch(
            f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM ({numbered}) WHERE position IN ({str(wanted)[1:-1]})"
        )
        by_row = {int(position): cells for position, *cells in found}
        return [by_row[row] for row in wanted]
