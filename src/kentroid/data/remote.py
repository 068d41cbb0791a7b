"""Rows on this machine, sent once to the workers of a Dask scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from distributed import Client
from distributed.comm import get_address_host_port

import kentroid
from kentroid.data.arrays import checked_table, checked_weights
from kentroid.data.dask_placement import Chunk, DaskPlacement
from kentroid.data.opening import host_layout
from kentroid.kernels.threads import usable_threads
from kentroid.rows.objective import OBJECTIVES
from kentroid.rows.protocol import Rows

_PATIENCE = 30  # Seconds to wait for the scheduler, and for its first worker.
_CHUNK_BYTES = 1 << 25


@contextmanager
def on_scheduler(address: str, X: np.ndarray, weights: Any, metric: str, n_threads: int | None) -> Iterator[Rows]:
    """The rows, for as long as the connection lasts."""
    X = checked_table(X)
    weights = checked_weights(weights, len(X))
    layout = host_layout(X.shape[1], X.dtype, usable_threads(n_threads), OBJECTIVES[metric])
    try:
        get_address_host_port(address)  # A client that is given no proper address hangs as it closes.
    except ValueError:
        raise ValueError(f"a scheduler's address looks like tcp://10.0.0.1:8786, not {address!r}") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot reach a Dask scheduler at {address}; is `dask scheduler` running there?") from error
    with client:
        yield DaskPlacement(client, partial(_scatter, client, X, weights), layout)


def _check_versions(client: Client) -> None:
    """A worker dies of a task that it cannot unpickle, so this one refers to nothing of Kentroid's."""

    def installed() -> str | None:
        from importlib import import_module, util

        return import_module("kentroid").__version__ if util.find_spec("kentroid") else None

    for address, version in client.run(installed).items():
        if version != kentroid.__version__:
            has = f"Kentroid {version}" if version else "no Kentroid"
            raise ValueError(f"the Dask worker {address} has {has}; install version {kentroid.__version__} on them all")


def _scatter(client: Client, X: np.ndarray, weights: np.ndarray | None) -> list[Chunk]:
    demand = client.submit(int, pure=False)  # An adaptive cluster starts a worker only once it has work.
    try:
        client.wait_for_workers(1, _PATIENCE)
    except TimeoutError as error:
        raise ValueError("the Dask scheduler has no workers; start some with `dask worker`") from error
    demand.cancel()
    _check_versions(client)
    threads = client.nthreads()
    length = max(1, min(_CHUNK_BYTES // X[0].nbytes, -(-len(X) // sum(threads.values()))))
    homes, chunks = cycle([address for address, count in threads.items() for _ in range(count)]), []
    for first in range(0, len(X), length):
        rows = np.ascontiguousarray(X[first : first + length])
        send = partial(client.scatter, workers=[next(homes)], hash=False)
        own = None if weights is None else send(weights[first : first + length])
        chunks.append(Chunk(first, len(rows), send(rows), own))
    return chunks
