"""Columns of a few different words."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kentroid.data.scratch import blocks
from kentroid.tables import arrow
from kentroid.tables.cells import is_gap, to_number
from kentroid.tables.features.census import chunks_of
from kentroid.tables.features.columns import Column


def level_key(level: str) -> str:
    """Yes and yes are one level, and so are 1 and 1.0."""
    is_plain = level.lstrip("-").replace(".", "", 1).isdecimal() and len(level) < 16
    return f"{to_number(level):.15g}" if is_plain and to_number(level) is not None else level.casefold()


def as_category(column: Column) -> None:
    """Take a column's few numbers for levels."""
    codes, order = column.summary.levels, np.argsort(-column.summary.counts, kind="stable")
    places = np.append(order.argsort(), np.nan)  # NaN sorts last.
    for rows in blocks(len(column.values)):
        column.values[rows] = places[codes.searchsorted(column.values[rows])]
    column.kind, column.levels = "category", list(map(column.level_of, codes[order]))
    column.forget_summary()


def read_category(column: Column, text: pa.ChunkedArray, *, merge_spellings: bool = True) -> None:
    """The levels come commonest first. Among words, None and Unknown are answers and no gaps."""
    counts: Counter[str] = Counter()
    for chunk in text.iterchunks():
        cells, rows = pc.value_counts(chunk.drop_null()).flatten()
        for cell, count in zip(cells.to_pylist(), rows.to_pylist(), strict=True):
            counts[_level(cell, column)] += count
    levels = [level for level in counts if not is_gap(level) or level.lower() in ("none", "unknown")]
    spellings: dict[str, list[str]] = {}
    for level in sorted(levels, key=lambda level: (-counts[level], level)):
        spellings.setdefault(level_key(level) if merge_spellings else level, []).append(level)
    groups = sorted(spellings.values(), key=lambda group: -sum(counts[level] for level in group))
    column.kind, column.levels = "category", [group[0] for group in groups]
    places = {level: place for place, group in enumerate(groups) for level in group}
    column.values = column.scratch.array((len(text),), np.float32)
    for part, chunk in chunks_of(text):
        encoded = chunk.dictionary_encode()
        own = [places.get(_level(cell, column), np.nan) for cell in encoded.dictionary.to_pylist()]
        column.values[part] = np.array([*own, np.nan]).take(arrow.to_numpy(encoded.indices, np.int32, len(own)))


def _level(cell: str, column: Column) -> str:
    """A code stands for its label, or for a gap if the file says so."""
    declared = column.declared
    if not (declared.labels or declared.missing):
        return cell.strip()
    if any(low <= float(cell) <= high for low, high in declared.missing):
        return ""
    return declared.labels.get(float(cell), cell)
