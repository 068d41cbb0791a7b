"""A table with what was found for each of its rows, and the one dispatch from a file's name to its writer."""

import gzip
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from kentroid.files import PathLike, open_output
from kentroid.tables.arrow import from_numpy, text_array
from kentroid.tables.names import unused_name
from kentroid.tables.table import Table
from kentroid.tables.writing import delimited, objects, parquet, workbook
from kentroid.tables.writing.rows import Batch, Rows

_UNWRITTEN = {".xls", ".xlsm", ".xlsb", ".ods", ".zip", ".npz", ".feather", ".arrow", ".pkl", ".bz2", ".xz", ".zst"}
_UNWRITTEN |= {".arff", ".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt", ".libsvm", ".svm", ".h5", ".hdf5"}

Added = Callable[[slice], pa.Array]  # Gives some rows of a new column.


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
    names: list[str] | None = None  # Of the clusters, if the output is to have them.
    groups: list[int] | None = None  # Likewise. -1 is none.
    nearest: tuple[np.ndarray, np.ndarray] | None = None  # If asked for: distances and labels, rows by ranks.
    unusual: dict[int, str] | None = None  # If asked for: those rows in order, each with the feature most to blame.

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
        added = self._added_columns()
        rows = Rows(self.table, [unused_name(column, self.table.names) for column in added], self._batches(added))
        if suffix == ".npy":
            labels = np.ascontiguousarray(self.nearest[1] if self.nearest else self.labels)
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(labels))
            file.write(labels.data)
        elif suffix in (".parquet", ".pq"):
            parquet.write(rows, file)
        elif suffix in (".jsonl", ".ndjson", ".json"):
            objects.write(rows, file, as_array=suffix == ".json")
        elif suffix == ".xlsx":
            workbook.write(rows, file)
        else:
            delimited.write(rows, file, suffix, self.decimal)

    def _added_columns(self) -> dict[str, Added]:
        def of_labelled(values: np.ndarray, rows: slice) -> pa.Array:
            return from_numpy(values[rows], self.labels[rows] >= 0)

        added: dict[str, Added] = {
            "cluster": partial(of_labelled, self.labels),
            "distance": partial(of_labelled, self.distances),
        }
        distances, labels = self.nearest or np.empty((2, 0, 0))
        for rank in range(1, labels.shape[1]):
            added[f"nearest_{rank + 1}"] = partial(of_labelled, labels[:, rank])
            added[f"nearest_{rank + 1}_distance"] = partial(of_labelled, distances[:, rank])
        if self.filled.any():
            added["filled"] = lambda rows: from_numpy(self.filled[rows].astype(np.int32))
        if self.groups is not None:
            groups = from_numpy(np.array(self.groups, np.int32), np.array(self.groups) >= 0)
            added["group"] = lambda rows: groups.take(added["cluster"](rows))
        if self.names is not None:
            names = text_array(self.names)
            added["name"] = lambda rows: names.take(added["cluster"](rows))
        if self.unusual is not None:
            places = np.full(len(self.labels), -1, np.int32)
            places[list(self.unusual)] = np.arange(len(self.unusual))
            blamed = text_array([*self.unusual.values(), ""])
            added["unusual"] = partial(of_labelled, (places >= 0).astype(np.int8))
            added["unusual_feature"] = lambda rows: blamed.take(from_numpy(places[rows], places[rows] >= 0))
        return added

    def _batches(self, added: dict[str, Added]) -> Iterator[Batch]:
        start = 0
        for batch in self.table.batches():
            rows = slice(start, start + len(batch))
            start = rows.stop
            yield Batch(rows, batch.columns, [column(rows) for column in added.values()])
