"""Lets waiting threads join a running kernel, without the GIL.

Handing a Python task to a sleeping thread takes about 70 µs, which is longer than a whole iteration on mid-sized
data. So after a job the helpers watch a shared board for a moment, and call the next kernel posted there with the
same arguments. Such a kernel takes `crew, start, stop` first, is launched by `run_shared`, and has this form:

    shift = begin(crew, start, stop)
    for item in claimed(shift):
        ...
    return finish(shift, count)

All that comes before `begin` runs on every thread too. The caller does whatever nobody else claims.
"""

import contextlib
import os
import threading
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from kentroid.kernels import threads
from kentroid.kernels.jit import I64, Kernel, inline, kernel
from kentroid.kernels.simd import Pointer, call_llvm, operation, pointer

_SEATS = 512  # The most threads. `crew` is the board's address plus the thread's seat, or 0 for the caller alone.
_LINE = 16  # Cells that different threads write lie this far apart.
_GATE, _ENTRY, _ARGUMENTS, _SIZE = range(4)  # The gate counts up, and is odd while a job is open.
_INSIDE, _RESULT = _LINE, _LINE + 1
_AWAKE = 2 * _LINE
_CLAIMED = _AWAKE + _SEATS
_BOARD, _SEAT, _HEADS, _START, _COUNT, _VICTIM, _VISITED, _ALONE = range(8)  # The cells of one thread's shift.

_PATIENCE = 4000  # Looks at the board before a helper leaves: about a millisecond.
_WORTH_A_SEAT = 4_000  # Nanoseconds of work
_WORTH_WAKING = 25_000
_LONGEST_CALL = 2e7  # Ctrl-C waits for the running kernel.
_WORD, _CELLS = ir.IntType(64), types.CPointer(types.int64)
_ENTRY_TYPE = ir.FunctionType(ir.VoidType(), [_WORD, _WORD])


@operation
def _cells(_: Any, address: Any) -> Any:
    return _CELLS(types.int64), lambda c, b, _, v: b.inttoptr(v[0], _WORD.as_pointer())


@operation
def _add(_: Any, cells: Any, at: Any, amount: Any) -> Any:
    """Add atomically, and return the value before."""
    signature = types.int64(cells, types.intp, types.int64)
    return signature, lambda c, b, _, v: b.atomic_rmw("add", b.gep(v[0], [v[1]]), v[2], "seq_cst")


@operation
def _peek(_: Any, cells: Any, at: Any) -> Any:
    return types.int64(cells, types.intp), lambda c, b, _, v: b.load_atomic(b.gep(v[0], [v[1]]), "seq_cst", 8)


@operation
def _give_way(_: Any) -> Any:
    """Let any other ready thread have this core, so that waiting costs a busy machine little."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda c, b, *_: call_llvm(b, name, ir.IntType(32))


@operation
def _enter(_: Any, entry: Any, arguments: Any, crew: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _ENTRY_TYPE.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.int64), emit


def _call(context: Any, builder: Any, function: Any, signature: Any, values: Any) -> Any:
    compiled = function.get_compile_result(signature)
    context.add_linking_libs([compiled.library])
    return context.call_internal(builder, compiled.fndesc, signature, values)


def _entry_point(function: Any, saved_type: Any) -> Any:
    """A function of (address of the saved arguments, crew) that calls the kernel."""
    entry = ir.Function(function.module, _ENTRY_TYPE, f"{function.name}.join")
    entry.linkage = "internal"
    builder = ir.IRBuilder(entry.append_basic_block())
    saved = builder.load(builder.inttoptr(entry.args[0], saved_type.as_pointer()))
    # Numba's calling convention puts places for the result and for an error first.
    places = [builder.bitcast(builder.alloca(_WORD), place.type) for place in function.args[:2]]
    builder.call(function, [*places, entry.args[1], *cgutils.unpack_tuple(builder, saved, len(saved_type))])
    builder.ret_void()
    return entry


@operation
def begin(_: Any, crew: Any, start: Any, stop: Any) -> Any:
    """Start this thread's shift on items `start` to `stop`. On the calling thread, also post the kernel."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        function = builder.function
        function.attributes.add("noinline")
        saved = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, function.args[3:]))
        shift = cgutils.alloca_once(builder, _WORD, 8)
        addresses = [builder.ptrtoint(p, _WORD) for p in (_entry_point(function, saved.type.pointee), saved)]
        _call(context, builder, _open, types.void(_CELLS, *[types.int64] * 5), [shift, *values, *addresses])
        return shift

    return _CELLS(types.int64, types.int64, types.int64), emit


@inline
def _open(shift: Pointer, crew: int, start: int, stop: int, entry: int, arguments: int) -> None:
    seat = crew % _SEATS
    board = _cells(crew - seat)
    shift[_BOARD], shift[_SEAT], shift[_HEADS] = crew - seat, seat, board[_SIZE] if crew else 1
    shift[_START], shift[_COUNT], shift[_VICTIM], shift[_VISITED], shift[_ALONE] = start, stop - start, seat, 0, 0
    if crew and not seat:
        for other in range(board[_SIZE]):
            board[_CLAIMED + other * _LINE] = 0
        board[_ENTRY], board[_ARGUMENTS], board[_RESULT] = entry, arguments, 0
        _add(board, _GATE, 1)


