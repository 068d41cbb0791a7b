"""Writing a table again as a stream, with each row's cluster and distance beside its cells."""

import csv
import gzip
import io
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import duckdb
import numpy as np

from kentroid.files import PathLike, open_output
from kentroid.tables.names import unused_name
from kentroid.tables.scratch import identifier, literal, plain_errors
from kentroid.tables.table import Dialect, Table
from kentroid.tables.text import recode
from kentroid.tables.workbook import SHEET_COLUMNS, SHEET_ROWS, as_typed, write_workbook

_UNWRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".zip", ".npz", ".feather", ".arrow", ".pkl", ".bz2", ".xz", ".zst")
_GROUP_BYTES = 32_000_000
_ADDED = {
    "cluster": "nullif(label, -1) AS cluster",
    "distance": "if(label < 0, NULL, distance) AS distance",
    "filled": "filled::INTEGER AS filled",
}


def _suffix(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def check_format(path: PathLike) -> None:
    if _suffix(path) in _UNWRITTEN:
        raise ValueError(f"cannot write {_suffix(path)} files; use .csv, .tsv, .parquet, .xlsx, .jsonl or .npy")


@dataclass(frozen=True, eq=False)
class Labelled:
    """A table and what was found for each of its rows."""

    table: Table
    labels: np.ndarray
    distances: np.ndarray
    filled: np.ndarray
    decimal: str = "."

    @property
    def added(self) -> dict[str, str]:
        """Each new column, and the name that it gets beside the table's own."""
        wanted = list(_ADDED)[: 3 if self.filled.any() else 2]
        return {column: unused_name(column, self.table.names) for column in wanted}

    def write(self, path: PathLike) -> None:
        """The suffix chooses the format. Anything unknown is text, saved as the input was."""
        check_format(path)
        suffix, packed = _suffix(path), str(path).lower().endswith(".gz")
        found = {"label": self.labels, "distance": self.distances, "filled": self.filled}
        self.table.scratch.sql.register("found", found)
        with open_output(path, self.table.paths) as output, plain_errors(f"write {path}"):
            target = self.table.scratch.path()
            if suffix == ".npy":
                with target.open("wb") as file:
                    np.save(file, self.labels)
            elif suffix in (".parquet", ".pq"):
                self._copy(self._named_query(), target, f"FORMAT parquet, ROW_GROUP_SIZE {self._group_rows()}")
            elif suffix in (".jsonl", ".ndjson", ".json"):
                self._write_json(target, as_array=suffix == ".json")
            elif suffix == ".xlsx":
                self._write_workbook(target)
            else:
                self._write_text(target, suffix)
            with target.open("rb") as plain, gzip.GzipFile("", "wb", 4, output, 0) if packed else output as out:
                shutil.copyfileobj(plain, out)

    def _group_rows(self) -> int:
        """DuckDB holds whole row groups in memory, so rows as long as an embedding need short ones."""
        row_length = sum(len(cell) + 8 for cell in self.table.cells([0])[0])
        return min(max(_GROUP_BYTES // row_length, 2048), 122_880)

    def _joined(self, rows: str = "cells") -> str:
        return f"FROM {rows} POSITIONAL JOIN (SELECT {', '.join(_ADDED[column] for column in self.added)} FROM found)"

    def _named_query(self) -> str:
        own = [f"c{position} AS {identifier(name)}" for position, name in enumerate(self.table.names)]
        new = [f"{column} AS {identifier(name)}" for column, name in self.added.items()]
        return f"SELECT {', '.join(own + new)} {self._joined()}"

    def _copy(self, query: str, target: Path, options: str) -> None:
        self.table.scratch.sql.execute(f"COPY ({query}) TO {literal(target)} ({options}, USE_TMP_FILE false)")

    def _write_text(self, target: Path, suffix: str) -> None:
        dialect = self.table.dialect or Dialect()
        if suffix == ".tsv" or (dialect.separator == " " and suffix != ".csv"):
            dialect = replace(dialect, separator="\t")
        elif dialect.separator == " ":
            dialect = replace(dialect, separator=",")
        head = io.StringIO()
        writer = csv.writer(head, delimiter=dialect.separator, lineterminator=dialect.newline)
        writer.writerows([*self.table.preamble, [*self.table.header, *self.added.values()]])
        distance = "distance" if self.decimal == "." else "replace(distance::VARCHAR, '.', ',')"
        options = (
            f"FORMAT csv, HEADER false, COMPRESSION none, DELIMITER {literal(dialect.separator)}, "
            f"NEW_LINE {literal(dialect.newline)}, PREFIX {literal(head.getvalue())}, SUFFIX {literal(dialect.newline)}"
        )
        plain = target if dialect.encoding == "utf-8" else self.table.scratch.path()
        select = f"SELECT * REPLACE ({distance} AS distance)"
        if not self._extend_lines(select, dialect, plain, options):
            self._copy(f"{select} {self._joined()}", plain, options)
        if plain != target:
            recode(plain, "utf-8", target, dialect.encoding)

    def _extend_lines(self, select: str, dialect: Dialect, target: Path, options: str) -> bool:
        """Add to each line of a large file as it stands, which is three times as fast as splitting it again."""
        if not self.table.in_place or dialect != self.table.dialect or dialect.separator == self.decimal:
            return False
        # DuckDB reads past spare separators at a line's end, but the new cells must not follow them.
        mark = literal(dialect.separator)
        spare = f"if(ends_with(line, {mark}), len(split(line, {mark})) > {len(self.table.names)}, false)"
        lines = f"(SELECT if({spare}, error('spare separators'), line) AS line FROM ({self.table.in_place.lines}))"
        try:
            self._copy(f"{select} {self._joined(lines)}", target, f"{options}, QUOTE '', ESCAPE ''")
        except duckdb.InvalidInputException:
            return False
        return True

    def _write_json(self, target: Path, *, as_array: bool) -> None:
        if self.table.objects is None:
            self._copy(self._named_query(), target, f"FORMAT json, ARRAY {as_array}")
            return
        # Each object keeps its own text, with the new keys before its last brace.
        keys = ", ".join(
            f"{literal(json.dumps(name) + ': ')} || coalesce({column}::VARCHAR, 'null')"
            for column, name in self.added.items()
        )
        opened = r"regexp_replace(object, '\s*}\s*$', '')"
        comma = r"if(regexp_full_match(object, '\s*{\s*}\s*'), '', ', ')"
        line = f"{opened} || {comma} || concat_ws(', ', {keys}) || '}}'"
        options = "FORMAT csv, HEADER false, QUOTE '', ESCAPE '', COMPRESSION none"
        if as_array:
            options += ", PREFIX '[\n', SUFFIX '\n]\n', NEW_LINE ',\n'"
        else:
            line = f"regexp_replace({line}, '[\\r\\n]+\\s*', ' ', 'g')"
        self._copy(f"SELECT {line} {self._joined(f'({self.table.objects})')}", target, options)

    def _write_workbook(self, target: Path) -> None:
        head = [*self.table.preamble, [*self.table.header, *self.added.values()]]
        if len(head) + len(self.labels) > SHEET_ROWS or len(head[-1]) > SHEET_COLUMNS:
            raise ValueError(f"a workbook holds {SHEET_ROWS:,} rows by {SHEET_COLUMNS:,} columns; write .csv instead")
        write_workbook(target, chain(head, self._typed_rows()), self.table.scratch)

    def _typed_rows(self) -> Iterator[Sequence]:
        width, sheet = len(self.table.names), self.table.sheet
        simple = ("BOOLEAN", "DOUBLE", "FLOAT", "DATE", "TIMESTAMP", "BIGINT", "INTEGER")
        own = [f"c{place}{'' if kind in simple else '::VARCHAR'}" for place, kind in enumerate(self.table.types)]
        cursor = self.table.scratch.sql.execute(f"SELECT {', '.join([*own, *self.added])} {self._joined()}")
        for number, row in enumerate(iter(cursor.fetchone, None)):
            yield [*(map(as_typed, row[:width]) if sheet is None else sheet[number]), *row[width:]]
