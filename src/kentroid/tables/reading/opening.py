"""The one dispatch from a path, a stream, a data frame or an array to a `Table`. Content decides, not the name."""

import errno
import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.files import user_path
from kentroid.messages import option
from kentroid.tables.options import Reading
from kentroid.tables.reading import arff, arrays, columnar, libsvm, objects, statistical, vector_files, workbook
from kentroid.tables.reading.delimited import open_delimited
from kentroid.tables.reading.folder import open_folder
from kentroid.tables.reading.frames import open_frame
from kentroid.tables.reading.packed import spool, unpacked
from kentroid.tables.reading.text import as_utf8, find_encoding
from kentroid.tables.result import Decision
from kentroid.tables.table import Table

_START_BYTES = 1 << 16
_MOST_PACKINGS = 2
_FOREIGN = {
    rb"CDF[\x01\x02\x05]": "a NetCDF file",
    rb"SQLite format 3\0": "an SQLite database",
    rb".{8}DUCK[\0-\x7f]\0\0": "a DuckDB database",
    rb"\0\x01\0\0Standard (Jet|ACE) DB": "an Access database",
    rb"ORC[\0-\x08\x0e-\x1f\x80-\xff]|ORC\n[\0-\x1f]": "an ORC file",
    rb"Obj\x01": "an Avro file",
    rb"\x80[\x02-\x05]": "a Python pickle",
    rb"RD[ABX][23]\n|[XB]\n\0\0\0[\x02\x03]": "an R data file",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP": "a picture",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]|\x04\x22\x4d\x18": "a tar, 7z, RAR or LZ4 archive",
    rb"(\xef\xbb\xbf)?\s*(?i:<\?xml|<!doctype html|<html|<table)": "an XML or HTML document",
    rb"%%MatrixMarket": "a Matrix Market file",
    rb"version https://git-lfs": "a Git LFS pointer",
}


def open_table(source: Any, reading: Reading, scratch: Scratch) -> Table:
    """`source` is a path ("-" for standard input), an array, or a pandas, Polars or Arrow table."""
    name = "the table"
    try:
        if not isinstance(source, str | os.PathLike):
            table = arrays.open_array(source, scratch) if arrays.is_array(source) else open_frame(source, scratch)
        elif source == "-":
            name = "standard input"
            table = _open_standard_input(name, reading, scratch)
        else:
            name = os.fsencode(user_path(source).absolute().name).decode("utf-8", "replace")
            table = _open_path(source, name, reading, scratch)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None) not in (
            None,
            errno.EINVAL,
        ):  # The machine's fault, not the file's.
            raise
        raise ValueError(f"cannot read {name}: {str(error).splitlines()[0][:300]}") from error
    if not table.n_rows:
        raise ValueError(f"{table.name} has no rows below its header")
    return table


def _open_standard_input(name: str, reading: Reading, scratch: Scratch) -> Table:
    if sys.stdin.isatty():
        raise ValueError("standard input is a terminal; name a file, or pipe one in")
    with spool(sys.stdin.buffer) as file:
        table = _open_file(file, name, reading, scratch)
    table.paths = [Path("/dev/stdin")]  # Which is the file itself, if the shell redirected one.
    return table


def _open_path(source: str | os.PathLike, name: str, reading: Reading, scratch: Scratch) -> Table:
    path = user_path(source).absolute()
    if not path.exists():
        raise ValueError(f"there is no file {source}")
    if path.is_dir():
        return open_folder(path, name, scratch)
    with path.open("rb") as given, given if path.is_file() else spool(given) as file:
        table = _open_file(file, name, reading, scratch)
    table.paths = [path]
    return table


def _start(file: IO[bytes]) -> bytes:
    start = file.read(_START_BYTES)
    file.seek(-len(start), os.SEEK_CUR)
    return start


def _open_file(file: IO[bytes], name: str, reading: Reading, scratch: Scratch, n_packings: int = 0) -> Table:
    if not (start := _start(file)):
        raise ValueError(f"{name} is empty")
    if workbook.is_workbook(file, start):
        return workbook.open_workbook(file, name, reading, scratch)
    if n_packings < _MOST_PACKINGS and (inner := unpacked(file, start, name)):
        with inner:
            return _open_file(inner, name, reading, scratch, n_packings + 1)
    if arrays.is_npy(start):
        return arrays.open_npy(file, name, scratch)
    if suffix := vector_files.raw_suffix(name):
        return vector_files.open_raw(file, name, suffix, scratch)
    if vector_files.is_safetensors(start):
        return vector_files.open_safetensors(file, name, reading, scratch)
    if vector_files.is_hdf5(start):
        return vector_files.open_hdf5(file, name, reading, scratch)
    if columnar.is_parquet(start):
        return columnar.open_parquet(file, name, scratch)
    if columnar.is_feather(start):
        return columnar.open_feather(file, name, scratch)
    if program := statistical.program_of(start):
        return statistical.open_statistical(file, name, program, reading, scratch)
    for magic, kind in _FOREIGN.items():
        if re.match(magic, start, re.DOTALL):
            raise ValueError(f"{name} is {kind}, which Kentroid does not read; save its table as CSV or Parquet")
    return _open_text(file, name, reading, scratch)


def _open_text(file: IO[bytes], name: str, reading: Reading, scratch: Scratch) -> Table:
    encoding = find_encoding(file, name, reading.encoding)
    with ExitStack() as stack:
        try:
            text = stack.enter_context(as_utf8(file, encoding))
            start = _start(text).decode(errors="ignore")
            if objects.is_json(start):
                table = objects.open_json(text, name, scratch)
            elif arff.is_arff(start):
                table = arff.open_arff(text, name, scratch)
            elif libsvm.is_libsvm(start):
                table = libsvm.open_libsvm(text, name, scratch)
            else:
                table = open_delimited(text, name, encoding, reading, scratch)
        except UnicodeError as error:
            raise ValueError(f"{name} is not valid {encoding} text; set {option('encoding')}") from error
    if encoding != "ascii" and reading.encoding is None:
        table.notes.insert(0, Decision(f"Guessed that the encoding is {encoding}", option("encoding")))
    return table
