"""A folder of Parquet or .npy files, which is read whole or refused."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from kentroid.data.chunks import spool
from kentroid.data.scratch import Scratch
from kentroid.tables.arrow import text_scalar
from kentroid.tables.names import listing
from kentroid.tables.reading.arrays import is_npy, mapped_npy, open_array
from kentroid.tables.reading.columnar import check_length, is_parquet, parquet_batches, parquet_reader, typed_table
from kentroid.tables.result import Decision
from kentroid.tables.table import Table

# Such a table's folder also holds deleted rows and earlier versions. Only its log says which files count.
_LOGS = {"_delta_log": "a Delta table", "metadata/*.metadata.json": "an Iceberg table", ".hoodie": "a Hudi table"}
_is_bookkeeping = re.compile(r"\.[^=]*|_(SUCCESS|temporary|(common_|spark_)?metadata|(started|committed)_.*)").fullmatch
_is_document = re.compile(r"(?i)_.*|(readme|licen[cs]e|dataset_info|manifest).*|.*\.(md|crc|ya?ml|pdf)").fullmatch
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def open_folder(folder: Path, name: str, scratch: Scratch) -> Table:
    for above in folder.resolve().parents:
        _refuse_logged_table(above, name)
    parts: list[Path] = []
    documents, read = [], _read_parquet
    for path in sorted(_files(folder, name, set()), key=_natural_order):
        with path.open("rb") as file:
            start = file.read(8)
        read = read if parts or not is_npy(start) else _read_npy  # The first part says what all must be.
        if is_npy(start) if read is _read_npy else is_parquet(start):
            parts.append(path)
        elif _is_document(path.name):
            documents.append(path.relative_to(folder))
        else:
            raise ValueError(
                f"{name} holds {path.relative_to(folder)}, which is no part of one table; move it, or name one file"
            )
    if not parts:
        raise ValueError(f"{name} is a folder with no Parquet or .npy files in it")
    table = read(folder, parts, name, scratch)
    table.paths = [folder, *parts]
    if documents:
        table.notes.append(Decision(f"Passed over files that hold no rows: {listing(documents)}"))
    return table


def _read_parquet(folder: Path, parts: list[Path], name: str, scratch: Scratch) -> Table:
    keys = {path: _partition_keys(path.relative_to(folder)) for path in parts}
    schema = _common_schema(keys, name)
    batches = (batch for path in parts for batch in _part_batches(path, keys[path], schema))
    return typed_table(batches, schema, name, "Parquet", scratch)


def _read_npy(folder: Path, parts: list[Path], name: str, scratch: Scratch) -> Table:
    """A part is some rows, or one vector."""

    def arrays() -> Iterator[np.ndarray]:
        width = None
        for path in parts:
            with path.open("rb") as file:
                rows = np.atleast_2d(mapped_npy(file, path.name))
            if rows.ndim != 2 or rows.shape[1] != (width := width or rows.shape[1]):
                raise ValueError(
                    f"{path.relative_to(folder)} has shape {rows.shape}, unlike rows of the first part of {name}"
                )
            yield rows

    return open_array(spool(arrays()), scratch, name)


def _refuse_logged_table(folder: Path, name: str) -> None:
    for log, kind in _LOGS.items():
        if any(folder.glob(log)):
            raise ValueError(f"{name} is part of {kind}, whose log Kentroid does not read; export it as Parquet")


def _files(folder: Path, name: str, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, and whatever several links lead to counts once."""
    _refuse_logged_table(folder, name)
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        real = Path(os.path.realpath(path))
        if _is_bookkeeping(path.name) or real in seen:
            continue
        if path.is_dir():
            yield from _files(path, name, seen)
        elif path.is_file():
            seen.add(real)
            yield path
        else:
            raise ValueError(f"{name} holds {path.name}, which leads to no file")


def _natural_order(path: Path) -> str:
    """part-2 comes before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))


def _partition_keys(path: Path) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): unquote(value) for key, value in pairs}


def _common_schema(keys: dict[Path, dict[str, str]], name: str) -> pa.Schema:
    schemas, n_rows = [], 0
    for path in keys:
        with path.open("rb") as file:
            reader = parquet_reader(file)
            schemas.append(reader.schema_arrow)
            n_rows += reader.metadata.num_rows
    check_length(n_rows, name)
    if any(schema != schemas[0] for schema in schemas):  # One part may hold as categories what another holds as text.
        schemas = [pa.schema(map(_without_dictionary, schema), schema.metadata) for schema in schemas]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    added = dict.fromkeys(key for own in keys.values() for key in own if key not in schema.names)
    fields = [field.with_nullable(True) for field in schema] + [pa.field(key, pa.string()) for key in added]
    return pa.schema(fields, schema.metadata)


def _without_dictionary(field: pa.Field) -> pa.Field:
    return field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field


def _part_batches(path: Path, keys: dict[str, str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    def column(batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if field.name in batch.schema.names:
            return batch.column(field.name).cast(field.type)
        if keys.get(field.name, _NO_VALUE) == _NO_VALUE:
            return pa.nulls(len(batch), field.type)
        return pa.repeat(text_scalar(keys[field.name]), len(batch)).cast(field.type)

    with path.open("rb") as file:
        for batch in parquet_batches(parquet_reader(file)):
            yield pa.RecordBatch.from_arrays([column(batch, field) for field in schema], schema=schema)
