"""Fits and labels for many problems, threaded across them. Each gets the very fit that it would get alone."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kentroid.algorithms.batch_kernels import cut_problems, fit_problems, label_problems
from kentroid.algorithms.effort import EFFORTS
from kentroid.algorithms.hartigan import is_wide
from kentroid.algorithms.solver import Plan
from kentroid.algorithms.spec import FitSpec, seed_of
from kentroid.algorithms.starts import SEARCH
from kentroid.data.problems import Problems
from kentroid.fitting import fit
from kentroid.kernels.arena import thread_arena
from kentroid.kernels.exact import as_bytes
from kentroid.kernels.randomness import stream_from
from kentroid.kernels.threads import run_ranges, run_tasks, usable_threads
from kentroid.rows.buffers import NO_WEIGHTS
from kentroid.rows.dense import DenseRows, choose_method
from kentroid.rows.rescaling import refuse_unusable
from kentroid.rows.small import is_small

_MOST_COMPILED_ROWS = 8192  # Beside a longer problem, Python's own time is slight.
_UNFINISHED = -1  # As `n_iter`.


class Fits(NamedTuple):
    centers: np.ndarray  # (problems, k, d), in float64.
    labels: np.ndarray  # For the rows of all problems.
    sse: np.ndarray
    n_iter: np.ndarray


def fit_batch(problems: Problems, weights: np.ndarray | None, spec: FitSpec) -> Fits:
    X, k, sizes = problems.X, int(spec.n_clusters), np.diff(problems.starts)
    if sizes.min() < k:
        raise ValueError(f"Cannot make {k} clusters from the {sizes.min()} rows of {problems.name(sizes.argmin())}.")
    count, n_threads = len(sizes), usable_threads(spec.n_threads)
    spec = replace(spec, random_state=seed_of(spec.random_state))
    fits = Fits(
        np.empty((count, k, X.shape[1])), np.empty(len(X), np.int32), np.empty(count), np.full(count, _UNFINISHED)
    )
    small_sizes = [n for n in np.unique(sizes).tolist() if _is_one_compiled_call(X[:n], k)]
    if small_sizes:
        refuse_unusable(X)
        _fit_small(problems, weights, np.flatnonzero(np.isin(sizes, small_sizes)), spec, n_threads, fits)

    left = np.flatnonzero(fits.n_iter == _UNFINISHED)
    left = left[np.argsort(-sizes[left], kind="stable")]  # The largest go first, so that the threads end together.
    spec = replace(spec, n_threads=max(1, n_threads // max(1, len(left))))

    def fit_alone(task: int) -> None:
        p, rows = left[task], problems.rows_of(left[task])
        found = fit(X[rows], spec, None if weights is None else weights[rows])
        fits.centers[p], fits.labels[rows] = found.centers, found.labels()
        fits.sse[p], fits.n_iter[p] = found.sse, found.n_iter

    run_tasks(fit_alone, len(left), n_threads)
    return fits


def _is_one_compiled_call(X: np.ndarray, k: int) -> bool:
    n, d = X.shape
    return n <= _MOST_COMPILED_ROWS and is_small(n, d, k) and not is_wide(DenseRows(X, None, 1), k)


def _fit_small(
    problems: Problems, weights: np.ndarray | None, chosen: np.ndarray, spec: FitSpec, n_threads: int, fits: Fits
) -> None:
    X, starts, (_, k, d) = problems.X, problems.starts, fits.centers.shape
    row_weights, centers = NO_WEIGHTS if weights is None else weights, fits.centers.reshape(-1, d)
    first_draw = int(stream_from(spec.random_state)[0])
    # What `fit_k` plans for a small problem. The optimum of one feature needs only its labels and its numbering.
    plan = Plan(min(int(spec.max_iter), SEARCH.max_iter), finish=True, tol=float(spec.tol), number=True)
    cut = spec.refined and d == 1
    if spec.refined and not cut:
        plan = plan._replace(rough_iter=SEARCH.rough_iter, breathing=EFFORTS[spec.effort].breathing, momentum=True)

    def fit_range(start: int, stop: int) -> None:
        arena, mine = thread_arena(), chosen[start:stop]
        scratch = np.empty((k, d)), np.empty(k), np.empty(k)
        try:
            if cut:
                cut_problems(arena, as_bytes(X), row_weights, starts, mine, k, centers.ravel())
                fits.centers[mine] = fits.centers[mine].astype(X.dtype)
            fit_problems(
                arena, X.view(np.uint8), row_weights, starts, mine, plan, first_draw, np.empty(1, np.int64), cut,
                *scratch, centers, fits.labels, fits.sse, fits.n_iter,
            )  # fmt: skip
        except MemoryError:
            pass  # The rest stay unfinished, and are fitted alone.

    mean_size = np.diff(starts)[chosen].mean()
    run_ranges(fit_range, len(chosen), 10_000 + mean_size * k * (d + 50), n_threads)
    fits.n_iter[chosen[~np.isfinite(fits.sse[chosen])]] = _UNFINISHED  # Alone, the fit says what is wrong.


def label_batch(problems: Problems, centers: np.ndarray, n_threads: int) -> np.ndarray:
    """Each row's nearest among its own problem's centres, which are C-ordered and of a float type."""
    X, starts, sizes, (_, k, d) = problems.X, problems.starts, np.diff(problems.starts), centers.shape
    labels = np.empty(len(X), np.int32)
    short_sizes = [n for n in np.unique(sizes).tolist() if choose_method(n, d, k, once=True) == "direct"]
    alone = ~np.isin(sizes, short_sizes)
    if short_sizes:
        chosen, doubles, cells = np.flatnonzero(~alone), X.astype(np.float64), as_bytes(centers.reshape(-1, d))

        def label_range(start: int, stop: int) -> None:
            if not label_problems(doubles, starts, chosen[start:stop], cells, k, labels):
                alone[chosen[start:stop]] = True  # Alone, a problem says what is wrong with it.

        run_ranges(label_range, len(chosen), sizes[chosen].mean() * k * (3 + d / 6), n_threads)
    left = np.flatnonzero(alone)

    def label_alone(task: int) -> None:
        rows = problems.rows_of(left[task])
        labels[rows] = DenseRows(X[rows], None, max(1, n_threads // len(left))).predict(centers[left[task]])

    run_tasks(label_alone, len(left), n_threads)
    return labels
