"""Arrays that move to scratch files once a budget of private memory is spent.

The files have no names, so the system frees them with their arrays, however the process ends.
"""

import errno
import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from kentroid.shards.buffers import aligned_zeros, row_store

_SMALL = 1 << 12
_PAGE = 1 << 21  # Files grow in such steps, which lets the system map them with large pages.
_ZEROS = bytes(_PAGE)
_LARGEST_SLAB = 1 << 30


def scratch_folder() -> str:
    """TMPDIR if it is set; else /var/tmp, because /tmp is often held in memory."""
    return "/var/tmp" if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK) else tempfile.gettempdir()


def free_disk() -> int:
    return shutil.disk_usage(scratch_folder()).free


def scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile(prefix="kentroid-", dir=scratch_folder())


@contextmanager
def full_disk_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        message = f"No room for scratch files in {scratch_folder()}: free some, or set TMPDIR to a larger disk."
        raise OSError(errno.ENOSPC, message) from None


class Store:
    """Hands out zeros: `spare` bytes in private memory, and the rest in files."""

    def __init__(self, spare: int) -> None:
        self.spare, self._mapped, self._lock = spare, 0, threading.Lock()
        self._slab, self._used = np.empty(0, np.uint8), 0

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return self._bytes(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

    @contextmanager
    def holding_rows(self, on: bool = True) -> Iterator[None]:
        """Supply the shards' per-row arrays meanwhile, or leave them to NumPy if not `on`."""
        token = row_store.set(self._bytes if on else None)
        try:
            yield
        finally:
            row_store.reset(token)

    def _bytes(self, size: int) -> np.ndarray:
        with self._lock, full_disk_explained():
            return self._take(size)

    def _take(self, size: int) -> np.ndarray:
        if size <= max(self.spare, _SMALL):
            self.spare -= size
            return aligned_zeros((size // 8 + 1,), np.int64).view(np.uint8)[:size]
        if self._used + size > len(self._slab):
            self._new_slab(size)
        # Writing claims the disk space now. A full disk met through the map would kill the process.
        while self._file.tell() < self._used + size:
            self._file.write(_ZEROS)
        self._file.flush()
        start, self._used = self._used, self._used + size + -size % 64
        return self._slab[start : start + size]

    def _new_slab(self, least: int) -> None:
        """Arrays share files, because each map holds a file descriptor."""
        size = max(least, min(self._mapped, _LARGEST_SLAB))
        size += -size % _PAGE
        file = scratch_file()
        slab = np.memmap(file, np.uint8, "r+", shape=size)
        weakref.finalize(slab, file.close)
        file.seek(0)
        self._file, self._slab, self._used, self._mapped = file, np.asarray(slab), 0, self._mapped + size
