"""Samples of rows in which small clusters survive."""

import numpy as np

_BLOCK = 1 << 20  # Labels handled at once, since they may be a file that is larger than memory.


def sample_by_cluster(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """About `size` sorted row numbers. Clusters are sampled in proportion, but each gets a fair minimum."""
    if len(labels) <= size:
        return np.arange(len(labels))
    k, firsts = int(labels.max()) + 1, range(0, len(labels), _BLOCK)
    counts = np.array([np.bincount(labels[first : first + _BLOCK], minlength=k) for first in firsts])
    sizes = counts.sum(axis=0)
    quotas = np.minimum(sizes, np.maximum(max(2, size // (5 * k)), sizes * size // len(labels)))
    # Each pick is a cluster, and how many of its rows come before the one that is meant.
    owners = np.arange(k).repeat(quotas)
    ranks = np.concatenate([rng.choice(n, quota, replace=False) for n, quota in zip(sizes, quotas, strict=True)])
    picks = []
    for first, count in zip(firsts, counts, strict=True):
        narrow = labels[first : first + _BLOCK].astype(np.min_scalar_type(k))  # These are radix-sorted, in linear time.
        here = (ranks >= 0) & (ranks < count[owners])
        picks.append(first + narrow.argsort(kind="stable")[(count.cumsum() - count)[owners[here]] + ranks[here]])
        ranks = ranks - count[owners]
    return np.sort(np.concatenate(picks))
