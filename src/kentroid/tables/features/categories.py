"""Columns of a few different words."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kentroid.tables import arrow
from kentroid.tables.cells import is_gap
from kentroid.tables.features.census import chunks_of
from kentroid.tables.features.columns import Column


def read_category(column: Column, text: pa.ChunkedArray) -> None:
    """The levels come commonest first. Among words, None and Unknown are answers and no gaps."""
    counts: Counter[str] = Counter()
    for chunk in text.iterchunks():
        cells, rows = pc.value_counts(chunk.drop_null()).flatten()
        for cell, count in zip(cells.to_pylist(), rows.to_pylist(), strict=True):
            counts[_level(cell, column)] += count
    levels = [level for level in counts if not is_gap(level) or level.lower() in ("none", "unknown")]
    column.kind, column.levels = "category", sorted(levels, key=lambda level: (-counts[level], level))
    places = {level: place for place, level in enumerate(column.levels)}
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
