"""Compile kernels once, with one signature each, and keep them on disk.

A `@kernel` is called from Python. Its annotations are its signature, it releases the GIL, and it cannot allocate.
An `@inline` or `@section` function is called from kernels only. Numba mistypes `:=` in them.
"""

import contextlib
import functools
import gc
import hashlib
import pickle
import subprocess
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import DEVNULL
from typing import Annotated, Any, get_type_hints

import numpy as np
from numba import config, njit, types
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock

from kentroid.kernels.target import DESCRIPTION
from kentroid.kernels.threads import usable_threads

F32 = Annotated[np.ndarray, types.float32[::1]]
F64 = Annotated[np.ndarray, types.float64[::1]]
I32 = Annotated[np.ndarray, types.int32[::1]]
I64 = Annotated[np.ndarray, types.int64[::1]]
F32Table = Annotated[np.ndarray, types.float32[:, ::1]]
F64Table = Annotated[np.ndarray, types.float64[:, ::1]]
I32Table = Annotated[np.ndarray, types.int32[:, ::1]]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def _numba_type(hint: Any) -> Any:
    """The type behind a scalar, an annotated array, or a NamedTuple of these."""
    if hint in _SCALARS:
        return _SCALARS[hint]
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0]
    return types.BaseTuple.from_types(_parameter_types(hint), hint)


def _parameter_types(owner: Any) -> tuple[Any, ...]:
    hints = get_type_hints(owner, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


@functools.cache
def _source_stamp() -> bytes:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources) + repr(config.OPT).encode()).digest()


class _CheckedResult(caching.CompileResultCacheImpl):
    """Machine code with a checksum, since running damaged code would crash the process or give wrong results."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(caching.dumps(super().reduce(result)), 1)

    def rebuild(self, context: Any, payload: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(payload)))


class _Cache(caching.FunctionCache):
    """Numba's cache, stale after an edit to any kernel and never a reason to fail."""

    _impl_class = _CheckedResult

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # One index for each CPU, because processes that add to the same index at once can swap their entries.
        name = f"{self._impl.filename_base}.{zlib.crc32(repr(DESCRIPTION).encode()):x}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, _source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads all of Numba's compiler, which costs 0.2 s and which cached kernels do not use.
        try:
            return self._load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):
            super().save_overload(signature, result)


@functools.cache
def _announce() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("kentroid: compiling for this CPU. This takes a few seconds, once.", file=sys.stderr)


@contextlib.contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Collecting takes a sixth of Numba's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Kernel:
    """A function that is loaded or compiled on its first call."""

    unloaded: list["Kernel"] = []  # noqa: RUF012

    def __init__(self, function: Callable[..., Any], *, checked: bool) -> None:
        self.function, self._checked = function, checked
        self._call: Callable[..., Any] = self._first_call
        Kernel.unloaded.append(self)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)

    def _first_call(self, *arguments: Any) -> Any:
        with global_compiler_lock:
            if self in Kernel.unloaded and not self.load(compiling=False):
                _announce()
                # One wait is better than a surprise for each new shape, so a cold cache is filled at once.
                wanted = list(Kernel.unloaded) if self._cache else [self]
                with _compiling_backwards(wanted):
                    for each in wanted:
                        each.load()
        return self._call(*arguments)

    @functools.cached_property
    def _cache(self) -> _Cache | None:
        try:
            return _Cache(self.function)
        except RuntimeError:  # No folder is writable.
            return None

    def load(self, *, compiling: bool = True) -> bool:
        """Make the kernel callable, from the cache or else by `compiling`. Returns whether it is."""
        dispatcher, signature = njit(nogil=True, **_OPTIONS)(self.function), _parameter_types(self.function)
        dispatcher._cache = self._cache or dispatcher._cache
        if cached := dispatcher._cache.load_overload(signature, dispatcher.targetctx):
            dispatcher.add_overload(cached)
        elif compiling:
            with _no_garbage_collection():
                dispatcher.compile(signature)
        else:
            return False
        dispatcher.disable_compile()
        self.dispatcher = dispatcher
        self._call = dispatcher if self._checked else dispatcher.overloads[signature].entry_point
        Kernel.unloaded.remove(self)
        return True


@contextlib.contextmanager
def _compiling_backwards(kernels: list[Kernel]) -> Iterator[None]:
    """Have a second process fill the cache from the other end of the list. Nothing depends on its success."""
    names = [f"{each.function.__module__}:{each.function.__name__}" for each in reversed(kernels)]
    script = "import pkgutil, sys\nfor name in sys.argv[1:]: pkgutil.resolve_name(name).load()"
    helper = None
    # In an embedded or frozen Python, the executable is some other program.
    if len(kernels) > 8 and usable_threads() > 1 and Path(sys.executable or "").name.lower().startswith("python"):
        with contextlib.suppress(OSError):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-c", script, *names], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL
            )
    try:
        yield
    finally:
        if helper is not None:
            helper.kill()
            helper.wait()


def kernel(function: Callable[..., Any]) -> Kernel:
    return Kernel(function, checked=True)


def trusting_kernel(function: Callable[..., Any]) -> Kernel:
    """A kernel whose one caller owns all its arrays. Checking their types would take a third of a small iteration."""
    return Kernel(function, checked=False)


def inline(function: Callable[..., Any]) -> Any:
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def outlined(function: Callable[..., Any]) -> Any:
    """A function for kernels that is too large or too seldom needed to be pasted into each caller."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def section(function: Callable[..., Any]) -> Any:
    """An `@inline` function with one caller. Numba pastes it in, which saves optimising its code twice."""
    return njit(inline="always", no_cpython_wrapper=True, **_OPTIONS)(function)
