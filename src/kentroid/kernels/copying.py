"""Copies that rearrange rows or labels, several times as fast as NumPy's indexing."""

from numpy import float32, float64, int32

from kentroid.kernels.exact import RowBytes
from kentroid.kernels.jit import I32, kernel
from kentroid.kernels.simd import load_first, load_strided, pointer, pointer_as, prefetch, store, store_first
from kentroid.kernels.team import begin, claimed, finish

STRETCH = 256  # Rows in one item of shared work.


@kernel
def gather_rows(team: int, start: int, stop: int, source: RowBytes, order: I32, target: RowBytes) -> int:
    """`target[:] = source[order]`, for rows of 64 bytes at most."""
    words, rows = source.n_features * (2 if source.double else 1), pointer(order, 0)
    cells, out = pointer_as(source.cells, 0, int32), pointer_as(target.cells, 0, int32)
    work_state = begin(team, start, stop)
    for stretch in claimed(work_state):
        for i in range(stretch * STRETCH, min(stretch * STRETCH + STRETCH, len(order))):
            prefetch(cells, rows[min(i + 32, len(order) - 1)] * words)
            store_first(out, i * words, load_first(cells, rows[i] * words, 16, words), words)
    return finish(work_state, 0)


@kernel
def transpose(team: int, start: int, stop: int, source: RowBytes, target: RowBytes) -> int:
    """`target[:] = source.T`, by stretches of the target's rows."""
    n, d = source.n_features, target.n_features
    singles, doubles = pointer_as(source.cells, 0, float32), pointer_as(source.cells, 0, float64)
    single_out, double_out = pointer_as(target.cells, 0, float32), pointer_as(target.cells, 0, float64)
    work_state = begin(team, start, stop)
    for stretch in claimed(work_state):
        first, last = stretch * STRETCH, min(stretch * STRETCH + STRETCH, n)
        for t in range(0, d - 7, 8):
            for i in range(first, last):
                # The next eight features' runs are too short for the CPU to see coming.
                prefetch(source.cells, ((t + 8 + i % 8) * n + i - i % 8) * (8 if source.double else 4))
                if source.double:
                    store(double_out, i * d + t, load_strided(doubles, t * n + i, 8, n))
                else:
                    store(single_out, i * d + t, load_strided(singles, t * n + i, 8, n))
        for t in range(d & -8, d):
            for i in range(first, last):
                if source.double:
                    double_out[i * d + t] = doubles[t * n + i]
                else:
                    single_out[i * d + t] = singles[t * n + i]
    return finish(work_state, 0)


@kernel
def scatter(labels: I32, order: I32, out: I32) -> None:
    """`out[order] = labels`"""
    source, rows, target = pointer(labels, 0), pointer(order, 0), pointer(out, 0)
    for i in range(len(labels)):
        target[rows[i]] = source[i]


@kernel
def look_up(table: I32, labels: I32) -> None:
    """`labels[:] = table[labels]`"""
    entries, values = pointer(table, 0), pointer(labels, 0)
    for i in range(len(labels)):
        values[i] = entries[values[i]]
