"""Arrays that move to scratch files once a budget of private memory is spent.

The files have no names, so the system frees them with their arrays, however the process ends.
"""

import ctypes
import errno
import math
import mmap
import os
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from kentroid.rows.buffers import aligned_zeros, row_store

_SMALL = 1 << 12
_PAGE = 1 << 21  # Files grow in such steps, which lets the system map them with large pages.
_ZEROS = bytes(_PAGE)
_LARGEST_SLAB = 1 << 30
# From sys/mman.h, since Python's mmap module lacks them.
_MAP_FIXED = 0x10
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0

_lock = threading.RLock()
_shared_slabs: "weakref.WeakValueDictionary[IO[bytes], np.ndarray]" = weakref.WeakValueDictionary()  # By their files.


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
        self.spare, self._mapped = spare, 0
        self._slab, self._used = np.empty(0, np.uint8), 0

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return self._bytes(math.prod(shape) * np.dtype(dtype).itemsize).view(dtype).reshape(shape)

    @contextmanager
    def holding_rows(self, on: bool = True) -> Iterator[None]:
        """Supply a fit's per-row arrays meanwhile, or leave them to NumPy if not `on`."""
        token = row_store.set(self._bytes if on else None)
        try:
            yield
        finally:
            row_store.reset(token)

    def _bytes(self, size: int) -> np.ndarray:
        with _lock, full_disk_explained():
            return self._take(size)

    def _take(self, size: int) -> np.ndarray:
        if size <= max(self.spare, _SMALL):
            self.spare -= size
            return aligned_zeros((size // 8 + 1,), np.int64).view(np.uint8)[:size]
        if self._used + size > len(self._slab) or self._file not in _shared_slabs:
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
        _shared_slabs[file] = slab
        self._file, self._slab, self._used, self._mapped = file, np.asarray(slab), 0, self._mapped + size


def _before_fork() -> None:
    """Map every slab again in place, as copy-on-write. A parent and its child would otherwise share their arrays."""
    _lock.acquire()
    for file, slab in list(_shared_slabs.items()):
        remap = ctypes.CDLL(None).mmap
        remap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
        flags = mmap.MAP_PRIVATE | _MAP_FIXED | _MAP_NORESERVE
        remap(slab.ctypes.data, len(slab), mmap.PROT_READ | mmap.PROT_WRITE, flags, file.fileno(), 0)
    _shared_slabs.clear()


def _in_child() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=lambda: _lock.release(), after_in_child=_in_child)
