"""One pool of threads for serial kernels that release the GIL.

Numba's own `parallel=True` hangs after a fork and aborts under two Python threads, so it is not used.
"""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from kentroid.containers import container_cores

T = TypeVar("T")

# Costs are rough nanoseconds on one core.
_WORTH_A_THREAD = 60_000
_SHORT_TASK = 400_000
_LONG_TASK = 20_000_000  # Ctrl-C waits for the running task.


def _new_pool() -> None:
    global pool
    pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="kentroid")  # Threads start on demand.


pool: ThreadPoolExecutor
_new_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_pool)


class Mutex:
    """A lock that the child of a fork, or a copy, finds open: the thread that held it is not there to release it."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Mutex, ()

    def __enter__(self) -> None:
        self._by_process.setdefault(os.getpid(), threading.RLock()).acquire()

    def __exit__(self, *_: object) -> None:
        self._by_process[os.getpid()].release()


@cache
def _quota() -> tuple[int, ...]:
    return tuple(container_cores())


@cache
def _openmp_libraries() -> list[Any]:
    return sys.modules["threadpoolctl"].ThreadpoolController().select(user_api="openmp").lib_controllers


def usable_threads(requested: int | None = None) -> int:
    """`requested` if given; else the fewest that affinity, a container, OMP_NUM_THREADS and threadpoolctl allow."""
    if requested is not None:
        return requested
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, *_quota()]
    setting = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if setting.isdecimal() and int(setting) > 0:
        limits.append(int(setting))
    # threadpoolctl limits every OpenMP library, scikit-learn's among them. PyTorch or faiss limit only their own.
    if "threadpoolctl" in sys.modules and (libraries := _openmp_libraries()):
        limits.append(max(library.num_threads for library in libraries))
    return min(limits)


def threads_worth(cost: float, n_threads: int) -> int:
    """How many of `n_threads` a job of `cost` nanoseconds repays waking."""
    return max(1, min(n_threads, int(cost / _WORTH_A_THREAD)))


def run_tasks(task: Callable[[int], T], count: int, n_threads: int) -> list[T]:
    """`[task(i) for i in range(count)]`, shared between the calling thread and the pool."""
    if n_threads == 1 or count <= 1:
        return [task(index) for index in range(count)]
    results: dict[int, T] = {}
    waiting = iter(range(count))

    def work() -> None:
        try:
            for index in waiting:
                results[index] = task(index)
        finally:
            for _ in waiting:  # After an error or Ctrl-C, leave nothing for the others.
                pass

    helpers = [pool.submit(work) for _ in range(min(n_threads, count) - 1)]
    try:
        work()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(count)]


def run_ranges(
    task: Callable[[int, int], T], size: int, item_cost: float, n_threads: int, multiple: int = 1, longest: int = 0
) -> list[T]:
    """Call `task(start, stop)` on ranges that cover `range(size)`, each item costing about `item_cost` nanoseconds.

    Ranges start at a multiple of `multiple` and hold about `longest` items at most. They depend on the thread count,
    so the caller's result must not depend on them. Use `run_tasks` on fixed parts for floating-point sums.
    """
    cost = size * item_cost
    if cost < 2 * _WORTH_A_THREAD and (not longest or size <= longest):
        return [task(0, size)]
    n_threads = threads_worth(cost, n_threads)
    count = n_threads * int(max(1, min(8, cost / n_threads / _SHORT_TASK), cost / n_threads / _LONG_TASK))
    length = min(-(-size // count), longest or size)
    length += -length % multiple
    return run_tasks(lambda i: task(i * length, min(size, (i + 1) * length)), -(-size // length), n_threads)
