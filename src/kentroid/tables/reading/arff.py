"""ARFF, as Weka and OpenML write it: declared attributes, and then rows that are dense or sparse."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import IO

import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.tables.reading.text import lines_of
from kentroid.tables.table import Declared, Table, check_width, kept, text_batch, text_schema

is_arff = re.compile(r"(?i)(?:\s++|%.*+)*+@relation\s").match
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)")
_VALUE = re.compile(rf" *({_QUOTED}|[^,\t]*?) *(?:,\t*|\t+,?|\Z)")
_SPARSE_VALUE = re.compile(rf"(\d+)\s+({_QUOTED}|[^,}}]+?)\s*[,}}]")
_BATCH_CELLS = 1 << 18


def open_arff(file: IO[bytes], name: str, scratch: Scratch) -> Table:
    stripped = enumerate(map(str.strip, lines_of(file, name)), 1)
    lines = ((number, line) for number, line in stripped if line and not line.startswith("%"))
    header, kinds = [], []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            header.append(_unquoted(attribute[1]))
            kinds.append(attribute[2])
        if not (attribute or line.lower().startswith("@relation")) or line.lower().endswith(" relational"):
            raise ValueError(f"line {number} of {name} is no ARFF attribute that Kentroid reads")
    check_width(len(header), name)
    # A sparse row leaves out zeros, and a category's first value.
    left_out = [_values(kind[1:].partition("}")[0])[0] if kind[0] == "{" else "0" for kind in kinds]
    rows, batches = _rows(lines, left_out, name), []
    while some := list(islice(rows, 1 + _BATCH_CELLS // max(len(header), 1))):
        batches.append(kept(text_batch(some), scratch))
    declared = {position: Declared(nominal=kind[0] == "{", true_numbers=True) for position, kind in enumerate(kinds)}
    cells = pa.Table.from_batches(batches, text_schema(len(header)))
    return Table(name, scratch, header, cells, "ARFF", declared=declared)


def _unquoted(value: str) -> str:
    if not re.fullmatch(_QUOTED, value):
        return value
    return re.sub(r"\\(.)", lambda escape: {"n": "\n", "r": "\r", "t": "\t"}.get(escape[1], escape[1]), value[1:-1])


def _values(line: str) -> list[str]:
    if not any(mark in line for mark in "'\" \t"):
        return line.split(",")
    return [_unquoted(value[1]) for value in _VALUE.finditer(line.strip()) if value[0]] or [""]


def _rows(lines: Iterator[tuple[int, str]], left_out: list[str], name: str) -> Iterator[list[str]]:
    for number, line in lines:
        if line.startswith("{"):
            given = {int(position): _unquoted(value) for position, value in _SPARSE_VALUE.findall(line)}
            row = [given.pop(position, default) for position, default in enumerate(left_out)] + list(given.values())
        else:
            row = _values(line.removesuffix(","))
        if len(row) != len(left_out):
            raise ValueError(f"line {number} of {name} has {len(row)} values for {len(left_out)} attributes")
        yield row
