"""Short ways to run the core below the estimators."""

from kentroid.algorithms.solver import Plan, solve
from kentroid.kernels.randomness import stream_from


def lloyd(rows, centers, max_iter, tol):
    """Plain Lloyd. Returns the clustering and its labels."""
    data = rows.assignment()
    found = solve(data, len(centers), centers, Plan(max_iter, finish=True, tol=float(tol)), stream_from(0))
    return found, data.labels(found.centers)


def gains(seeding, count):
    return [seeding.gain(slot) for slot in range(count)]
