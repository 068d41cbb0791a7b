"""Working space for one job: threads, and arrays that move to nameless scratch files once memory is spent."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from kentroid.data.memory import available_memory
from kentroid.data.store import Store
from kentroid.kernels.threads import run_tasks, usable_threads

T = TypeVar("T")
R = TypeVar("R")
_BLOCK_CELLS = 1 << 17
_THREAD_BYTES = 50_000_000  # What a thread holds while it splits or joins a block of text.
_TASKS_PER_THREAD = 2
_LONG_COLUMN = 20_000


def blocks(n_rows: int, width: int = 1, cells: int = _BLOCK_CELLS) -> Iterator[slice]:
    """Row ranges of about `cells` cells, so that temporary arrays stay small however long the table is."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


@lru_cache(maxsize=2)
def sample_rows(n_rows: int, most: int) -> np.ndarray:
    """The same rows every time. They are random, because a stride could fall in step with the data."""
    if n_rows <= most:
        return np.arange(n_rows)
    drawn = np.sort(np.random.default_rng(0).integers(n_rows, size=most))
    return drawn[np.diff(drawn, prepend=-1) > 0]  # np.unique hashes integers, which is many times slower.


def find_rows(values: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The positions of the values that pass a test."""
    return np.concatenate([np.flatnonzero(test(values[rows])) + rows.start for rows in blocks(len(values))])


def count_labels(labels: np.ndarray, k: int) -> np.ndarray:
    """The rows in each of k clusters. A label of -1 is in none."""
    return np.sum([np.bincount(labels[rows] + 1, minlength=k + 1)[1:] for rows in blocks(len(labels), 1, 1 << 20)], 0)


class Scratch:
    """`memory` is in bytes."""

    def __init__(self, memory: int | None = None, n_threads: int | None = None) -> None:
        # A given limit must leave room for the fit. Without one, the fit takes what is left by then.
        passing, lasting = (memory // 4, memory // 8) if memory else (available_memory() // 4, available_memory() // 2)
        self._n_threads = max(1, min(usable_threads(n_threads), passing // _THREAD_BYTES))
        self._passing_bytes = passing // self._n_threads
        self._store = Store(lasting)

    def each(self, task: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """The task's result for every item, from all threads."""
        todo = list(items)
        return run_tasks(lambda index: task(todo[index]), len(todo), self._n_threads)

    def each_column(self, task: Callable[[T], R], columns: Iterable[T], n_rows: int) -> list[R]:
        """Work on a short column is mostly Python's, and threads would only get in each other's way."""
        return self.each(task, columns) if n_rows >= _LONG_COLUMN else list(map(task, columns))

    def stream(self, task: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Like `each`, but holds only a few items and results at a time."""
        if self._n_threads == 1:
            yield from map(task, items)
            return
        # The caller's thread is left to read and write the file meanwhile.
        with ThreadPoolExecutor(self._n_threads) as pool:
            pending: deque[Future[R]] = deque()
            for item in items:
                pending.append(pool.submit(task, item))
                if len(pending) > _TASKS_PER_THREAD * self._n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def array(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
        """Zeros: in memory while the budget lasts, and then a memory map."""
        return self._store.zeros(shape, dtype)

    def temporary(self, length: int, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Zeros that one task needs for a moment, and that spend none of the budget."""
        if length * np.dtype(dtype).itemsize <= self._passing_bytes:
            return np.zeros(length, dtype)
        return Store(0).zeros((length,), dtype)
