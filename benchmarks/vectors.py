"""The jobs around vector search, beside faiss, OpenCV, ckmeans and scikit-learn.

python benchmarks/vectors.py JOB FOLDER [SET], where FOLDER holds sift.npy and tokens.npy.
"""

import sys
import time
from pathlib import Path

import numpy as np
from harness import Contenders, best_time, geometric_mean, print_row, sse_of

SETTINGS = {"plain": {"refine": False, "max_iter": 30}, "quick": {"effort": "quick"}}  # For codebooks.


def load(path, start, count):
    """Rows in a fixed random order, as float32."""
    rows = np.load(path, mmap_mode="r")
    return rows[np.random.default_rng(0).permutation(len(rows))[start : start + count]].astype(np.float32)


def searcher(library, centers, n):
    """A function from rows to their `n` nearest centres. With n=0 it is `predict`."""
    if library == "faiss":
        import faiss

        index = faiss.IndexFlatL2(centers.shape[1])
        index.add(centers)
        return lambda X: index.search(X, n or 1)[1]
    import kentroid

    model = kentroid.KMeans.from_centers(centers)
    if library == "scikit-learn":
        return model.to_sklearn().predict
    return (lambda X: model.nearest(X, n)[1]) if n else model.predict


def time_search(library, path, k, n_rows, n):
    search, X = searcher(library, load(path, 0, k), n), load(path, k, n_rows)
    return best_time(lambda: search(X))


def nearest(contenders, paths):
    print_row("Set", "Centres", "Kentroid, s", "faiss, s", "Ratio", "Same labels", header=True)
    for path in paths:
        for k in (4096, 16384):
            ours, theirs = (
                contenders.run(name, time_search, name, path, k, 20_000, 8) for name in ("kentroid", "faiss")
            )
            same = f"{(ours[1] == theirs[1]).mean():.2%}"
            print_row(path.stem, f"{k:,}", ours[0], theirs[0], theirs[0] / ours[0], same)


def time_serving(library, path, k, n):
    """The median seconds of a call, for 1, 8 and 64 rows."""
    search, X, medians = searcher(library, load(path, 0, k), n), load(path, k, 64), []
    for rows in (X[:1], X[:8], X):
        for _ in range(10):
            search(rows)
        ends = [time.perf_counter()]
        while len(ends) < 8 or ends[-1] - ends[0] < 0.05:
            search(rows)
            ends.append(time.perf_counter())
        medians.append(np.median(np.diff(ends)))
    return np.array(medians)


def serving(contenders, paths):
    print_row("Set", "Centres", "Call", "Peer", "Kentroid, µs for 1, 8, 64 rows", "Ratios", header=True)
    ratios = {"faiss": [], "scikit-learn": []}
    for path in paths:
        for k in (16, 256, 1024, 4096, 16384, 65536):
            peer = "faiss" if k >= 1024 else "scikit-learn"
            for call, n in [("predict", 0), ("nearest 8", 8)][: 2 if peer == "faiss" else 1]:
                ours, theirs = (contenders.run(name, time_serving, name, path, k, n) for name in ("kentroid", peer))
                ratios[peer].extend(theirs / ours)
                cells = ", ".join(f"{1e6 * t:.0f}" for t in ours), ", ".join(f"{r:.1f}" for r in theirs / ours)
                print_row(path.stem, f"{k:,}", call, peer, *cells)
    for peer, found in ratios.items():
        print(f"{peer}: geometric mean {geometric_mean(found):.2f}, least {min(found):.2f}")


def slices(X, n_slices):
    return X.reshape(len(X), n_slices, -1).transpose(1, 0, 2)


def time_codebooks(library, path, n_slices, bits):
    """Seconds to train and to encode, and the SSE, on 65,536 rows."""
    X = load(path, 0, 65_536)
    if library == "faiss":
        import faiss

        quantizer = faiss.ProductQuantizer(X.shape[1], n_slices, bits)
        training = best_time(lambda: quantizer.train(X))[0]
        encoding, codes = best_time(lambda: quantizer.compute_codes(X))
        return training, encoding, np.square(X - quantizer.decode(codes)).sum(dtype=np.float64)
    import kentroid

    model = kentroid.BatchKMeans(2**bits, random_state=0, **SETTINGS[library])
    sample = slices(X[: 256 * 2**bits], n_slices)  # As many rows as faiss keeps of those that it is given.
    model.fit(sample[:2])  # Loads the kernels.
    training = best_time(lambda: model.fit(sample))[0]
    encoding, codes = best_time(lambda: model.predict(slices(X, n_slices)))
    return training, encoding, sum(map(sse_of, slices(X, n_slices), model.cluster_centers_, codes))


def codebooks(contenders, paths):
    print_row("Job", "Setting", "Train, s", "Ratio", "Encode, s", "Ratio", "Error against faiss'", header=True)
    for path in paths:
        for job in {"sift": [(16, 8)], "tokens": [(48, 8), (192, 4)]}[path.stem]:
            theirs = contenders.run("faiss", time_codebooks, "faiss", path, *job)
            for setting in SETTINGS:
                ours = contenders.run("kentroid", time_codebooks, setting, path, *job)
                cells = ours[0], theirs[0] / ours[0], ours[1], theirs[1] / ours[1], f"{ours[2] / theirs[2] - 1:+.2%}"
                print_row(f"{path.stem}, {job[0]} × {job[1]} bits", setting, *cells)


