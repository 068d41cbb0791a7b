"""A hash of rows and their weights, which does not depend on how they are stored or split into blocks."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import add
from typing import Any

import numpy as np

from kentroid.data.block import Block
from kentroid.data.devices import on_host

RowHashes = Callable[[Any], Iterable[np.ndarray]]  # From a shard to arrays of one 64-bit word for each row.
_HASHED_CELLS = 1 << 16
_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprint(data: Any, version: int) -> str:
    """As a checkpoint of this format version holds it."""
    row_hashes = _by_distances if version == 1 else _by_cells
    if hasattr(data, "ask"):
        total = data.ask(partial(_block_hash, row_hashes), add)
    else:
        total = _shard_hash(row_hashes, data, 0)
    return f"{total % 2**64:016x}"


def _block_hash(row_hashes: RowHashes, block: Block) -> int:
    return _shard_hash(row_hashes, block.shard, block.first)


def _shard_hash(row_hashes: RowHashes, shard: Any, first: int) -> int:
    hashes = np.arange(first, first + shard.n_rows, dtype=np.uint64)
    for words in (*row_hashes(shard), _bits(1.0 if shard.weights is None else shard.weights)):
        hashes = _mixed(hashes + words)
    return int(hashes.sum())


def count_distinct(shard: Any, enough: int) -> int:
    """How many different rows have weight, up to `enough`. On most data the first few rows settle it."""
    seen: set[int] = set()
    for part, hashes in _row_hashes(shard, 2 * enough):
        seen.update(np.unique(hashes if shard.weights is None else hashes[shard.weights[part] > 0]).tolist())
        if len(seen) >= enough:
            return enough
    return len(seen)


def _by_cells(shard: Any) -> Iterable[np.ndarray]:
    return [np.concatenate([hashes for _, hashes in _row_hashes(shard, shard.n_rows)])]


def _row_hashes(shard: Any, first_length: int) -> Iterator[tuple[slice, np.ndarray]]:
    """A sum over each row's cells, to which zeros add nothing, so that sparse rows hash as dense ones do."""
    column_keys = _mixed(np.arange(1, shard.n_features + 1, dtype=np.uint64)) | np.uint64(1)
    sparse = hasattr(shard.X, "indptr")
    longest = _HASHED_CELLS // (shard.X.nnz // shard.n_rows + 1 if sparse else shard.n_features) + 1
    part = slice(0, min(first_length, longest))
    while part.start < shard.n_rows:
        rows = shard.X[part]
        if sparse:
            running = np.cumsum(np.r_[np.uint64(0), _cell_hashes(rows.data, column_keys[rows.indices])])
            yield part, np.diff(running[rows.indptr])
        else:
            yield part, _cell_hashes(rows, column_keys).sum(axis=1)
        part = slice(part.stop, part.stop + longest)


def _by_distances(shard: Any) -> Iterable[np.ndarray]:
    """Format 1: each row's distances to two fixed points. Beside a huge column, they hide changes in the others."""
    points = np.zeros((1, shard.n_features)), (np.arange(1, shard.n_features + 1) ** 2 * 0.618034 % 1)[None]
    return [_bits(shard.nearest(point)[1]) for point in points]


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
