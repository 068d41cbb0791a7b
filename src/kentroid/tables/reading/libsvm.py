"""LIBSVM and SVMlight text: a label, and then index:value for each feature that is not zero."""

import re
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.tables.arrow import from_numpy, text_array
from kentroid.tables.reading.text import lines_of
from kentroid.tables.table import Declared, Table, check_width

MAX_CELLS = 2_000_000_000  # With the zeros written out.
_NUMBER = r"[-+]?(?:[\d.]+(?:[eE][-+]?\d+)?|nan|inf)"
_ROW = re.compile(rf"\s*([-+\d.,eE]*)(?:\s+qid:(\d+))?((?:\s+(?:0|[1-9]\d{{0,8}}):{_NUMBER})*+)\s*(?:#(.*))?")
_BATCH_ROWS = 10_000


def is_libsvm(start: str) -> bool:
    """A column of clock times looks alike, but has one pair in every row, and minutes of two digits."""
    lines = [line for line in start.splitlines()[:-1] or start.splitlines() if not line.startswith("#")][:100]
    rows = list(map(_ROW.fullmatch, lines))
    return all(rows) and any(row and re.search(r":(?![0-5]\d(\s|$))", row[3]) for row in rows)


def open_libsvm(file: IO[bytes], name: str, scratch: Scratch) -> Table:
    lines = ((number, line) for number, line in enumerate(lines_of(file, name), 1) if line.strip()[:1] not in ("", "#"))
    texts: dict[str, list[pa.Array]] = {"label": [], "qid": [], "comment": []}
    entries, n_rows = [], 0
    while some := list(islice(lines, _BATCH_ROWS)):
        rows = [_parsed(number, line, name) for number, line in some]
        for column, group in zip(texts.values(), (1, 2, 4), strict=True):
            column.append(text_array([(row[group] or "").strip() for row in rows]))
        try:
            pairs = np.array(" ".join(row[3] for row in rows).replace(":", " ").split(), float).reshape(-1, 2)
        except ValueError as error:
            raise ValueError(f"cannot read {name} as LIBSVM text: {error}") from error
        places = np.repeat(np.arange(n_rows, n_rows + len(rows)), [row[3].count(":") for row in rows])
        entries.append((pairs[:, 0].astype(np.intp), places, pairs[:, 1].copy()))
        n_rows += len(rows)
    indices = np.unique(np.concatenate([np.unique(own) for own, _, _ in entries]))
    check_width(len(indices), name)
    if len(indices) * n_rows > MAX_CELLS:
        raise ValueError(f"{name} has more than the limit of {MAX_CELLS:,} cells; pass it to KMeans as a sparse matrix")
    dense = scratch.array((len(indices), n_rows))
    for own, places, values in entries:
        dense[indices.searchsorted(own), places] = values
    beside = {key: cells for key, chunks in texts.items() if (cells := pa.chunked_array(chunks)).null_count < n_rows}
    columns = beside | {f"feature{index}": from_numpy(values) for index, values in zip(indices, dense, strict=True)}
    declared = {position: Declared(nominal=True) for position in range(len(beside))}
    cells = pa.Table.from_arrays(list(columns.values()), list(columns))
    return Table(name, scratch, list(columns), cells, "LIBSVM text", declared=declared)


def _parsed(number: int, line: str, name: str) -> re.Match:
    if not (row := _ROW.fullmatch(line)):
        raise ValueError(f"line {number} of {name} is not LIBSVM text like the lines above it")
    return row
