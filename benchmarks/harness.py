"""Runs each contender in a process of its own, and prints Markdown tables."""

import atexit
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

# Where these are set they hold the peers' BLAS to slower kernels.
if multiprocessing.current_process().name == "MainProcess":
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)


def best_time(job, budget=0.6):
    """The least seconds of `job()`, and its result. It runs for about `budget` seconds, and three times if quick."""
    times = []
    while (sum(times) < budget and len(times) < 200) or (len(times) < 3 and min(times) < 2):
        result = None  # Free the last one first.
        began = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - began)
    return min(times), result


def _silence():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Some peers print warnings in the middle of the table.


class Contenders(dict):
    """`contenders.run(name, function, *arguments)` calls the function in that contender's process."""

    def __missing__(self, name):
        self[name] = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _silence)
        return self[name]

    def __init__(self):
        super().__init__()
        atexit.register(lambda: [pool.shutdown() for pool in self.values()])

    def run(self, name, function, *arguments):
        result = self[name].submit(function, *arguments).result()
        time.sleep(0.1)  # Let its threads stop spinning.
        return result


def sse_of(X, centers, labels):
    """Recomputed in float64, because several peers report a wrong one."""
    centers, step = np.asarray(centers, np.float64), 1 + 2**20 // X.shape[1]
    return sum(np.square(X[i : i + step] - centers[labels[i : i + step]]).sum() for i in range(0, len(X), step))


def geometric_mean(ratios):
    return float(np.exp(np.log(ratios).mean()))


def print_row(*cells, header=False):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else cell for cell in cells), "|", flush=True)
    if header:
        print("|---" * len(cells) + "|")
