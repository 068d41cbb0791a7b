"""Number clusters by falling size, so that one partition always has one numbering."""

from dataclasses import replace
from functools import cmp_to_key

import numpy as np

from kentroid.algorithms.lloyd import Clustering
from kentroid.rows.protocol import Rows

_MOST_ROUNDS = 16


def size_order(centers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The clusters by falling weight, then by their centres' first differing feature. Rounding is no difference."""
    sizes, noise = weights.tolist(), 1e-13 * max(centers.max(), -centers.min())

    def compare(i: int, j: int) -> int:
        gap = sizes[j] - sizes[i]
        if abs(gap) <= 1e-10 * sizes[i]:
            gaps = centers[i] - centers[j]
            gap = gaps.item((np.abs(gaps) > noise).argmax())
        return (gap > 0) - (gap < 0)

    return np.array(sorted(np.lexsort((centers[:, 0], -weights)).tolist(), key=cmp_to_key(compare)))


def numbered(data: Rows, clustering: Clustering) -> Clustering:
    """The clustering and its steps, renumbered. `data` must be assigned to it, and is left assigned to the result.

    A row midway between two centres goes to the lower new number. That can change sizes, and then the result's
    `stats.changed` is not 0.
    """
    changed = 0
    for _ in range(_MOST_ROUNDS):
        order = size_order(clustering.centers, clustering.weights)
        if (order[1:] > order[:-1]).all():
            break
        centers, weights = clustering.centers[order], clustering.weights[order]
        data.renumber(order)
        stats = data.assign(centers)
        steps = [step._replace(centers=step.centers[order]) for step in clustering.steps]
        clustering = replace(clustering, centers=centers, stats=stats, steps=steps)
        if (np.abs(stats.weights - weights) <= 1e-10 * weights).all():
            break
        changed = 1
    return replace(clustering, stats=clustering.stats._replace(changed=changed))
