"""Parquet and Feather files, and what pandas has noted in them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.tables.arrow import from_numpy
from kentroid.tables.table import MAX_ROWS, Declared, Table, batch_bytes, check_width, snapshot

is_parquet = re.compile(rb"PAR1[^\w,;\t |]").match  # A text file may start with a column called PAR1.
is_feather = re.compile(rb"ARROW1\0\0|\xff\xff\xff\xff").match


def parquet_reader(file: IO[bytes]) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def check_length(n_rows: int, name: str) -> None:
    """A small file can pack any number of rows, and its footer says how many."""
    if n_rows > MAX_ROWS:
        raise ValueError(f"{name} has {n_rows:,} rows; the limit is {MAX_ROWS:,}")


def parquet_batches(reader: Any) -> Iterator[pa.RecordBatch]:
    footer = reader.metadata
    groups = [footer.row_group(group) for group in range(footer.num_row_groups)]
    row_bytes = max([8 * footer.num_columns, *(group.total_byte_size // max(group.num_rows, 1) for group in groups)])
    n_rows = max(1, batch_bytes(footer.num_columns) // max(row_bytes, 1))
    return map(_validated, reader.iter_batches(n_rows, use_threads=False))


def open_parquet(file: IO[bytes], name: str, scratch: Scratch) -> Table:
    reader = parquet_reader(file)
    check_length(reader.metadata.num_rows, name)
    return typed_table(parquet_batches(reader), reader.schema_arrow, name, "Parquet", scratch)


def open_feather(file: IO[bytes], name: str, scratch: Scratch) -> Table:
    """Arrow's own format, as a file or as the stream that Hugging Face's datasets keep."""
    streamed = file.read(1) == b"\xff"
    file.seek(0)
    reader = pa.ipc.open_stream(file) if streamed else pa.ipc.open_file(file)
    batches = reader if streamed else map(reader.get_batch, range(reader.num_record_batches))
    return typed_table(map(_validated, batches), reader.schema, name, "Feather", scratch)


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # The readers trust a file's offsets and its text.
    return batch


def typed_table(batches: Iterable[pa.RecordBatch], schema: pa.Schema, name: str, kind: str, scratch: Scratch) -> Table:
    check_width(len(schema), name)
    cells = snapshot(batches, schema, scratch)
    index = _stored_index(schema)
    for counter in index:  # pandas stores a range as its ends alone.
        if isinstance(counter, dict) and counter.get("name") and counter["name"] not in schema.names:
            values = np.arange(counter["start"], counter["stop"], counter["step"])
            cells = cells.append_column(counter["name"], from_numpy(values)) if len(values) == len(cells) else cells
    declared = {
        position: Declared(index=True)
        for position, column in enumerate(cells.column_names)
        if column in index or column.startswith("__index_level_") or position >= len(schema)
    }
    return Table(name, scratch, cells.column_names, cells, kind, declared=declared)


def _stored_index(schema: pa.Schema) -> list[Any]:
    try:
        return list(json.loads((schema.metadata or {})[b"pandas"])["index_columns"])
    except (KeyError, ValueError, TypeError):
        return []
