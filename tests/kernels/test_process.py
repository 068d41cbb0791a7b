"""Threads, forks, interrupts, memory and the cache of compiled code."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from kentroid import KMeans
from kentroid.containers import container_cores
from kentroid.kernels.threads import usable_threads

SHAPES = [(70_000, 2, 40), (50_000, 12, 6), (20_000, 24, 150), (5_000, 140, 70)]


def fingerprint(shape, n_threads=2, dtype=np.float32):
    n, d, k = shape
    X = naive.blobs(n, d, 30, spread=2.0, dtype=dtype)
    weights = np.random.default_rng(0).random(n)
    model = KMeans(k, random_state=0, max_iter=12, n_threads=n_threads).fit(X, sample_weight=weights)
    return model.cluster_centers_.tobytes(), model.labels_.tobytes(), model.inertia_, model.score(X)


@pytest.mark.parametrize("shape", SHAPES)
def test_results_have_the_same_bits_for_any_thread_count(shape):
    assert len({fingerprint(shape, n_threads, np.float64) for n_threads in (1, 2, 3, 16)}) == 1


def test_fits_work_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fingerprint, SHAPES * 2)) == [fingerprint(shape) for shape in SHAPES] * 2


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here.")
def test_fits_work_after_a_fork():
    expected = fingerprint(SHAPES[0])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fingerprint, [SHAPES[0]]).get(600) == expected


@pytest.fixture
def interruptible():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # Background jobs ignore it.
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_stops_a_fit_and_leaves_the_threads_usable(interruptible):
    X, iterations = naive.blobs(100_000, 32, 1), []

    def interrupt_soon(iteration, *_):
        iterations.append(iteration)
        if iteration == 1:
            threading.Timer(0.001, signal.raise_signal, [signal.SIGINT]).start()

    with pytest.raises(KeyboardInterrupt):
        KMeans(256, init=X[:256], tol=0, callback=interrupt_soon).fit(X)
    assert len(iterations) < 100
    assert fingerprint(SHAPES[2]) == fingerprint(SHAPES[2], n_threads=1)


def test_the_thread_count_follows_the_parameter_then_the_environment(monkeypatch):
    monkeypatch.setattr("kentroid.kernels.threads._openmp_libraries", list)
    monkeypatch.setattr("kentroid.kernels.threads._quota", tuple)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 4, 6}, raising=False)
    for value, expected in [("", 4), ("3", 3), ("2,1", 2), ("64", 4), ("0", 4), ("many", 4)]:
        monkeypatch.setenv("OMP_NUM_THREADS", value)
        assert (usable_threads(), usable_threads(5)) == (expected, 5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(400_000, 2, 50), (400_000, 5, 50), (200_000, 8, 700), (100_000, 40, 5), (60_000, 128, 200), (30_000, 300, 9)],
)
def test_extra_memory_stays_within_its_bound(n, d, k, dtype):
    X = naive.blobs(n, d, 5, spread=300.0, dtype=dtype)  # Tight, far groups need the larger, 16-bit codes.
    model = KMeans(k, init=X[:k], max_iter=6, n_threads=2)
    model.fit(X[: 5 * k])
    tracemalloc.start()
    model.fit(X).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= (X.nbytes / 2 if d >= 128 else 1.25 * X.nbytes + 32 * n) + 12 * k * (d + 32) * 8


ONE_KERNEL = """
import numpy as np
from kentroid.kernels import exact, jit

jit.Kernel.unloaded[:] = [exact.labelled_distances]
out = np.empty(1)
exact.labelled_distances(exact.as_bytes(np.ones((1, 3))), 0, np.zeros(1, np.int32), np.zeros((1, 3)), out)
print(out[0], "compiled" if jit._announce.cache_info().misses else "loaded")
"""


def test_compiled_code_is_kept_and_a_useless_cache_is_no_obstacle(tmp_path):
    def run(folder):
        environment = {"NUMBA_CACHE_DIR": str(folder), "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"}
        return subprocess.check_output([sys.executable, "-c", ONE_KERNEL], env=os.environ | environment, text=True)

    assert [run(tmp_path), run(tmp_path)] == ["3.0 compiled\n", "3.0 loaded\n"]
    [code], [index] = tmp_path.rglob("*.nbc"), tmp_path.rglob("*.nbi")
    damaged = bytearray(code.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    code.write_bytes(damaged)
    assert run(tmp_path) == "3.0 compiled\n"
    index.write_bytes(b"")
    assert [run(tmp_path), run(tmp_path)] == ["3.0 compiled\n", "3.0 loaded\n"]
    assert run(index / "not a folder") == "3.0 compiled\n"


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"proc/self/cgroup": "0::/pod/box", "pod/box/cpu.max": "max 100000", "pod/cpu.max": "150000 100000"}, [2]),
        ({"proc/self/cgroup": "4:cpu,cpuacct:/", "cpu,cpuacct/cpu.cfs_quota_us": "50000"}, [1]),
        ({"proc/self/cgroup": "4:cpu,cpuacct:/", "cpu,cpuacct/cpu.cfs_quota_us": "-1"}, []),
    ],
)
def test_a_containers_quota_counts_as_cores(tmp_path, files, cores):
    for name, text in (files | {"cpu,cpuacct/cpu.cfs_period_us": "100000"}).items():
        path = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert list(container_cores(tmp_path)) == cores


def test_threadpoolctl_limits_the_threads():
    usual = usable_threads()
    with threadpool_limits(1):
        assert (usable_threads(), usable_threads(3)) == (1, 3)
    assert usable_threads() == usual


def test_numba_without_its_compiler_gets_one_line():
    command = [sys.executable, "-m", "kentroid", "fit", "-", "-k", "2"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, input="a,b\n1.5,2\n3,7\n", env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "NUMBA_DISABLE_JIT" in done.stderr