def time_small(library, n, d, k):
    """Seconds and the summed SSE of 10,000 problems, each of k Gaussian groups."""
    rng = np.random.default_rng(0)
    means = 3 * rng.normal(size=(10_000, k, d))
    X = np.take_along_axis(means, rng.integers(0, k, (10_000, n, 1)), axis=1) + rng.normal(size=(10_000, n, d))
    X = X.astype(np.float32)
    if library == "OpenCV":
        import cv2

        stop = 3, 100, 1e-4
        seconds, found = best_time(lambda: [cv2.kmeans(rows, k, None, stop, 10, cv2.KMEANS_PP_CENTERS) for rows in X])
        return seconds, sum(sse_of(rows, fit[2], fit[1].ravel()) for rows, fit in zip(X, found, strict=True))
    if library == "ckmeans":
        import ckmeans

        columns = X[..., 0].astype(np.float64)
        seconds, found = best_time(lambda: [ckmeans.ckmeans(values, k) for values in columns])
        return seconds, sum(np.var(run) * len(run) for runs in found for run in runs)
    import kentroid

    model = kentroid.BatchKMeans(k, effort=library, random_state=0).fit(X[:2])
    seconds = best_time(lambda: model.fit(X))[0]
    return seconds, sum(map(sse_of, X, model.cluster_centers_, model.labels_))


def small(contenders, _):
    print_row("Problems", "Effort", "Peer", "Kentroid, s", "Ratio", "SSE against the peer's", header=True)
    for peer, job, efforts in [("OpenCV", (100, 2, 4), ["normal", "thorough"]), ("ckmeans", (128, 1, 16), ["normal"])]:
        theirs = contenders.run(peer, time_small, peer, *job)
        for effort in efforts:
            ours = contenders.run("kentroid", time_small, effort, *job)
            name = "{} × {}, k={}".format(*job)
            print_row(name, effort, peer, ours[0], theirs[0] / ours[0], f"{ours[1] / theirs[1] - 1:+.2%}")


def time_bisecting(library, path, k):
    import sklearn.cluster

    import kentroid

    kind, X = (kentroid if library == "kentroid" else sklearn.cluster).BisectingKMeans, load(path, 0, 100_000)
    kind(16).fit(X[:20_000])
    seconds, model = best_time(lambda: kind(k, random_state=0).fit(X))
    return seconds, sse_of(X, model.cluster_centers_, model.labels_), -model.score(X)


def bisecting(contenders, paths):
    print_row("Set, k", "Kentroid, s", "Ratio", "SSE against theirs", "With their labels made nearest", header=True)
    for path in paths:
        ours, theirs = (contenders.run(name, time_bisecting, name, path, 256) for name in ("kentroid", "scikit-learn"))
        errors = (f"{ours[1] / sse - 1:+.2%}" for sse in theirs[1:])
        print_row(f"{path.stem}, 256", ours[0], theirs[0] / ours[0], *errors)


def time_index(library, path):
    """Seconds to train and fill an IVF-PQ index, and its recall of the 10 nearest, with the rows scanned."""
    import faiss

    X, queries = load(path, 0, 100_000), load(path, 100_000, 1000)
    n_lists, d = 1024, X.shape[1]
    index = faiss.IndexIVFPQ(faiss.IndexFlatL2(d), d, n_lists, d // 8, 8)
    if library != "faiss":
        import kentroid

        kentroid.KMeans(n_lists, effort="quick").fit(X[:10_000])  # Loads the kernels.
    began = time.perf_counter()
    if library == "faiss":
        index.train(X)
    else:  # As in the manual.
        coarse = kentroid.KMeans(n_lists, effort="quick", random_state=0).fit(X)
        residuals = X[:65_536] - coarse.cluster_centers_[coarse.labels_[:65_536]]
        books = kentroid.BatchKMeans(256, random_state=0, **SETTINGS["plain"]).fit(slices(residuals, d // 8))
        index.quantizer.add(coarse.cluster_centers_)
        faiss.copy_array_to_vector(books.cluster_centers_.ravel(), index.pq.centroids)
        index.is_trained = True
        index.precompute_table()
    trained = time.perf_counter()
    index.add(X)
    filled = time.perf_counter()
    truth, lists, cells = faiss.knn(queries, X, 10)[1], faiss.cvar.indexIVF_stats, []
    for index.nprobe in (16, 32, 64):
        lists.reset()
        found = index.search(queries, 10)[1]
        recall = (found[:, :, None] == truth[:, None]).any(axis=1).mean()
        cells.append(f"{recall:.3f} ({lists.ndis / len(queries):,.0f})")
    return trained - began, filled - trained, *cells


def index(contenders, paths):
    print_row("Set", "Trained by", "Train, s", "Fill, s", "16 probes", "32 probes", "64 probes", header=True)
    for path in paths:
        for name in ("faiss", "kentroid"):
            print_row(path.stem, name, *contenders.run(name, time_index, name, path))


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (nearest, serving, codebooks, small, bisecting, index)}
    names = sys.argv[3:] or ["sift", "tokens"]
    jobs[sys.argv[1]](Contenders(), [Path(sys.argv[2], f"{name}.npy") for name in names])
