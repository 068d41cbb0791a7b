"""Lets waiting threads join a running kernel, without the GIL.

Handing a Python task to a sleeping thread takes about 70 µs, which is longer than a whole iteration on mid-sized
data. So after a job the helpers watch a shared board for a moment, and call the next kernel posted there with the
same arguments. Such a kernel takes `team, start, stop` first, is launched by `run_shared`, and has this form:

    work_state = begin(team, start, stop)
    for item in claimed(work_state):
        ...
    return finish(work_state, count)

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
from kentroid.kernels.numba_internals import emit_call
from kentroid.kernels.simd import Pointer, call_llvm, operation, pointer

_MOST_THREADS = (
    512  # The most threads. `team` is the board's address plus the thread's thread, or 0 for the caller alone.
)
_LINE = 16  # Cells that different threads write lie this far apart.
_GATE, _ENTRY, _ARGUMENTS, _SIZE = range(4)  # The gate counts up, and is odd while a job is open.
_INSIDE, _RESULT = _LINE, _LINE + 1
_AWAKE = 2 * _LINE
_CLAIMED = _AWAKE + _MOST_THREADS
_BOARD, _THREAD, _WORKERS, _START, _COUNT, _VICTIM, _VISITED, _ALONE = range(8)  # One thread's work state.

_PATIENCE = 4000  # Looks at the board before a helper leaves: about a millisecond.
_WORTH_A_THREAD = 4_000  # Nanoseconds of work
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
def _enter(_: Any, entry: Any, arguments: Any, team: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> None:
        builder.call(builder.inttoptr(values[0], _ENTRY_TYPE.as_pointer()), values[1:])

    return types.void(types.int64, types.int64, types.int64), emit


def _entry_point(function: Any, saved_type: Any) -> Any:
    """A function of (address of the saved arguments, team) that calls the kernel."""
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
def begin(_: Any, team: Any, start: Any, stop: Any) -> Any:
    """Start this thread's work on items `start` to `stop`. On the calling thread, also post the kernel."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        function = builder.function
        function.attributes.add("noinline")
        saved = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, function.args[3:]))
        work_state = cgutils.alloca_once(builder, _WORD, 8)
        addresses = [builder.ptrtoint(p, _WORD) for p in (_entry_point(function, saved.type.pointee), saved)]
        emit_call(context, builder, _open, (_CELLS, *[types.int64] * 5), [work_state, *values, *addresses])
        return work_state

    return _CELLS(types.int64, types.int64, types.int64), emit


@inline
def _open(work_state: Pointer, team: int, start: int, stop: int, entry: int, arguments: int) -> None:
    thread = team % _MOST_THREADS
    board = _cells(team - thread)
    work_state[_BOARD], work_state[_THREAD], work_state[_WORKERS] = team - thread, thread, board[_SIZE] if team else 1
    work_state[_START], work_state[_COUNT], work_state[_VICTIM], work_state[_VISITED], work_state[_ALONE] = (
        start,
        stop - start,
        thread,
        0,
        0,
    )
    if team and not thread:
        for other in range(board[_SIZE]):
            board[_CLAIMED + other * _LINE] = 0
        board[_ENTRY], board[_ARGUMENTS], board[_RESULT] = entry, arguments, 0
        _add(board, _GATE, 1)


@inline
def _claim(work_state: Pointer) -> int:
    """The next item, or -1. Each thread starts on its own stretch, which its cache holds, and then helps the others."""
    n_workers, count = work_state[_WORKERS], work_state[_COUNT]
    while work_state[_VISITED] < n_workers:
        victim = work_state[_VICTIM]
        counter = (
            pointer(_cells(work_state[_BOARD]), _CLAIMED + victim * _LINE)
            if work_state[_BOARD]
            else pointer(work_state, _ALONE)
        )
        item = count * victim // n_workers + _add(counter, 0, 1)
        if item < count * (victim + 1) // n_workers:
            return work_state[_START] + item
        work_state[_VICTIM] = victim + 1 if victim + 1 < n_workers else 0
        work_state[_VISITED] += 1
    return -1


