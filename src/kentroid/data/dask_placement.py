"""Blocks that live on Dask workers. Each worker thread holds a share of them, with their codes and bounds."""

import asyncio
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Task, TaskRef
from dask.utils import SerializableLock
from distributed import Client, Future

from kentroid.data.arrays import checked_weights, dense_rows, refuse_weightless
from kentroid.data.block import Block
from kentroid.data.placement import Layout, Placement, T, Wrap
from kentroid.data.streamed import state_bytes

_FAN_IN = 8
_MOST_RELOADS = 3
_SHORT_PASS = 1.0  # Seconds. Below this, the 10 ms that it takes to schedule tasks is worth saving.
_SHARES_IN_MEMORY = 8  # Dask spills whole shares, so at least this many must fit in a worker thread's memory.


class Chunk(NamedTuple):
    """Rows on the cluster. In `Share`, the futures have become their arrays."""

    first: int
    n_rows: int
    rows: Any
    weights: Any


class Share:
    """The blocks behind one task. If Dask moves or spills it, only the rows go, and the blocks catch up later."""

    def __init__(self, wrap: Wrap, n_threads: int, firsts: Sequence[int], *arrays: Any) -> None:
        self._blocks, self._size, self._lock = [], 0, SerializableLock()
        for first, given, weights in zip(firsts, arrays[::2], arrays[1::2], strict=True):
            rows = dense_rows(given, n_threads)
            opener = partial(wrap, rows, checked_weights(weights, len(rows), whole=False), n_threads)
            self._blocks.append(Block(first, len(rows), opener))
            self._size += rows.nbytes + len(rows) * state_bytes(rows) // 2

    def __sizeof__(self) -> int:
        return self._size

    def ask(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        with self._lock:  # The task of an interrupted pass may still be running.
            return reduce(merge, map(question, self._blocks))


class DaskPlacement(Placement):
    """`load` puts the rows on the workers. It is called again if they lose rows that Dask cannot recompute."""

    def __init__(self, client: Client, load: Callable[[], list[Chunk]], layout: Layout) -> None:
        super().__init__(layout)
        self._client, self._load = client, load
        self._last_pass: float = np.inf  # Its seconds, where there are few enough shares to ask them all by call.
        if self._share_out():
            refuse_weightless(self.total_weight())
        elif not self.objective.changes_rows:
            self._total_weight = float(self.n_rows)

    def ask(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        began = time.monotonic()
        answers = self._last_pass < _SHORT_PASS and self._by_call(question, merge)
        answers = answers or self._by_tasks(question, merge)
        self._last_pass = time.monotonic() - began if self._few else np.inf
        return reduce(merge, answers)

    def _by_call(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> list[T]:
        """One call to every worker. After any trouble there are no answers, and tasks recover or report it."""
        client, keys = self._client, [share.key for share in self._shares]
        with suppress(Exception):
            replies = client.sync(client.run, _ask_held, keys, question, merge, callback_timeout=3 * _SHORT_PASS)
            answers = {key: answer for reply in replies.values() for key, answer in reply.items()}
            return [answers[key] for key in keys]
        return []

    def _by_tasks(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> list[T]:
        for _ in range(_MOST_RELOADS):
            try:
                return self._run_tree(question, merge)
            except CancelledError:
                if self._client.status != "running":
                    raise
                self._share_out()
        return self._run_tree(question, merge)

    def _run_tree(self, question: Callable[[Block], T], merge: Callable[[T, T], T]) -> list[T]:
        graph: dict[Any, Task] = {}
        token = uuid.uuid4().hex

        def add(name: str, function: Callable[..., Any], *arguments: Any) -> TaskRef:
            key = f"kentroid-{name}-{token}", len(graph)
            graph[key] = Task(key, function, *arguments)
            return TaskRef(key)

        # Among many tasks the centres spread from worker to worker. For a few, that extra step costs more.
        asked = add("question", _itself, question) if len(self._shares) > _FAN_IN else question
        answers = [add("pass", Share.ask, share, asked, merge) for share in self._shares]
        while len(answers) > _FAN_IN:  # The driver is the root of the tree.
            groups = [answers[first : first + _FAN_IN] for first in range(0, len(answers), _FAN_IN)]
            answers = [add("merge", _merged, merge, *group) for group in groups]
        # The last pass's futures go only now. The message that frees them would otherwise hold up this graph.
        self._pending = self._client.get(graph, [answer.key for answer in answers], sync=False)
        return self._client.gather(self._pending)

    def _share_out(self) -> bool:
        """Group the chunks into shares. Returns whether they have weights."""
        client = self._client
        self._shares: list[Future] = []
        chunks = [chunk for chunk in self._load() if chunk.n_rows]
        if not chunks:
            raise ValueError("Expected a table with at least one row, but every chunk is empty.")
        self.n_rows = sum(chunk.n_rows for chunk in chunks)
        workers = client.scheduler_info(n_workers=-1)["workers"]
        homes = client.who_has([chunk.rows for chunk in chunks])
        for address, held in _balanced(
            chunks, homes, {name: info["nthreads"] for name, info in workers.items()}
        ).items():
            n_threads, memory = workers[address]["nthreads"], workers[address]["memory_limit"] or np.inf
            held_bytes = sum(chunk.n_rows for chunk in held) * self.n_features * self.dtype.itemsize
            count = min(len(held), n_threads * (1 + int(held_bytes * _SHARES_IN_MEMORY / memory)))
            for own in (held[start::count] for start in range(count)):
                arrays = [array for chunk in own for array in (chunk.rows, chunk.weights)]
                arguments = self.wrap, -(-n_threads // count), [chunk.first for chunk in own], *arrays
                placed = {"workers": [address], "allow_other_workers": True}
                self._shares.append(
                    client.submit(Share, *arguments, key=f"kentroid-share-{uuid.uuid4().hex}", **placed)
                )
        self._few, self._last_pass = max(len(workers), len(self._shares)) <= _FAN_IN, np.inf
        return chunks[0].weights is not None


def _balanced(chunks: list[Chunk], homes: Any, threads: dict[str, int]) -> dict[str, list[Chunk]]:
    """Give each worker rows in proportion to its threads. A chunk stays where it is unless that worker is full."""
    rows_per_thread = sum(chunk.n_rows for chunk in chunks) / sum(threads.values())
    room = {address: count * rows_per_thread for address, count in threads.items()}
    held, homeless = defaultdict(list), []

    def place(chunk: Chunk, address: str) -> None:
        held[address].append(chunk)
        room[address] -= chunk.n_rows

    for chunk in sorted(chunks, key=lambda chunk: -chunk.n_rows):
        if roomy := [address for address in homes[chunk.rows.key] if room.get(address, 0) > chunk.n_rows / 2]:
            place(chunk, roomy[0])
        else:
            homeless.append(chunk)
    for chunk in homeless:
        place(chunk, max(room, key=room.__getitem__))
    return held


async def _ask_held(keys: list[str], question: Any, merge: Any, dask_worker: Any) -> dict[str, Any]:
    """Ask the shares that this worker holds, on the threads that run its tasks."""
    held, run = [key for key in keys if key in dask_worker.data], asyncio.get_running_loop().run_in_executor
    answers = [run(dask_worker.executor, dask_worker.data[key].ask, question, merge) for key in held]
    return dict(zip(held, await asyncio.gather(*answers), strict=True))


def _itself(value: T) -> T:
    return value


def _merged(merge: Callable[[T, T], T], *answers: T) -> T:
    return reduce(merge, answers)
