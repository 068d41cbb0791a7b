"""A table with what was found for each of its rows, and the one dispatch from a file's name to its writer."""

import gzip
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kentroid.files import PathLike, open_output
from kentroid.tables.arrow import from_numpy
from kentroid.tables.names import unused_name
from kentroid.tables.table import Table
from kentroid.tables.writing import delimited, objects, parquet, workbook
from kentroid.tables.writing.rows import Batch, Rows

_UNWRITTEN = {".xls", ".xlsm", ".xlsb", ".ods", ".zip", ".npz", ".feather", ".arrow", ".pkl", ".bz2", ".xz", ".zst"}
_UNWRITTEN |= {".arff", ".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt", ".libsvm", ".svm", ".h5", ".hdf5"}


def _suffix(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def check_format(path: PathLike) -> None:
    if _suffix(path) in _UNWRITTEN:
        raise ValueError(f"cannot write {_suffix(path)} files; use .csv, .tsv, .parquet, .xlsx, .jsonl or .npy")


@dataclass(frozen=True, eq=False)
class Labelled:
    table: Table
    labels: np.ndarray
    distances: np.ndarray
    filled: np.ndarray
    decimal: str = "."

    def write(self, path: PathLike) -> None:
        """The suffix chooses the format. Anything unknown is text, saved as the input was."""
        check_format(path)
        with open_output(path, self.table.paths) as file:
            if str(path).lower().endswith(".gz"):
                with gzip.GzipFile("", "wb", 4, file, 0) as packed:
                    self._write(packed, _suffix(path))
            else:
                self._write(file, _suffix(path))

    def _write(self, file: Any, suffix: str) -> None:
        wanted = ["cluster", "distance", "filled"][: 3 if self.filled.any() else 2]
        added = [unused_name(column, self.table.names) for column in wanted]
        rows = Rows(self.table, added, self._batches(len(added)))
        if suffix == ".npy":
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(self.labels))
            file.write(np.ascontiguousarray(self.labels).data)
        elif suffix in (".parquet", ".pq"):
            parquet.write(rows, file)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            objects.write(rows, file, as_array=suffix == ".json")
        elif suffix == ".xlsx":
            workbook.write(rows, file)
        else:
            delimited.write(rows, file, suffix, self.decimal)

    def _batches(self, n_added: int) -> Iterator[Batch]:
        start = 0
        for batch in self.table.batches():
            rows = slice(start, start + len(batch))
            start = rows.stop
            labelled = self.labels[rows] >= 0
            found = [
                from_numpy(self.labels[rows], labelled),
                from_numpy(self.distances[rows], labelled),
                from_numpy(self.filled[rows].astype(np.int32)),
            ]
            yield Batch(rows, batch.columns, found[:n_added])
