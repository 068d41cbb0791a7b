"""How close the dense kernels come to one core's limits, and what compiling, memory and Ctrl-C cost."""

import argparse
import collections
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from functools import partial
from unittest import mock

import numpy as np
import workloads
from harness import best_time, print_row
from numpy import float32
from sklearn import clone

from kentroid import KMeans
from kentroid.data.opening import open_rows
from kentroid.kernels import jit, target
from kentroid.kernels.reductions import total
from kentroid.kernels.simd import fma, load, splat
from kentroid.rows import dense

LANES = target.REGISTER_LANES * target.REGISTERS // 2


@jit.kernel
def multiply_adds(factor: jit.F32, count: int) -> float:
    sums = splat(1, float32, LANES)
    values = load(factor, 0, LANES)
    for _ in range(count):
        sums = fma(sums, factor[0], values)
    return total(sums)


@jit.kernel
def read_all(values: jit.F32) -> float:
    sums = splat(0, float32, 64)
    for at in range(0, values.size, 64):
        sums += load(values, at, 64)
    return total(sums)


def kernel_seconds(job):
    """The least time that `job` spent in each kernel, over three runs."""
    call, runs = jit.Kernel.__call__, []

    def timed(kernel, *arguments):
        began, result = time.perf_counter(), call(kernel, *arguments)
        runs[-1][kernel.function.__name__] += time.perf_counter() - began
        return result

    with mock.patch.object(jit.Kernel, "__call__", timed):
        for _ in range(3):
            runs.append(collections.Counter())
            job()
    return {name: min(run[name] for run in runs) for name in runs[-1]}


def run_job(job, X, centers):
    rows = open_rows(X, n_threads=1)
    return rows.assignment().assign(centers) if job == "assign" else getattr(rows, job)(centers)


def roofline():
    factor, memory = np.linspace(0.5, 0.9, LANES, dtype=float32), np.ones(1 << 27, float32)
    multiply_adds(factor, 1)  # Compile.
    peak = 1e6 * LANES / best_time(lambda: multiply_adds(factor, 1_000_000), 0.1)[0]
    bandwidth = memory.nbytes / best_time(lambda: read_all(memory), 0.1)[0]
    print(f"One core: {peak / 1e9:.0f} G float32 multiply-adds and {bandwidth / 1e9:.0f} GB read, a second.\n")
    print_row("Kernel", "n × d, k", "Bound by", "Share of the limit", header=True)
    # An integer instruction does two or four products in a lane, and issues as often as a float32 one.
    for title, kernel, job, method, (n, d, k), products in [
        ("Rows in lanes", "assign_blocks", "predict", "narrow", (100_000, 32, 256), 1),
        ("Rows in lanes, with copying", "assign_blocks", "predict", "narrow", (4_000_000, 16, 4), 0),
        ("16-bit panels", "assign_panels", "predict", "wide", (100_000, 48, 1024), 2),
        ("8-bit panels", "assign_panels", "predict", "wide", (20_000, 768, 1024), 4 if target.BYTE_DOT else 2),
        ("All distances", "single_distances", "transform", "wide", (10_000, 768, 1024), 1),
        ("Rounding to integers", "encode", "predict", "wide", (100_000, 768, 4), 0),
        ("Sums", "update_sums", "assign", "wide", (100_000, 768, 16), 0),
        ("Exact distances", "labelled_distances", "sse", "wide", (100_000, 768, 4), 0),
    ]:
        X = workloads.blobs(n, d, k, 5.0, float32)
        centers = (5.0 * np.random.default_rng(0).normal(size=(k, d))).round()  # The blobs' own.
        with mock.patch.object(dense, "choose_method", return_value=method):
            seconds = kernel_seconds(partial(run_job, job, X, centers))[kernel]
        least = n * d * k / products / peak if products else X.nbytes / bandwidth
        print_row(title, f"{n:,} × {d}, {k}", "arithmetic" if products else "memory", f"{least / seconds:.0%}")


def memory():
    print_row("Workload", "Extra memory over the input", "At ten times the rows", "Time at ten times", header=True)
    for name in ("map", "table", "patches48", "patches192"):
        make, k = workloads.WORKLOADS[name]
        X, shares, times = make(), [], []
        model = KMeans(k, init=workloads.start(X, k), max_iter=20, tol=0)
        for rows in (X, np.tile(X, (10, 1))):
            tracemalloc.start()
            times.append(best_time(lambda rows=rows, model=model: clone(model).fit(rows))[0])
            shares.append(f"{tracemalloc.get_traced_memory()[1] / rows.nbytes:.2f}×")
            tracemalloc.stop()
        print_row(name, *shares, f"{times[1] / times[0]:.1f}×")


def compiling():
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := os.path.join(folder, "rows.npy"), workloads.blobs(500, 4, 3, 5.0, np.float64))
        command, times = [sys.executable, "-m", "kentroid", "fit", path], []
        for _ in range(2):
            began = time.perf_counter()
            subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": folder}, check=True, capture_output=True)
            times.append(time.perf_counter() - began)
    print(f"The first `kentroid fit` takes {times[0]:.1f} s, and the second {times[1]:.1f} s.")


def huge():
    """More than 2³¹ cells, which takes 12 GB."""
    X = np.tile(workloads.blobs(100_000, 128, 40, 1.0, float32), (170, 1))
    model = KMeans(256, init=workloads.start(X[:100_000], 256), max_iter=3, tol=0)
    waits = []
    for delay in (0.1, 0.7, 1.5):
        threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
        began = time.perf_counter()
        try:
            KMeans(256, init=model.init, tol=0, memory_limit="64GB").fit(X)
        except KeyboardInterrupt:
            waits.append(time.perf_counter() - began - delay)
    labels = model.set_params(memory_limit="64GB").fit(X).labels_
    agree = (labels.reshape(170, -1) == model.predict(X[:100_000])).all()
    print(f"{X.size:,} cells: labels {'agree' if agree else 'DIFFER'}. Ctrl-C took {max(waits):.2f} s at most.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (roofline, memory, compiling, huge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for part in parser.parse_args().parts:
        parts[part]()
        print()
