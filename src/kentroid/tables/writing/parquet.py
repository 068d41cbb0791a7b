"""Rows as Parquet, with their own types."""

from itertools import chain
from typing import IO

import pyarrow as pa

from kentroid.tables.writing.rows import Rows

_GROUP_BYTES = 1 << 25


def write(rows: Rows, file: IO[bytes]) -> None:
    from pyarrow import parquet

    first, cells = next(rows.batches), rows.table.cells
    fields = [pa.field("", column.type) for column in first.own + first.added]
    if isinstance(cells, pa.Table):
        fields[: len(first.own)] = cells.schema
    named = [field.with_name(name) for field, name in zip(fields, rows.distinct_names, strict=True)]
    schema = pa.schema(named, cells.schema.metadata if isinstance(cells, pa.Table) else None)
    # Looking for repeats among measurements takes most of a writer's time, and finds none.
    repeating = [field.name for field in schema if not (pa.types.is_floating(field.type) or field.type.num_fields)]
    with parquet.ParquetWriter(file, schema, use_dictionary=repeating) as writer:
        group: list[pa.RecordBatch] = []
        for batch in chain([first], rows.batches):
            group.append(pa.RecordBatch.from_arrays(batch.own + batch.added, schema=schema))
            if sum(part.nbytes for part in group) > _GROUP_BYTES or batch.rows.stop == rows.table.n_rows:
                writer.write_table(pa.Table.from_batches(group, schema))
                group = []
