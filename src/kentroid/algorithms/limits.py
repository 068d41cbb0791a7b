"""Clusters within size limits: Lloyd's loop on an assignment that keeps them. Limits count rows, not weights."""

from dataclasses import replace

from kentroid.algorithms.spec import FitSpec
from kentroid.algorithms.starts import Solution, best_of, fit_k, one_start, starting_centers
from kentroid.kernels.randomness import Stream
from kentroid.rows.host import HostRows
from kentroid.rows.protocol import Assignment, Rows


def possible_ks(rows: Rows, spec: FitSpec, k: int | None = None) -> range:
    """The numbers of clusters that can meet the limits. Refuses limits that `k` clusters, or any number, cannot."""
    n = _on_host(rows).n_rows
    least, most = spec.size_min or 0, spec.size_max or n
    if least > n:
        raise ValueError(f"The minimum size {least} is above the {n} rows.")
    if least > most:
        raise ValueError(f"The minimum size {least} is above the maximum size {most}.")
    if k is not None and k * least > n:
        raise ValueError(f"{k} clusters of the minimum size {least} need {k * least} rows, and there are {n}.")
    if k is not None and k * most < n:
        raise ValueError(f"{k} clusters of the maximum size {most} hold {k * most} rows, and there are {n}.")
    possible = range(-(-n // most), n // max(least, 1) + 1)
    if not possible:
        raise ValueError(f"No number of clusters with sizes from {least} to {most} holds {n} rows.")
    return possible


def fit_within_limits(data: Assignment, k: int, spec: FitSpec, stream: Stream) -> Solution:
    """A k-means++ start is first fitted without the limits."""
    from kentroid.rows.limited import LimitedAssignment  # Its kernels compile only for those who need them.

    rows = _on_host(data.rows)
    possible_ks(rows, spec, k)
    limited = LimitedAssignment(rows, k, int(spec.size_min or 0), int(min(spec.size_max or rows.n_rows, rows.n_rows)))
    unwatched = replace(spec, n_init=1, callback=None, record=False)

    def start() -> Solution:
        if spec.seeded:
            centers = fit_k(data, k, unwatched, stream).clustering.centers
        else:
            centers = starting_centers(rows, k, spec.init, stream)
        return one_start(limited, None, k, centers, spec, stream, numbered=isinstance(spec.init, str))

    return best_of(start, spec.n_starts())


def _on_host(rows: Rows) -> HostRows:
    found = rows.on_host()
    if found is None:
        raise ValueError("Size limits need all rows in this process's memory, on the CPU.")
    return found
