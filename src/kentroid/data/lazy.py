"""A Dask array or data frame as `Rows`. A fit loads the rows once; results with an entry for each row stay lazy."""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np
from distributed import Client, futures_of, get_client

from kentroid.data.arrays import checked_width, float_type
from kentroid.data.chunks import spool
from kentroid.data.dask_placement import Chunk, DaskPlacement
from kentroid.data.placement import Layout, Wrap
from kentroid.rows.host import HostRows
from kentroid.rows.protocol import Assignment, ClusterStats, MemoryRows, Picks, Rows, Sample


class LazyRows(Rows):
    """Without a Dask client, the chunks are computed one by one and `open_here` takes them as a memory map."""

    def __init__(self, X: da.Array, weights: Any, layout: Layout, open_here: Callable[[Any, Any], Rows]) -> None:
        self._X, self._weights, self._open_here, self._layout = X, weights, open_here, layout
        self.n_features, self.dtype, self.n_threads, self.objective, self.wrap = layout

    @cached_property
    def loaded(self) -> Rows:
        try:
            client = get_client()
        except ValueError:
            rows = spool(chunk.compute() for chunk in self._X.to_delayed().ravel())
            return self._open_here(rows, self._weights)
        return DaskPlacement(client, partial(_persist, client, self._X, self._weights), self._layout)

    @cached_property
    def n_rows(self) -> int:  # type: ignore[override]
        return self.loaded.n_rows

    def assignment(self) -> Assignment:
        return _LazilyLabelled(self)

    def total_weight(self) -> float:
        return self.loaded.total_weight()

    def draw(self, count: int, seed: int) -> Picks:
        return self.loaded.draw(count, seed)

    def sample(self, rate: float, seed: int) -> MemoryRows:
        return self.loaded.sample(rate, seed)

    def sse(self, centers: np.ndarray) -> float:
        return self.loaded.sse(centers)

    def sum_blocks(self, measure: Callable[[MemoryRows, int], int]) -> int:
        return self.loaded.sum_blocks(measure)

    def in_memory(self) -> MemoryRows | None:
        return self.loaded.in_memory()

    def on_host(self) -> HostRows | None:
        return self.loaded.on_host()

    def predict(self, centers: np.ndarray) -> da.Array:
        return self._map("predict", centers, np.empty(0, np.int32))

    def nearest(self, centers: np.ndarray) -> tuple[da.Array, da.Array]:
        both = self._map("nearest", centers, np.empty((0, 2)))
        return both[:, 0].astype(np.int32), both[:, 1]

    def transform(self, centers: np.ndarray) -> da.Array:
        return self._map("transform", centers, np.empty((0, len(centers)), self.dtype))

    def _map(self, method: str, centers: np.ndarray, empty: np.ndarray) -> da.Array:
        task = partial(_answer, self.wrap, method, empty)
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (self._X.chunks[0], empty.shape[1:])}
        return self._X.map_blocks(task, centers, meta=empty, token=f"kentroid-{method}", **shape)


class _LazilyLabelled(Assignment):
    """The loaded rows' own assignment, but for its labels."""

    def __init__(self, rows: LazyRows) -> None:
        super().__init__(rows.loaded)
        self._lazy, self._inner = rows, rows.loaded.assignment()

    def labels(self, centers: np.ndarray) -> da.Array:
        return self._lazy.predict(centers)

    def _assign(self) -> ClusterStats:
        return self._inner.assign(self.centers)

    def _renumber(self, order: np.ndarray) -> None:
        self._inner.renumber(order)

    def _labels(self) -> da.Array:
        return self.labels(self.centers)

    def _farthest(self, count: int) -> Picks:
        return self._inner.farthest(self.centers, count)

    def _sample(self, base: float, per_error: float, seed: int) -> Sample:
        return self._inner.sample(self.centers, base, per_error, seed)


def _answer(wrap: Wrap, method: str, empty: np.ndarray, rows: np.ndarray, centers: np.ndarray) -> np.ndarray:
    if not len(rows):
        return empty
    answer = getattr(wrap(rows, None, 1), method)(np.array(centers))  # The copy is writable, as kernels need.
    return np.column_stack(answer) if isinstance(answer, tuple) else answer


def row_chunks(X: Any) -> da.Array:
    """`X` as floats, in chunks of whole rows."""
    if hasattr(X, "columns"):
        for name, dtype in X.dtypes.items():
            if dtype.kind not in "biuf":
                raise ValueError(f"Column {name!r} holds {dtype} values, not numbers. Drop it or encode it first.")
        single = all(dtype.kind == "f" and dtype.itemsize <= 4 for dtype in X.dtypes)
        # Tuning joins small partitions, and labels could then not be assigned to the frame as a column.
        with dask.config.set({"optimization.tune.active": False}):
            X = X.astype(np.float32 if single else np.float64).to_dask_array()
    checked_width(X)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"Expected real numbers, got values of type {X.dtype}.")
    if type(X._meta) not in (np.ndarray, np.memmap):
        raise ValueError(f"Dask chunks must be plain NumPy arrays, got {type(X._meta).__name__}. Convert them first.")
    return (X if X.numblocks[1] == 1 else X.rechunk({1: -1})).astype(float_type(X.dtype))


def _persist(client: Client, X: da.Array, weights: Any) -> list[Chunk]:
    rows = _futures(client, X)
    lengths = client.gather(client.map(len, rows))
    parts = [None] * len(rows) if weights is None else _futures(client, _aligned(weights, lengths))
    return list(map(Chunk, accumulate(lengths, initial=0), lengths, rows, parts))


def _futures(client: Client, array: da.Array) -> list[Any]:
    return sorted(futures_of(client.persist(array)), key=lambda future: future.key[1:])


def _aligned(weights: Any, lengths: list[int]) -> da.Array:
    weights = weights.to_dask_array() if hasattr(weights, "to_dask_array") else da.asarray(weights)
    if weights.ndim == 0:
        return da.broadcast_to(weights, (sum(lengths),), (tuple(lengths),))
    if np.isnan(weights.size):
        weights = weights.persist().compute_chunk_sizes()
    if weights.shape != (sum(lengths),):
        raise ValueError(
            f"sample_weight.shape == {weights.shape}, expected {(sum(lengths),)}: one weight for each row."
        )
    return weights.rechunk((tuple(lengths),))
