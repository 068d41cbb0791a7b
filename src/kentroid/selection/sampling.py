"""Samples of rows in which small clusters survive."""

import numpy as np


def sample_by_cluster(labels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """About `size` sorted row numbers. Clusters are sampled in proportion, but each gets a fair minimum."""
    if len(labels) <= size:
        return np.arange(len(labels))
    sizes = np.bincount(labels)
    least = max(2, size // (5 * len(sizes)))
    quotas = np.minimum(sizes, np.maximum(least, sizes * size // len(labels)))
    narrow = labels.astype(np.min_scalar_type(len(sizes)))  # Narrow integers are radix-sorted, in linear time.
    members = np.split(np.argsort(narrow, kind="stable"), np.cumsum(sizes)[:-1])
    picks = [rng.choice(rows, quota, replace=False) for rows, quota in zip(members, quotas, strict=True)]
    return np.sort(np.concatenate(picks))
