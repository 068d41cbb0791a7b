"""Compile kernels once, with one signature each, and keep them on disk.

| Decorator | Called from Python | Called from compiled code |
|---|---|---|
| `@kernel` | Compiled. Its annotations are its signature, and it releases the GIL | Compiled into its caller |
| `@portable` | Interpreted | Compiled into its caller |
| `@inline`, `@outlined`, `@section` | Never | Compiled into its caller |

Compiled code cannot allocate, except from the arena of `arena.py`. Numba mistypes `:=` in it.
"""

import contextlib
import functools
import gc
import hashlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import DEVNULL
from typing import Annotated, Any, TypeVar, get_type_hints

import numpy as np
from numba import config, njit, types

from kentroid.kernels import numba_internals
from kentroid.kernels.numba_internals import load_dispatcher
from kentroid.kernels.threads import usable_threads

Function = TypeVar("Function", bound=Callable[..., Any])

F32 = Annotated[np.ndarray, types.float32[::1]]
F64 = Annotated[np.ndarray, types.float64[::1]]
I32 = Annotated[np.ndarray, types.int32[::1]]
I64 = Annotated[np.ndarray, types.int64[::1]]
ByteTable = Annotated[np.ndarray, types.uint8[:, ::1]]
F32Table = Annotated[np.ndarray, types.float32[:, ::1]]
F64Table = Annotated[np.ndarray, types.float64[:, ::1]]
I32Table = Annotated[np.ndarray, types.int32[:, ::1]]
I64Table = Annotated[np.ndarray, types.int64[:, ::1]]

_FOR_SMALL_JOBS = ("centers", "cluster_stats", "copying", "distances", "exact", "lanes", "randomness", "valleys")
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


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
def _source_stamp(package: str) -> bytes:
    """Numba's own key misses an edit to a callee in another file, so all that a package's kernels may call counts."""
    folders = ["kernels"] if package == "kernels" else ["kernels", "rows", "algorithms"]
    sources = sorted(path for folder in folders for path in (Path(__file__).parents[1] / folder).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources) + repr(config.OPT).encode()).digest()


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

    def __init__(self, function: Callable[..., Any], *, checked: bool, whole_fit: bool = False) -> None:
        self.function, self._checked, self._whole_fit = function, checked, whole_fit
        self._call: Callable[..., Any] = self._first_call
        self.dispatcher: Any = None
        Kernel.unloaded.append(self)
        numba_internals.register_callee(self, function)

    def __call__(self, *arguments: Any) -> Any:
        return self._call(*arguments)

    def _first_call(self, *arguments: Any) -> Any:
        self.prepare()
        return self._call(*arguments)

    def prepare(self) -> None:
        """Make the kernel callable. Others compile with it, since one wait is better than many surprises."""
        if self.dispatcher is not None:
            return
        with numba_internals.COMPILER_LOCK:
            if self.dispatcher is not None or self.load(compiling=False):
                return
            first_wait = not _announce.cache_info().misses
            _announce()
            others = [each for each in Kernel.unloaded if not each._whole_fit] if self._cache and first_wait else []
            others.sort(key=lambda each: each.function.__module__.rpartition(".")[2] not in _FOR_SMALL_JOBS)
            # The second process starts on what a small job needs next. For a large one, the two meet in the middle.
            with _second_process(others):
                for each in [] if self._whole_fit else reversed(others):
                    each.load()
                if self.dispatcher is None:
                    self.load()

    @functools.cached_property
    def _cache(self) -> numba_internals.Cache | None:
        try:
            package = Path(self.function.__code__.co_filename).parent.name
            return numba_internals.Cache(self.function, _source_stamp(package))
        except RuntimeError:  # No folder is writable.
            return None

    def load(self, *, compiling: bool = True) -> bool:
        """Make the kernel callable, from the cache or else by `compiling`. Returns whether it is."""
        signature = _parameter_types(self.function)
        with _no_garbage_collection():
            dispatcher = load_dispatcher(self.function, signature, self._cache, compiling=compiling)
        if dispatcher is None:
            return False
        self._call = dispatcher if self._checked else numba_internals.unchecked_entry(dispatcher)
        self.dispatcher = dispatcher
        Kernel.unloaded.remove(self)
        return True


numba_internals.register_callable_class(Kernel)


@contextlib.contextmanager
def _second_process(kernels: list[Kernel]) -> Iterator[None]:
    """Have a second process fill the cache meanwhile. Nothing depends on its success."""
    names = [f"{each.function.__module__}:{each.function.__name__}" for each in kernels]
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


def whole_fit_kernel(function: Callable[..., Any]) -> Kernel:
    """A trusting kernel that takes seconds to compile, and that jobs on large data never need."""
    return Kernel(function, checked=False, whole_fit=True)


def portable(function: Function) -> Function:
    """Control flow that both Python and a compiled fit run, to the same bits. Loops over rows belong in kernels."""
    numba_internals.register_callee(function, function)
    return function


def compiled_as(source: Callable[..., Any]) -> Callable[[Function], Function]:
    """For the few primitives, such as allocation, that compiled code must do in its own way: by `source`."""

    def register(function: Function) -> Function:
        numba_internals.register_callee(function, source)
        return function

    return register


def inline(function: Callable[..., Any]) -> Any:
    numba_internals.register_callee(function, function, "alwaysinline")
    return function


def outlined(function: Callable[..., Any]) -> Any:
    """A function for kernels that is never pasted into its callers, so it has the registers to itself."""
    numba_internals.register_callee(function, function, "noinline")
    return function


def section(function: Callable[..., Any]) -> Any:
    """An `@inline` function with one caller. Numba pastes it in before it types the caller."""
    return njit(inline="always", no_cpython_wrapper=True, **numba_internals.OPTIONS)(function)
