"""Rows with gaps wherever they lie, behind two questions: a sample of them, and all of them with the gaps filled."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from kentroid.data.arrays import checked_table, float_type
from kentroid.data.devices import on_gpu
from kentroid.data.opening import is_dask
from kentroid.data.scratch import Scratch, blocks, sample_rows
from kentroid.messages import option

OfBlock = Callable[[np.ndarray], np.ndarray]
_SAMPLE_CELLS = 200_000
_LEAST_SAMPLE = 1000


class Gaps(Protocol):
    def sample(self) -> np.ndarray:
        """Some rows as they were given, in float64."""

    def filled(self, fill: OfBlock) -> Any:
        """The rows for a fit to take, with `fill` applied to those that have gaps. It may undo an earlier answer."""


def _sample_size(n_features: int) -> int:
    return _LEAST_SAMPLE + _SAMPLE_CELLS // n_features


class ArrayGaps:
    """Writes into `X`, and keeps a copy of the `rows` that have gaps."""

    def __init__(self, X: np.ndarray, rows: np.ndarray, scratch: Scratch) -> None:
        self._X, self._rows, self._scratch = X, rows, scratch
        self._blocks = list(blocks(len(rows), X.shape[1]))
        self._measured = scratch.array((len(rows), X.shape[1]))

        def keep_block(part: slice) -> None:
            self._measured[part] = X.take(rows[part], axis=0)

        scratch.each(keep_block, self._blocks)

    def as_given(self, rows: np.ndarray) -> np.ndarray:
        block, places = self._X[rows].astype(np.float64), np.minimum(self._rows.searchsorted(rows), len(self._rows) - 1)
        has_gaps = self._rows[places] == rows
        block[has_gaps] = self._measured[places[has_gaps]]
        return block

    def sample(self) -> np.ndarray:
        return self.as_given(sample_rows(len(self._X), _sample_size(self._X.shape[1])))

    def filled(self, fill: OfBlock) -> np.ndarray:
        def fill_block(part: slice) -> None:
            self._X[self._rows[part]] = fill(self._measured[part])

        self._scratch.each(fill_block, self._blocks)
        return self._X


class DaskGaps:
    """The chunks are filled where they lie."""

    def __init__(self, X: Any) -> None:
        self._X = X

    def sample(self) -> np.ndarray:
        from dask import compute, delayed

        chunks = self._X.to_delayed().ravel()
        lengths = np.array(compute(*map(delayed(len), chunks)))
        quotas = np.ceil(lengths * _sample_size(self._X.shape[1]) / max(lengths.sum(), 1)).astype(int)
        pick = delayed(lambda chunk, quota: chunk[sample_rows(len(chunk), quota)])
        return np.concatenate(compute(*map(pick, chunks, quotas)), dtype=np.float64)

    def filled(self, fill: OfBlock) -> Any:
        return map_rows(self._X, fill, self._X.dtype, self._X.shape[1:], None)


def as_rows(X: Any) -> Any:
    """An array on the host, or a Dask array of whole rows."""
    if hasattr(X, "tocsr") or on_gpu(X):
        raise ValueError(f"{option('missing', 'skip')} takes dense rows in the CPU's memory, in a file or on Dask.")
    if not is_dask(X):
        return checked_table(X)
    from kentroid.data.lazy import row_chunks

    return row_chunks(X)


def map_rows(X: Any, of_block: OfBlock, dtype: Any, row_shape: tuple[int, ...], scratch: Scratch | None) -> Any:
    """`of_block` of all rows. For Dask the result is lazy, and needs no scratch space."""

    def checked(block: np.ndarray) -> np.ndarray:
        if np.isinf(block).any():
            raise ValueError("Input X contains infinity.")
        return of_block(block).astype(dtype, copy=False)

    if is_dask(X):
        shape = {"chunks": (X.chunks[0], row_shape)} if row_shape else {"drop_axis": 1}
        return X.map_blocks(checked, meta=np.empty((0, *row_shape), dtype), **shape)
    assert scratch
    out = scratch.array((len(X), *row_shape), dtype)

    def convert(part: slice) -> None:
        out[part] = checked(X[part])

    scratch.each(convert, blocks(len(X), max((X.shape[1], *row_shape))))
    return out


def find_gaps(X: Any, scratch: Scratch) -> Gaps | None:
    """For rows from `as_rows`, which are never changed. None if they have no gap."""
    has_gaps = map_rows(X, lambda block: np.isnan(block).sum(axis=1) > 0, bool, (), scratch)
    if not has_gaps.any():
        return None
    if is_dask(X):
        return DaskGaps(X)
    return ArrayGaps(
        map_rows(X, np.asarray, float_type(X.dtype), X.shape[1:], scratch), np.flatnonzero(has_gaps), scratch
    )
