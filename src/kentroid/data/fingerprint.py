"""A hash of rows and their weights, which does not depend on how they are stored or split into blocks."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from kentroid.data.devices import on_host
from kentroid.rows.protocol import MemoryRows, Rows

RowHashes = Callable[[MemoryRows], Iterable[np.ndarray]]  # Gives arrays of one 64-bit word for each row.
_HASHED_CELLS = 1 << 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprint(rows: Rows, version: int) -> str:
    """As a checkpoint of this format version holds it."""
    total = rows.sum_blocks(partial(_block_hash, _by_distances if version == 1 else _by_cells))
    return f"{total % 2**64:016x}"


def _block_hash(row_hashes: RowHashes, block: MemoryRows, first: int) -> int:
    hashes = np.arange(first, first + block.n_rows, dtype=np.uint64)
    for words in (*row_hashes(block), _bits(1.0 if block.weights is None else block.weights)):
        hashes = _mixed(hashes + words)
    return int(hashes.sum())


def count_distinct(block: MemoryRows, enough: int) -> int:
    """How many different rows have weight, up to `enough`. On most data the first few rows settle it."""
    seen: set[int] = set()
    for part, hashes in _row_hashes(block, 2 * enough):
        seen.update(np.unique(hashes if block.weights is None else hashes[block.weights[part] > 0]).tolist())
        if len(seen) >= enough:
            return enough
    return len(seen)


def _by_cells(block: MemoryRows) -> Iterable[np.ndarray]:
    return [np.concatenate([hashes for _, hashes in _row_hashes(block, block.n_rows)])]


def _row_hashes(block: MemoryRows, first_length: int) -> Iterator[tuple[slice, np.ndarray]]:
    """A sum over each row's cells, to which zeros add nothing, so that sparse rows hash as dense ones do."""
    column_keys = _mixed(np.arange(1, block.n_features + 1, dtype=np.uint64)) | np.uint64(1)
    sparse = hasattr(block.X, "indptr")
    longest = _HASHED_CELLS // (block.X.nnz // block.n_rows + 1 if sparse else block.n_features) + 1
    part = slice(0, min(first_length, longest))
    while part.start < block.n_rows:
        rows = block.X[part]
        if sparse:
            running = np.cumsum(np.r_[np.uint64(0), _cell_hashes(rows.data, column_keys[rows.indices])])
            yield part, np.diff(running[rows.indptr])
        else:
            yield part, _cell_hashes(rows, column_keys).sum(axis=1)
        part = slice(part.stop, part.stop + longest)


def _by_distances(block: MemoryRows) -> Iterable[np.ndarray]:
    """Format 1: each row's distances to two fixed points. Beside a huge column, they hide changes in the others."""
    points = np.zeros((1, block.n_features)), (np.arange(1, block.n_features + 1) ** 2 * 0.618034 % 1)[None]
    return [_bits(block.nearest(point)[1]) for point in points]


def _cell_hashes(cells: Any, keys: np.ndarray) -> np.ndarray:
    words = _bits(on_host(cells) + 0.0)  # Adding zero turns -0 into 0.
    # Round numbers differ only in their high bits, which a product alone would lose.
    return _mixed(_mixed((words ^ (words >> np.uint64(32))) * keys))


def _bits(values: Any) -> np.ndarray:
    return on_host(values).astype(np.float64, copy=False).view(np.uint64)


def _mixed(words: np.ndarray) -> np.ndarray:
    words = words * _ODD
    words ^= words >> np.uint64(29)
    return words
