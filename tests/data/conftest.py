import dask
import pytest
from distributed import Client, LocalCluster

# A busy or suspended machine must not pass for a dead worker.
PATIENT = {"distributed.scheduler.worker-ttl": None, "distributed.comm.timeouts.connect": "600s"}


@pytest.fixture(scope="session")
def cluster():
    """A scheduler and two worker processes on loopback."""
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "silence_logs": 60}
    with dask.config.set(PATIENT), LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as found:
        yield found


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client
