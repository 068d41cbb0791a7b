"""Generated data whose number of clusters is known: mixtures of many kinds, and clouds that have none."""

import numpy as np

KINDS = ("round", "stretched", "sizes", "spreads", "overlapping", "nested", "outliers", "shapes", "everything")
CLOUDS = ("uniform", "gaussian", "stretched")


def mixture(kind, seed):
    """The rows and their true number of clusters."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    d = rng.choice([2, 2, 2, 3, 3, 5, 10, 20, 50, 100, 500])
    k = rng.choice([2, 3, 3, 4, 4, 5, 6, 7, 8, 10, 12, 15, 25])
    size = rng.choice([30, 60, 100, 200, 400] if d < 100 else [60, 100, 200])
    gap = rng.uniform(3.3, 4.5) if kind == "overlapping" else rng.choice([5, 6, 8, 12, 20])
    gap *= max(1, (2 * d / size) ** 0.25)  # Closer groups drown in the noise of many features.
    if kind == "nested":
        families = rng.integers(2, 5, rng.integers(2, 5))
        k = families.sum()

    sizes, shapes = np.full(k, size), [np.eye(d)] * k
    if kind in ("sizes", "everything"):
        sizes = np.maximum(20, 3 * size * rng.choice([5, 20]) ** -rng.random(k)).astype(int)
    if kind in ("stretched", "everything"):
        shapes = [_stretch(rng, d, rng.uniform(2, 5)) for _ in range(k)]
        shapes = shapes[:1] * k if rng.random() < 0.3 else shapes
    if kind in ("spreads", "everything"):
        shapes = [shape * 4 ** rng.random() for shape in shapes]

    if kind == "nested":
        parts = [_apart(rng, shapes[:count], min(gap, 8)) for count in families]
        homes = _apart(rng, shapes[: len(parts)], min(gap, 8) * rng.uniform(5, 10))
        centers = np.concatenate([home + part for home, part in zip(homes, parts, strict=True)])
    else:
        centers = _apart(rng, shapes, gap)
    law = rng.choice(["uniform", "heavy", "skewed"]) if kind == "shapes" else "gaussian"
    X = np.concatenate([c + _noise(rng, law, n, d) @ s for c, n, s in zip(centers, sizes, shapes, strict=True)])
    if kind == "outliers" or (kind == "everything" and rng.random() < 0.5):
        count, reach = (rng.integers(1, 4), 3) if rng.random() < 0.4 else (int(len(X) * rng.uniform(0.01, 0.05)), 0.7)
        low, high = X.min(axis=0), X.max(axis=0)
        X = np.r_[X, (low + high) / 2 + rng.uniform(-reach, reach, (count, d)) * (high - low)]
    return rng.permutation(X), int(k)


def cloud(kind, n, d, seed):
    rng = np.random.default_rng([CLOUDS.index(kind), n, d, seed])
    X = _noise(rng, kind, n, d)
    return X @ _stretch(rng, d, rng.uniform(2, 20)) if kind == "stretched" else X


def _noise(rng, law, n, d):
    """Rows with variance 1 in every feature."""
    if law == "uniform":
        return rng.uniform(-(3**0.5), 3**0.5, (n, d))
    if law == "heavy":
        return rng.standard_t(5, (n, d)) * 0.6**0.5
    if law == "skewed":
        return (rng.gamma(3, size=(n, d)) - 3) / 3**0.5
    return rng.standard_normal((n, d))


def _stretch(rng, d, ratio):
    """A map that lengthens one random direction by `ratio`, and up to four others by less."""
    axes = np.linalg.qr(rng.normal(size=(d, rng.integers(1, max(2, min(d, 6))))))[0]
    lengths = ratio ** np.r_[1, rng.random(axes.shape[1] - 1)]
    return np.eye(d) + axes * (lengths - 1) @ axes.T


def _apart(rng, shapes, gap):
    """Random centres, each pair at least `gap` standard deviations apart along the line that joins them."""
    d = len(shapes[0])
    centers, reach = [], gap / (2 * d) ** 0.5
    while len(centers) < len(shapes):
        new, shape = rng.normal(size=d) * reach, shapes[len(centers)]
        lines = [(new - center, other) for center, other in zip(centers, shapes, strict=False)]
        if all(2 * u @ u >= gap * (np.linalg.norm(u @ shape) + np.linalg.norm(u @ other)) for u, other in lines):
            centers.append(new)
        else:
            reach *= 1.02
    return np.array(centers) - np.mean(centers, axis=0)
