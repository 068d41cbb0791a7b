"""Working space for one table: a private folder, a DuckDB connection, and arrays that move to disk when large."""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb
import numpy as np
from numpy.typing import DTypeLike

from kentroid.data.memory import available_memory
from kentroid.data.store import Store, scratch_folder
from kentroid.kernels.threads import run_tasks, usable_threads

T = TypeVar("T")
_BLOCK_CELLS = 1 << 17
_THREAD_BYTES = 120_000_000  # What each of DuckDB's threads needs for its buffers.


def blocks(n_rows: int, width: int = 1, cells: int = _BLOCK_CELLS) -> Iterator[slice]:
    """Row ranges of about `cells` cells, so that temporary arrays stay small however long the table is."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def find_rows(values: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The positions of the values that pass a test."""
    return np.concatenate([np.flatnonzero(test(values[rows])) + rows.start for rows in blocks(len(values))])


def count_labels(labels: np.ndarray, k: int) -> np.ndarray:
    """The rows in each of k clusters. A label of -1 is in none."""
    return np.sum([np.bincount(labels[rows] + 1, minlength=k + 1)[1:] for rows in blocks(len(labels), 1, 1 << 20)], 0)


def literal(text: object) -> str:
    """A string constant of SQL. DuckDB gives backslashes no meaning in one."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def plain_errors(doing: str) -> Iterator[None]:
    """Turn DuckDB's errors, which run to many lines, into Python's own."""
    try:
        yield
    except duckdb.OutOfMemoryException as error:
        raise MemoryError(f"cannot {doing}: not enough memory") from error
    except duckdb.Error as error:
        cause = re.sub(r'^[\w ]+ Error: |( in)? file "[^"]*"', "", str(error).splitlines()[0])
        raise ValueError(f"cannot {doing}: {cause[:300]}") from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # How DuckDB passes on Ctrl-C.
            raise KeyboardInterrupt from None
        raise


class Scratch:
    """The folder goes when this object does, or when the process ends. `memory` is in bytes."""

    def __init__(self, memory: int | None = None, n_threads: int | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kentroid-", dir=scratch_folder()))
        self._n_files = 0
        weakref.finalize(self, _remove, self.folder, os.getpid())
        config: dict = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(self.folder / "spill"),
        }
        # A given limit must leave room for the fit. Without one, the fit takes what is left by then.
        own, arrays = (memory // 4, memory // 8) if memory else (available_memory() // 3,) * 2
        own = max(own, _THREAD_BYTES)
        self._n_threads = min(usable_threads(n_threads), own // _THREAD_BYTES)
        config |= {"memory_limit": f"{own}B", "threads": self._n_threads}
        self.sql = duckdb.connect(config=config)
        self.sql.execute("SET enable_progress_bar = false")
        self._store = Store(arrays)

    def each(self, task: Callable[[T], None], items: Sequence[T]) -> None:
        """Do the task for every item, in any order and on all threads."""
        run_tasks(lambda index: task(items[index]), len(items), self._n_threads)

    def path(self, suffix: str = "") -> Path:
        self._n_files += 1
        return self.folder / f"{self._n_files}{suffix}"

    def array(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
        """Zeros: in memory while the budget lasts, and then a memory map."""
        return self._store.zeros(shape, dtype)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must not take its parent's files.
        shutil.rmtree(folder, ignore_errors=True)
