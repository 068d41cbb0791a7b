"""Working space for one table: a private folder, a DuckDB connection, and arrays that move to disk when large."""

import math
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
from numpy.typing import DTypeLike

_BLOCK_CELLS = 1 << 17


def blocks(n_rows: int, width: int = 1, cells: int = _BLOCK_CELLS) -> Iterator[slice]:
    """Row ranges of about `cells` cells, so that temporary arrays stay small however long the table is."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def find_rows(values: np.ndarray, test: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The positions of the values that pass a test."""
    return np.concatenate([np.flatnonzero(test(values[rows])) + rows.start for rows in blocks(len(values))])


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
        if isinstance(error.__cause__, KeyboardInterrupt | SystemExit):  # How DuckDB passes on a signal.
            raise error.__cause__ from None
        raise


class Scratch:
    """The folder goes when this object does, or when the process ends. `memory` is in bytes."""

    def __init__(self, memory: int | None = None, n_threads: int | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="kentroid-"))
        self._n_files = 0
        weakref.finalize(self, _remove, self.folder, os.getpid())
        config: dict = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(self.folder / "spill"),
        }
        if n_threads:
            config["threads"] = n_threads
        self.sql = duckdb.connect(config=config)
        if memory is None:  # DuckDB's default limit is 80% of the machine's or the container's memory.
            setting = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
            memory = int(self.sql.execute(setting).fetchall()[0][0])
        self.sql.execute(f"SET memory_limit = '{memory // 3}B'; SET enable_progress_bar = false")
        self._spare = memory // 3

    def path(self, suffix: str = "") -> Path:
        self._n_files += 1
        return self.folder / f"{self._n_files}{suffix}"

    def array(self, shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> np.ndarray:
        """An empty array: in memory while the budget lasts, and then a memory map."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size <= max(self._spare, 1 << 20):
            self._spare -= size
            return np.empty(shape, dtype)
        if size > shutil.disk_usage(self.folder).free:
            raise ValueError(f"the table fits neither in memory nor in {self.folder.parent}; set TMPDIR to more space")
        return np.memmap(self.path(), dtype, "w+", shape=shape)


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # A forked child must not take its parent's files.
        shutil.rmtree(folder, ignore_errors=True)
