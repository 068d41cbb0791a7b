"""Streaming and Dask, beside Kentroid in memory and beside dask-ml.

    python benchmarks/scale.py stream FOLDER    a file in the page cache, streamed and in memory
    python benchmarks/scale.py huge FOLDER      an 8 GB file under a limit of 1 GB, also from the command line
    python benchmarks/scale.py dask FOLDER      4M x 32 on two workers, beside dask-ml
    python benchmarks/scale.py growth FOLDER    1 and 10 times the rows on two workers
    python benchmarks/scale.py birch FOLDER     the default fit on birch1.data.gz and birch1.labels.gz in FOLDER

Files that are missing from FOLDER are made there and left for the next run; `--prepare` only makes them.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import workloads
from harness import Contenders, best_time, print_row

from kentroid import KMeans

K, ITERATIONS, CHUNK = 64, 20, 500_000
ONCE = 1e-9  # A time budget that allows one run.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
STREAMED = {  # name: (a function that makes the rows, k, the limit)
    "blobs 4M × 32": (lambda: np.concatenate([chunk(seed) for seed in range(8)]), K, "200MB"),
    "map 16M × 2": (lambda: workloads.blobs(16_000_000, 2, 100, 30.0, np.float64), 100, "200MB"),
    "table 4M × 16": (lambda: workloads.blobs(4_000_000, 16, 25, 1.0, np.float64), 10, "200MB"),
    "embeddings 300k × 768": (lambda: workloads.embeddings(300_000, 768), 256, "500MB"),
}


def chunk(seed):
    """500,000 × 32 of 100 overlapping groups, which are the same for every seed."""
    means, rng = np.random.default_rng(0).normal(size=(100, 32)).astype(np.float32), np.random.default_rng([1, seed])
    return means[rng.integers(0, 100, CHUNK)] + rng.standard_normal((CHUNK, 32), np.float32)


def lloyd(X, start, estimator=KMeans, **options):
    return estimator(len(start), init=start.copy(), max_iter=ITERATIONS, tol=0, **options).fit(X)


@contextlib.contextmanager
def peak_memory(pid):
    """Yields the peak so far of a process's private megabytes, in a list. Mapped files are not private."""
    peaks, done, process = [0.0], threading.Event(), psutil.Process(pid)

    def watch():
        with contextlib.suppress(psutil.Error):
            while not done.wait(0.02):
                now = process.memory_info()
                peaks[0] = max(peaks[0], (now.rss - now.shared) / 1e6)

    threading.Thread(target=watch, daemon=True).start()
    yield peaks
    done.set()


def time_file(path, k, limit, repeats):
    """Without a limit, the rows are loaded first, and that is not timed."""
    X = np.load(path, mmap_mode="r" if limit else None)
    start = workloads.start(np.asarray(X[:100_000]), k)
    lloyd(X[:20_000], start)
    X.reshape(-1)[::512].max()  # Brings the file into the page cache.
    return min(best_time(lambda: lloyd(X, start, memory_limit=limit or np.inf).inertia_, ONCE) for _ in range(repeats))


def compare_streamed(contenders, name, path, k, limit, repeats):
    whole, expected = contenders.run("in memory", time_file, path, k, None, repeats)
    with peak_memory(contenders.run("streamed", os.getpid)) as peaks:
        seconds, sse = contenders.run("streamed", time_file, path, k, limit, repeats)
    assert np.isclose(sse, expected, rtol=1e-6)
    print_row(f"{name}, k={k}", limit, whole, seconds, seconds / whole, f"{peaks[0]:.0f}")


def print_streamed_header():
    print_row("Data", "Limit", "In memory, s", "Streamed, s", "Ratio", "Private MB", header=True)


def stream(folder, prepare):
    print_streamed_header()
    contenders = Contenders()
    for name, (make, k, limit) in STREAMED.items():
        if not (path := folder / f"{name.split()[0]}.npy").exists():
            np.save(path, make())
        if not prepare:
            compare_streamed(contenders, name, path, k, limit, 3)


def huge(folder, prepare):
    if not (path := folder / "huge.npy").exists():
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (125 * CHUNK, 32)}
            np.lib.format.write_array_header_1_0(file, header)
            file.writelines(chunk(seed).data for seed in range(125))
    if prepare:
        return
    print_streamed_header()
    compare_streamed(Contenders(), "blobs 62.5M × 32", path, K, "1GB", 1)
    arguments = ["fit", str(path), "-k", str(K), "--memory", "1GB", "--out", str(folder / "labels.npy")]
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "kentroid", *arguments], stdout=subprocess.DEVNULL)
    with peak_memory(process.pid) as peaks:
        assert process.wait() == 0
    print(f"\nkentroid fit: {time.perf_counter() - began:.1f} s, {peaks[0]:.0f} MB private")


