"""JSON and JSON Lines: objects, whose nested keys become columns, or lists of numbers."""

import io
import json
import os
import re
from collections.abc import Iterator
from typing import IO, Any

import pyarrow as pa

from kentroid.data.scratch import Scratch
from kentroid.tables.arrow import text_array
from kentroid.tables.names import column_names
from kentroid.tables.reading.text import MAX_LINE_BYTES
from kentroid.tables.result import Decision
from kentroid.tables.table import MAX_COLUMNS, Declared, Table, batch_of, kept

Key = tuple[str, ...]
_OBJECT = r'\{\s*(?:\}|"(?:[^"\\]|\\.)*"\s*:)'
_NUMBERS = r"\[\s*[-+\d.eE]+\s*,[^][]*(?:\]\s*(?:,\s*)?(?:\[|\Z)|\Z)"
_FILLER = r"(?:\s++|(?://|#|```).*+)*+"  # Comments, and the fence of a pasted block.
is_json = re.compile(rf"{_FILLER}(?:\[\s*)?(?:{_OBJECT}|{_NUMBERS})").match
_opens_array = re.compile(rf"{_FILLER}\[(?=\s*[\[{{])").match
_between_rows = re.compile(rf"(?:{_FILLER},)*+{_FILLER}").match
# Numbers stay as the bytes of their digits, so that none is lost and they can be told from text.
_decode = json.JSONDecoder(parse_float=str.encode, parse_int=str.encode, parse_constant=str.encode).raw_decode
_BLOCK = 1 << 21
_MOST_GAPS = 200_000_000  # Cells that objects with different keys leave empty.


def open_json(file: IO[bytes], name: str, scratch: Scratch) -> Table:
    parts: list[dict[Key, pa.Array]] = []
    texts: list[pa.Array] = []
    has_numbers: dict[Key, bool] = {}
    only_objects, notes = True, []
    size = os.fstat(file.fileno()).st_size
    for rows, own_texts in _blocks_of_rows(io.TextIOWrapper(file, "utf-8", newline=""), name):
        if len(rows) == 1 and not parts and file.tell() == size and (inner := _rows_within(rows[0])):
            rows, own_texts, only_objects = inner, [""] * len(inner), False
            notes.append(Decision("Took the rows from within the file's one object"))
        only_objects &= all(isinstance(row, dict) for row in rows)
        objects = [row if isinstance(row, dict) else {"vector": row} for row in rows]
        columns = {}
        for key, values in _leaves(objects, (), name):
            kinds = set(map(type, values))
            has_numbers[key] = has_numbers.get(key, False) or bytes in kinds
            columns[key] = text_array(list(map(bytes.decode if kinds == {bytes} else _cell_text, values)))
        _check_keys(len(has_numbers), len(rows), name)
        own_text, *cells = kept(batch_of([text_array(own_texts), *columns.values()]), scratch).columns
        parts.append(dict(zip(columns, cells, strict=True)))
        texts.append(own_text)
    # A key that holds objects is no column itself, though it be null in some rows.
    parents = {key[:depth] for key in has_numbers for depth in range(1, len(key))}
    found = {key: _whole_column(key, parts, texts) for key in has_numbers}
    found = {key: cells for key, cells in found.items() if key not in parents or cells.null_count < len(cells)}
    header = [".".join(key) for key in found]
    declared = {position: Declared(true_numbers=has_numbers[key]) for position, key in enumerate(found)}
    table = Table(name, scratch, header, pa.Table.from_arrays(list(found.values()), header), "JSON", notes, declared)
    table.objects = pa.chunked_array(texts, pa.string()) if only_objects else None
    return table


def _rows_within(value: Any) -> list[dict] | None:
    """The rows of an object that is a whole table: as pandas writes it, or as a service wraps it."""
    if not isinstance(value, dict) or not value:
        return None
    members = list(value.values())
    if all(isinstance(own, dict) and len(own) > 1 and all(map(str.isdecimal, own)) for own in members):
        labels = dict.fromkeys(label for own in members for label in own)
        return [{column: own.get(label) for column, own in value.items()} for label in labels]
    columns, data = value.get("columns"), value.get("data")
    if isinstance(columns, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        names = column_names(list(map(_cell_text, columns)))
        return (
            [dict(zip(names, row, strict=True)) for row in data]
            if all(len(row) == len(names) for row in data)
            else None
        )
    lists = [own for own in members if isinstance(own, list) and own and all(isinstance(row, dict) for row in own)]
    return lists[0] if len(lists) == 1 and len(lists[0]) > 1 else None


def _whole_column(key: Key, parts: list[dict[Key, pa.Array]], texts: list[pa.Array]) -> pa.ChunkedArray:
    pairs = zip(parts, texts, strict=True)
    return pa.chunked_array([part[key] if key in part else pa.nulls(len(text), pa.string()) for part, text in pairs])


def _check_keys(n_keys: int, n_rows: int, name: str) -> None:
    if n_keys > MAX_COLUMNS or n_keys * n_rows > _MOST_GAPS:
        raise ValueError(f"{name} has more different keys than the limit of {MAX_COLUMNS:,}, or nearly as many as rows")


def _next_block(file: IO[str]) -> str:
    return file.read(_BLOCK) + file.readline(_BLOCK)


def _blocks_of_rows(file: IO[str], name: str) -> Iterator[tuple[list[Any], list[str]]]:
    """The values, one after another or in one array, and the text of each."""
    text, n_rows = _next_block(file), 0
    opening = _opens_array(text)
    text = text[opening.end() :] if opening else text
    while text:
        rows, texts, start, problem = [], [], 0, "the array is not closed"
        try:
            while (start := _between_rows(text, start).end()) < len(text):  # type: ignore[union-attr]
                row, end = _decode(text, start)
                rows.append(row)
                texts.append(text[start:end])
                start = end
        except (json.JSONDecodeError, RecursionError) as error:  # The row may go on in the next block.
            problem = getattr(error, "msg", "it is nested too deeply")
        if rows:
            yield rows, texts
        n_rows, rest = n_rows + len(rows), text[start:]
        more = _next_block(file) if len(rest) <= MAX_LINE_BYTES else ""
        if not more and not re.fullmatch(rf"\]{_FILLER}" if opening else "", rest):
            problem += f", or it is longer than the limit of {MAX_LINE_BYTES >> 20} MB" * (len(rest) > MAX_LINE_BYTES)
            raise ValueError(f"row {n_rows + 1} of {name} is not valid JSON: {problem}")
        text = rest + more if more else ""


def _leaves(objects: list[dict], path: Key, name: str) -> Iterator[tuple[Key, list[Any]]]:
    keys: dict[str, Any] = {}
    for row in objects:
        keys.update(row)
    _check_keys(len(keys), len(objects), name)
    for key in keys:
        values = [row.get(key) for row in objects]
        if dict in set(map(type, values)):
            yield from _leaves([value if isinstance(value, dict) else {} for value in values], (*path, key), name)
            values = [None if isinstance(value, dict) else value for value in values]
        yield (*path, key), values


def _cell_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else _json_text(value)


def _json_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, list):
        numbers = set(map(type, value)) == {bytes}
        return f"[{b', '.join(value).decode() if numbers else ', '.join(map(_json_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_json_text(key)}: {_json_text(item)}" for key, item in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
