"""The seven speed workloads, and shapes drawn at random. The photographs come with scikit-image."""

import functools

import numpy as np


@functools.cache
def _photographs():
    import skimage.data

    names = "astronaut", "chelsea", "coffee", "rocket", "immunohistochemistry"
    return [getattr(skimage.data, name)() for name in names]


def pixels(n):
    return np.vstack([photo.reshape(-1, 3) for photo in _photographs()])[:n].astype(np.float32)


def patches(n, side, seed=0):
    """Square cuts from the photographs, in random order."""
    rng, cuts, steps = np.random.default_rng(seed), [], np.arange(side)
    for photo in _photographs():
        tops = rng.integers(0, photo.shape[0] - side + 1, n // 5)
        lefts = rng.integers(0, photo.shape[1] - side + 1, n // 5)
        cuts.append(photo[tops[:, None, None] + steps[:, None], lefts[:, None, None] + steps].reshape(n // 5, -1))
    return rng.permutation(np.vstack(cuts)).astype(np.float32) / 255


def blobs(n, d, groups, spread, dtype, seed=0):
    rng = np.random.default_rng(seed)
    X = (spread * rng.normal(size=(groups, d)))[rng.integers(0, groups, n)]
    X += rng.standard_normal((n, d), np.float32)
    return X.astype(dtype, copy=False)


def noise(n, d, seed=0):
    return np.random.default_rng(seed).standard_normal((n, d), np.float32)


def embeddings(n, d, seed=0):
    """Unit vectors around 2,000 topics of very unequal size, with a decaying spectrum in a random basis."""
    rng = np.random.default_rng(seed)
    topics, popularity = rng.standard_normal((2000, d), np.float32), np.arange(1, 2001) ** -0.7
    X = 0.7 * topics[rng.choice(2000, n, p=popularity / popularity.sum())]
    X += rng.standard_normal((n, d), np.float32)
    spectrum, basis = np.arange(1, d + 1) ** -0.5, np.linalg.qr(rng.normal(size=(d, d))).Q
    X = (X * spectrum.astype(np.float32)) @ basis.astype(np.float32)
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def start(X, k, seed=1):
    """The k distinct rows that every contender starts from."""
    rows = X[np.random.default_rng(seed).choice(len(X), min(4 * k, len(X)), replace=False)]
    _, firsts = np.unique(rows, axis=0, return_index=True)
    return rows[np.sort(firsts)[:k]]


WORKLOADS = {  # name: (a function that makes the rows, k)
    "map": (lambda: blobs(1_000_000, 2, 100, 30.0, np.float64), 100),
    "pixels": (lambda: pixels(1_000_000), 64),
    "table": (lambda: blobs(1_000_000, 16, 25, 1.0, np.float64), 10),
    "noise": (lambda: noise(200_000, 32), 64),
    "patches48": (lambda: patches(200_000, 4), 256),
    "patches192": (lambda: patches(100_000, 8), 1024),
    "embeddings": (lambda: embeddings(100_000, 768), 1024),
}


def drawn_shapes(count, seed, most_work=6e9):
    """Yield (description, rows, k), with n, d and k log-uniform wherever n * (d + 8) * (k + 16) <= most_work."""
    rng = np.random.default_rng(seed)
    while count:
        n, d, k = np.exp(rng.uniform(np.log([1e3, 1, 2]), np.log([1e7, 1537, 8193]))).astype(int).tolist()
        if 4 * k > n or n * (d + 8) * (k + 16) > most_work:
            continue
        count -= 1
        kind, dtype = rng.choice(["blobs", "overlap", "noise", "skewed"]), rng.choice(["float32", "float64"])
        layout = rng.choice(["shuffled", "shuffled", "sorted", "Fortran"])
        X = blobs(n, d, max(2, min(k, 500)), {"blobs": 5.0, "noise": 0.0}.get(kind, 0.7), dtype, rng.integers(2**32))
        if kind == "skewed":
            X = np.exp(X) * rng.lognormal(size=d).astype(dtype)
        X = X[np.argsort(X[:, 0])] if layout == "sorted" else np.asfortranarray(X) if layout == "Fortran" else X
        yield f"{n} × {d}, {k}: {kind}, {dtype}, {layout}", X, k