@contextlib.contextmanager
def two_workers():
    """Yields the address of a scheduler with two one-thread workers, each in a process of its own."""
    from distributed import Client

    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        common += ["--scheduler-file", f"{folder}/address"]
        worker = ["worker", "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
        for role in (["scheduler", "--port", "0"], worker, worker):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *role, *common],
                stderr=subprocess.DEVNULL,
                env=os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
        with Client(scheduler_file=f"{folder}/address") as client:
            client.wait_for_workers(2)
            yield client.scheduler.address


def persisted(n_chunks):
    import dask
    import dask.array as da
    from distributed import wait
    from scale import chunk  # By a name that the workers can import.

    parts = [da.from_delayed(dask.delayed(chunk)(seed), (CHUNK, 32), np.float32) for seed in range(n_chunks)]
    X = da.concatenate(parts).persist()
    wait(X)
    return X


def dask(_folder, _prepare):
    from dask_ml.cluster import KMeans as Peer
    from distributed import Client

    rows = np.concatenate([chunk(seed) for seed in range(8)])
    start = workloads.start(rows, K)
    whole, expected = best_time(lambda: lloyd(rows, start), 2.5)
    print_row("Fit", "Seconds", "Over Kentroid on Dask", header=True)
    with two_workers() as address, Client(address):
        X = persisted(8)
        lloyd(X[:: len(rows) // 20_000], start)
        seconds, model = best_time(lambda: lloyd(X, start), 3)
        assert np.array_equal(model.labels_.compute(), expected.labels_)
        print_row("Kentroid on Dask", seconds, 1.0)
        print_row("Kentroid in memory", whole, whole / seconds)
        lloyd(X[:: len(rows) // 20_000], start, Peer)
        other, _ = best_time(lambda: lloyd(X, start, Peer))
        print_row("dask-ml", other, other / seconds)


def time_driver(address, n_chunks):
    """For 20 iterations and for a default fit: the seconds, the passes, and the bytes through the driver's sockets."""
    from distributed import Client
    from tornado.iostream import IOStream

    from kentroid.data.dask_placement import DaskPlacement

    counts = {"bytes": 0, "passes": 0}

    def count(owner, name, what, amount):
        original = getattr(owner, name)

        def counted(*arguments):
            result = original(*arguments)
            counts[what] += amount(result)
            return result

        setattr(owner, name, counted)

    count(IOStream, "write_to_fd", "bytes", int)
    count(IOStream, "read_from_fd", "bytes", lambda size: size or 0)
    count(DaskPlacement, "ask", "passes", lambda _: 1)
    with Client(address):
        X, start, results = persisted(n_chunks), workloads.start(chunk(0), K), []
        KMeans(K, random_state=0).fit(X[:50_000])
        for job in (lambda: lloyd(X, start), lambda: KMeans(K, random_state=0).fit(X)):
            counts.update(bytes=0, passes=0)
            results.append((best_time(job, ONCE)[0], counts["passes"], counts["bytes"] / 1e6))
    return results


def growth(_folder, _prepare):
    print_row("Rows", "Fit", "Seconds", "Passes", "Driver's traffic, MB", "Driver's private MB", header=True)
    with two_workers() as address:
        for n_chunks in (8, 80):
            driver = Contenders()
            with peak_memory(driver.run("driver", os.getpid)) as peaks:
                results = driver.run("driver", time_driver, address, n_chunks)
            driver.pop("driver").shutdown()
            for name, (seconds, passes, traffic) in zip(("20 iterations", "default"), results, strict=True):
                print_row(f"{n_chunks // 2}M", name, seconds, str(passes), traffic, f"{peaks[0]:.0f}")


def birch(folder, _prepare):
    import dask.array as da
    from distributed import Client

    X, truth = np.loadtxt(folder / "birch1.data.gz"), np.loadtxt(folder / "birch1.labels.gz")
    means = np.array([X[truth == label].mean(axis=0) for label in np.unique(truth)])
    print_row("Placement", "Seeds on which all 100 clusters get their own centre", header=True)
    with two_workers() as address, Client(address):
        for name, rows, limit in (("streamed", X, "2MB"), ("Dask", da.from_array(X, (12_500, 2)), None)):
            models = [KMeans(100, random_state=seed, memory_limit=limit).fit(rows) for seed in range(10)]
            print_row(name, f"{sum(len(set(model.predict(means))) == 100 for model in models)} of 10")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (stream, huge, dask, growth, birch)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--prepare", action="store_true")
    given = parser.parse_args()
    jobs[given.job](given.folder, given.prepare)
