"""A folder of Parquet files, which is read whole or refused."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.tables.arrow import text_scalar
from kentroid.tables.names import listing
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
    parts, documents = [], []
    for path in sorted(_files(folder, name, set()), key=_natural_order):
        with path.open("rb") as file:
            start = file.read(8)
        if is_parquet(start):
            parts.append(path)
        elif _is_document(path.name):
            documents.append(path.relative_to(folder))
        else:
            raise ValueError(
                f"{name} holds {path.relative_to(folder)}, which is not Parquet; move it, or name one file"
            )
    if not parts:
        raise ValueError(f"{name} is a folder with no Parquet files in it")
    keys = {path: _partition_keys(path.relative_to(folder)) for path in parts}
    schema = _common_schema(keys, name)
    batches = (batch for path in parts for batch in _part_batches(path, keys[path], schema))
    table = typed_table(batches, schema, name, "Parquet", scratch)
    table.paths = [folder, *parts]
    if documents:
        table.notes.append(Decision(f"Passed over files that are not Parquet: {listing(documents)}"))
    return table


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
