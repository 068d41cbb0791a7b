"""The arrays of portable code: NumPy's in Python, and spans of one block of memory in a compiled fit.

Each function takes the `rows` that are being fitted, which in a compiled fit carry that block. Nothing in it is freed
until the fit ends. If it runs out, the fit raises MemoryError.
"""

import threading
from typing import Any

import numpy as np
from numpy import float32, float64, int32, int64

from kentroid.kernels.jit import compiled_as, inline, outlined, portable
from kentroid.kernels.simd import Pointer, pointer, pointer_as
from kentroid.kernels.span import span
from kentroid.kernels.threads import run_ranges

_LINE = 8  # Words in a cache line.
_WORDS = 1 << 22  # 32 MB of addresses. Only the pages that a fit has used take memory.
_arenas = threading.local()


def thread_arena() -> np.ndarray:
    """This thread's block. It is kept, since fresh pages would cost more than a small fit."""
    try:
        return _arenas.words
    except AttributeError:
        words = np.empty(_WORDS, int64)
        _arenas.words = words[-words.ctypes.data // 8 % _LINE :]
        return _arenas.words


@inline
def open_arena(words: Any) -> Pointer:
    """Its first word counts the words in use, and the second those that there are."""
    arena = pointer(words, 0)
    arena[0], arena[1] = _LINE, len(words)
    return arena


@portable
def _allocate(arena: Pointer, n_words: int) -> Pointer:
    start = arena[0]
    arena[0] += n_words + -n_words % _LINE
    if arena[0] > arena[1]:
        raise MemoryError
    return pointer(arena, start)


@compiled_as(lambda rows, n: span(pointer_as(_allocate(rows.arena, n), 0, float64), (n,)))
def new_vector(rows: Any, n: int) -> np.ndarray:
    return np.empty(n)


@compiled_as(lambda rows, n: span(pointer_as(_allocate(rows.arena, n // 2 + 1), 0, float32), (n,)))
def new_singles(rows: Any, n: int) -> np.ndarray:
    return np.empty(n, float32)


@compiled_as(lambda rows, n: span(_allocate(rows.arena, n), (n,)))
def new_indices(rows: Any, n: int) -> np.ndarray:
    return np.empty(n, int64)


@compiled_as(lambda rows, n: span(pointer_as(_allocate(rows.arena, n // 2 + 1), 0, int32), (n,)))
def new_labels(rows: Any, n: int) -> np.ndarray:
    return np.empty(n, int32)


@compiled_as(lambda rows, k, d: span(new_vector(rows, k * d), (k, d)))
def new_table(rows: Any, k: int, d: int) -> np.ndarray:
    return np.empty((k, d))


@compiled_as(lambda values, count: span(values, (min(count, len(values)),)))
def head(values: np.ndarray, count: int) -> np.ndarray:
    """A view of the first cells of a vector."""
    return values[:count]


def _fill(values: Any, value: float) -> None:
    for at in range(len(values)):
        values[at] = value


@compiled_as(_fill)
def fill(values: np.ndarray, value: float) -> None:
    values.fill(value)


@outlined
def copy_cells(source: Pointer, target: Pointer, count: int) -> None:
    for at in range(count):
        target[at] = source[at]


def _copy_vector(rows: Any, values: Any) -> Any:
    copy = new_vector(rows, len(values))
    copy_cells(pointer(values, 0), pointer(copy, 0), len(values))
    return copy


@compiled_as(_copy_vector)
def copy_vector(rows: Any, values: np.ndarray) -> np.ndarray:
    return values.copy()


def _stack_tables(rows: Any, top: Any, bottom: Any) -> Any:
    k, d = top.shape
    table = new_table(rows, k + len(bottom), d)
    copy_cells(pointer(top, 0), pointer(table, 0), k * d)
    copy_cells(pointer(bottom, 0), pointer(table, k * d), len(bottom) * d)
    return table


@compiled_as(_stack_tables)
def stack_tables(rows: Any, top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.concatenate([top, bottom])


@compiled_as(lambda rows, table: stack_tables(rows, table, span(table, (0, 0))))
def copy_table(rows: Any, table: np.ndarray) -> np.ndarray:
    return table.copy()


def _take_rows(rows: Any, table: Any, indices: Any) -> Any:
    d = table.shape[1]
    taken = new_table(rows, len(indices), d)
    for i in range(len(indices)):
        copy_cells(pointer(table, indices[i] * d), pointer(taken, i * d), d)
    return taken


@compiled_as(_take_rows)
def take_rows(rows: Any, table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return table[indices]


@compiled_as(lambda rows, task, size, item_cost, multiple, arguments: task(0, size, *arguments))
def in_ranges(rows: Any, task: Any, size: int, item_cost: float, multiple: int, arguments: tuple[Any, ...]) -> None:
    """Call `task(start, stop, *arguments)` on ranges that cover `size` items. Only Python spreads them over threads."""
    run_ranges(lambda start, stop: task(start, stop, *arguments), size, item_cost, rows.n_threads, multiple)