class _Claims(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("claims", types.int64)


@register_model(_Claims)
class _ClaimsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Claims) -> None:
        super().__init__(manager, kind, _WORD.as_pointer())


@operation
def claimed(_: Any, work_state: Any) -> Any:
    """Iterate over the items that this thread gets."""
    return _Claims()(work_state), lambda c, b, _, v: v[0]


@lower_builtin("iternext", _Claims)
@iternext_impl(RefType.UNTRACKED)
def _next_claim(context: Any, builder: Any, _: Any, values: Any, result: Any) -> None:
    item = emit_call(context, builder, _claim, (_CELLS,), values)
    result.set_valid(builder.icmp_signed(">=", item, _WORD(0)))
    result.yield_(item)


@inline
def finish(work_state: Pointer, count: int) -> int:
    """On the calling thread, wait for the others and return the sum of everyone's `count`."""
    if not work_state[_BOARD]:
        return count
    board = _cells(work_state[_BOARD])
    if work_state[_THREAD]:
        return _add(board, _RESULT, count)
    _add(board, _GATE, 1)
    while _peek(board, _INSIDE):
        _give_way()
    return count + board[_RESULT]


@operation
def thread_id(_: Any, team: Any) -> Any:
    """This thread's number, below `n_threads`, to pick scratch space by."""
    return types.int64(types.int64), lambda c, b, _, v: b.and_(v[0], _WORD(_MOST_THREADS - 1))


@kernel
def _serve(cells: I64, team: int, patience: int) -> None:
    board, thread, seen, idle = pointer(cells, 0), thread_id(team), 0, 0
    while idle < patience:
        gate = _peek(board, _GATE)
        if gate & 1 and gate != seen:
            seen = gate
            _add(board, _INSIDE, 1)
            if _peek(board, _GATE) == gate and thread < board[_SIZE]:
                _enter(board[_ENTRY], board[_ARGUMENTS], team)
                idle = 0
            _add(board, _INSIDE, -1)
        else:
            idle += 1
            _give_way()
    board[_AWAKE + thread] = 0


class _Team(threading.local):
    """Each calling thread has its own board and helpers."""

    def __init__(self) -> None:
        raw = np.zeros(_CLAIMED + _MOST_THREADS * _LINE + _MOST_THREADS // 8, np.int64)
        self.board = raw[-raw.ctypes.data % _MOST_THREADS // 8 :]
        self.address, self.cells = self.board.ctypes.data, self.board.data

    def gather(self, size: int, wake: bool) -> int:
        cells = self.cells
        if 0 in cells[_AWAKE + 1 : _AWAKE + size]:
            if not wake:
                return 0
            _serve(self.board, self.address, 0)  # Load it on this thread, which a fork cannot leave holding a lock.
            for thread in range(1, size):
                if not cells[_AWAKE + thread]:
                    cells[_AWAKE + thread] = 1
                    with contextlib.suppress(RuntimeError):  # Python is shutting down.
                        threads.pool.submit(_serve, self.board, self.address + thread, _PATIENCE)
        cells[_SIZE] = size
        return self.address


_team = _Team()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Team.__init__(_team))


def team_size(cost: float, n_threads: int) -> int:
    """How many threads a job of `cost` nanoseconds can use."""
    return min(n_threads, int(cost / _WORTH_A_THREAD), _MOST_THREADS) or 1


def run_shared(job: Kernel, size: int, item_cost: float, n_threads: int, *arguments: Any) -> int:
    """Run the kernel on items 0 to `size`, of about `item_cost` nanoseconds each, and return the sum of its counts."""
    cost = size * item_cost
    if cost < 2 * _WORTH_A_THREAD:
        return job(0, 0, size, *arguments)
    n_workers = min(team_size(cost, n_threads), size)
    length, count = n_workers * max(1, int(_LONGEST_CALL / item_cost)), 0
    for start in range(0, size, length):
        team = _team.gather(n_workers, cost > _WORTH_WAKING) if n_workers > 1 else 0
        count += job(team, start, min(size, start + length), *arguments)
    return count
