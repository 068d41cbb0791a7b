"""pandas, Polars and Arrow tables. A column that Arrow cannot hold becomes text, and costs the others nothing."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.tables.reading.columnar import typed_table
from kentroid.tables.table import Declared, Table

_NAME = "the data frame"
_UNCONVERTIBLE = pa.ArrowException, OverflowError, TypeError, ValueError


def open_frame(frame: Any, scratch: Scratch) -> Table:
    if hasattr(frame, "iloc"):
        return _open_pandas(frame.to_frame() if frame.ndim == 1 else frame, scratch)
    if hasattr(frame, "get_columns"):
        return table_of(frame.columns, list(map(_polars_column, frame.get_columns())), _NAME, "data frame", scratch)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ValueError(f"expected a path, a data frame or an array, not {type(frame).__name__}")
    reader = pa.RecordBatchReader.from_stream(frame)
    return typed_table(reader, reader.schema, _NAME, "data frame", scratch)


def table_of(header: Sequence[str], columns: Sequence[Any], name: str, kind: str, scratch: Scratch) -> Table:
    cells = pa.Table.from_arrays(list(columns), list(header))
    return typed_table(cells.to_batches(), cells.schema, name, kind, scratch)


def column_of(values: Any) -> pa.Array:
    """From a list, a NumPy array or a pandas series."""
    try:
        return pa.array(values, from_pandas=True)
    except _UNCONVERTIBLE:
        return _as_text(values)


def _as_text(values: Iterable[Any]) -> pa.Array:
    def text(value: Any) -> str | None:
        if value is None or repr(value) in ("nan", "<NA>", "NaT"):
            return None
        return str(value.tolist() if hasattr(value, "tolist") else value)  # An array prints only its ends.

    return pa.array(map(text, values), pa.large_string())


def _open_pandas(frame: Any, scratch: Scratch) -> Table:
    header = [" ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label) for label in frame.columns]
    columns = [_pandas_column(series) for _, series in frame.items()]
    width = len(header)
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if name is not None or index.dtype.kind not in "iu":  # Unnamed integers only number the rows.
            header.append("index" if name is None else str(name))
            columns.append(_pandas_column(index.to_series()))
    table = table_of(header, columns, _NAME, "data frame", scratch)
    table.declared |= dict.fromkeys(range(width, len(header)), Declared(index=True))
    return table


def _pandas_column(series: Any) -> pa.Array:
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    values = getattr(series.dtype, "categories", series)
    if values.dtype.name.startswith(("interval", "period")):
        return _as_text(series)
    if series.dtype == np.longdouble:
        series = series.astype(np.float64)
    return column_of(series)


def _polars_column(series: Any) -> pa.Array:
    try:
        return _as_text(series) if str(series.dtype) == "Object" else series.to_arrow()
    except _UNCONVERTIBLE:
        return _as_text(series.to_list())
