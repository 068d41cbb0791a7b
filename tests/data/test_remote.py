"""Rows that are sent to a scheduler's workers."""

import numpy as np
import pytest
from distributed import LocalCluster

import kentroid
from kentroid import cluster_table

X = np.random.default_rng(0).normal(size=(200, 3))
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1, "protocol": "tcp://"}


def test_a_worker_of_another_version_is_named(monkeypatch):
    with LocalCluster(n_workers=1, processes=True, **LOOPBACK) as cluster:
        monkeypatch.setattr(kentroid, "__version__", "9.9")
        with pytest.raises(ValueError, match=r"worker tcp://127.* has Kentroid 0\..* install version 9\.9"):
            cluster_table(X, 2, scheduler=cluster.scheduler_address)


def test_an_adaptive_cluster_may_start_with_no_workers():
    with LocalCluster(n_workers=0, processes=False, **LOOPBACK) as cluster:
        cluster.adapt(minimum=0, maximum=1, interval="100ms", wait_count=50)
        assert cluster_table(X, 2, scheduler=cluster.scheduler_address).sizes.sum() == 200