@inline
def _claim(shift: Pointer) -> int:
    """The next item, or -1. Each seat starts on its own stretch, which its cache holds, and then helps the others."""
    heads, count = shift[_HEADS], shift[_COUNT]
    while shift[_VISITED] < heads:
        victim = shift[_VICTIM]
        counter = pointer(_cells(shift[_BOARD]), _CLAIMED + victim * _LINE) if shift[_BOARD] else pointer(shift, _ALONE)
        item = count * victim // heads + _add(counter, 0, 1)
        if item < count * (victim + 1) // heads:
            return shift[_START] + item
        shift[_VICTIM] = victim + 1 if victim + 1 < heads else 0
        shift[_VISITED] += 1
    return -1


class _Claims(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("claims", types.int64)


@register_model(_Claims)
class _ClaimsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Claims) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@operation
def claimed(_: Any, shift: Any) -> Any:
    """Iterate over the items that this thread gets."""
    return _Claims()(shift), lambda c, b, _, v: v[0]


@lower_builtin("iternext", _Claims)
@iternext_impl(RefType.UNTRACKED)
def _next_claim(context: Any, builder: Any, _: Any, values: Any, result: Any) -> None:
    item = _call(context, builder, _claim, types.int64(_CELLS), values)
    result.set_valid(builder.icmp_signed(">=", item, _WORD(0)))
    result.yield_(item)


@inline
def finish(shift: Pointer, count: int) -> int:
    """On the calling thread, wait for the others and return the sum of everyone's `count`."""
    if not shift[_BOARD]:
        return count
    board = _cells(shift[_BOARD])
    if shift[_SEAT]:
        return _add(board, _RESULT, count)
    _add(board, _GATE, 1)
    while _peek(board, _INSIDE):
        _give_way()
    return count + board[_RESULT]


@operation
def seat_of(_: Any, crew: Any) -> Any:
    """This thread's number, below `n_threads`, to pick scratch space by."""
    return types.int64(types.int64), lambda c, b, _, v: b.and_(v[0], _WORD(_SEATS - 1))


@kernel
def _serve(cells: I64, crew: int, patience: int) -> None:
    board, seat, seen, idle = pointer(cells, 0), seat_of(crew), 0, 0
    while idle < patience:
        gate = _peek(board, _GATE)
        if gate & 1 and gate != seen:
            seen = gate
            _add(board, _INSIDE, 1)
            if _peek(board, _GATE) == gate and seat < board[_SIZE]:
                _enter(board[_ENTRY], board[_ARGUMENTS], crew)
                idle = 0
            _add(board, _INSIDE, -1)
        else:
            idle += 1
            _give_way()
    board[_AWAKE + seat] = 0


class _Crew(threading.local):
    """Each calling thread has its own board and helpers."""

    def __init__(self) -> None:
        raw = np.zeros(_CLAIMED + _SEATS * _LINE + _SEATS // 8, np.int64)
        self.board = raw[-raw.ctypes.data % _SEATS // 8 :]
        self.address, self.cells = self.board.ctypes.data, self.board.data

    def hire(self, size: int, wake: bool) -> int:
        cells = self.cells
        if 0 in cells[_AWAKE + 1 : _AWAKE + size]:
            if not wake:
                return 0
            _serve(self.board, self.address, 0)  # Load it on this thread, which a fork cannot leave holding a lock.
            for seat in range(1, size):
                if not cells[_AWAKE + seat]:
                    cells[_AWAKE + seat] = 1
                    with contextlib.suppress(RuntimeError):  # Python is shutting down.
                        threads.pool.submit(_serve, self.board, self.address + seat, _PATIENCE)
        cells[_SIZE] = size
        return self.address


_crew = _Crew()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Crew.__init__(_crew))


def crew_size(cost: float, n_threads: int) -> int:
    """How many threads a job of `cost` nanoseconds can use."""
    return min(n_threads, int(cost / _WORTH_A_SEAT), _SEATS) or 1


def run_shared(job: Kernel, size: int, item_cost: float, n_threads: int, *arguments: Any) -> int:
    """Run the kernel on items 0 to `size`, of about `item_cost` nanoseconds each, and return the sum of its counts."""
    cost = size * item_cost
    if cost < 2 * _WORTH_A_SEAT:
        return job(0, 0, size, *arguments)
    heads = min(crew_size(cost, n_threads), size)
    length, count = heads * max(1, int(_LONGEST_CALL / item_cost)), 0
    for start in range(0, size, length):
        crew = _crew.hire(heads, cost > _WORTH_WAKING) if heads > 1 else 0
        count += job(crew, start, min(size, start + length), *arguments)
    return count
