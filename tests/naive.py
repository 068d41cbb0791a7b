"""The one slow, obvious float64 reference that every fast path is tested against."""

import numpy as np


def squared_distances(X, centers):
    X = np.asarray(X, np.float64)
    return np.stack([((X - center) ** 2).sum(axis=1) for center in np.asarray(centers, np.float64)], axis=1)


def assert_nearest(X, centers, labels):
    """Each label is a nearest centre, up to float64 rounding, and the lowest of any that coincide."""
    distances = squared_distances(X, centers)
    np.testing.assert_allclose(distances[np.arange(len(distances)), labels], distances.min(axis=1), rtol=1e-13)
    _, first, copies = np.unique(centers, axis=0, return_index=True, return_inverse=True)
    np.testing.assert_array_equal(first[copies.ravel()][labels], labels)


def stats(X, centers, labels, weights=None):
    """Each cluster's summed offsets from its centre, its weight, and its error."""
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, np.float64)
    gaps = np.asarray(X, np.float64) - centers[labels]
    offsets = np.zeros(centers.shape)
    np.add.at(offsets, labels, gaps * weights[:, None])
    k = len(centers)
    return offsets, np.bincount(labels, weights, k), np.bincount(labels, weights * (gaps**2).sum(axis=1), k)


def sse(X, centers, weights=None):
    return float((squared_distances(X, centers).min(axis=1) * (1 if weights is None else weights)).sum())


def lloyd(X, centers, iterations, weights=None):
    """Centres and labels after some iterations. Empty clusters stay where they are."""
    centers = np.array(centers, np.float64)
    for _ in range(iterations):
        offsets, sizes, _ = stats(X, centers, squared_distances(X, centers).argmin(axis=1), weights)
        centers += offsets / np.where(sizes > 0, sizes, 1)[:, None]
    return centers, squared_distances(X, centers).argmin(axis=1)


def blobs(n, d, groups, seed=0, spread=10.0, dtype=np.float64):
    rng = np.random.default_rng(seed)
    means = rng.normal(size=(groups, d)) * spread
    return (means[rng.integers(0, groups, n)] + rng.normal(size=(n, d))).astype(dtype)


def col(*values):
    return np.array(values, np.float64)[:, None]


def silhouettes(X, labels, weights=None):
    distances, labels = np.sqrt(squared_distances(X, X)), np.asarray(labels)
    weights = np.ones(len(labels)) if weights is None else weights
    values = np.zeros(len(labels))
    for row, label in enumerate(labels):
        mates = (labels == label) & (np.arange(len(labels)) != row)
        if mates.any():
            within = np.average(distances[row, mates], weights=weights[mates])
            others = [labels == other for other in set(labels) - {label}]
            nearest = min(np.average(distances[row, other], weights=weights[other]) for other in others)
            values[row] = (nearest - within) / (max(nearest, within) or 1)
    return values
