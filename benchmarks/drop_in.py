"""Time sparse input, mini-batches, cosine and size limits beside their peers."""

import argparse
import importlib
import tempfile
from pathlib import Path

import numpy as np
import workloads
from harness import Contenders, best_time, print_row, sse_of
from scipy import sparse

OURS, SKLEARN = "kentroid", "sklearn.cluster"
SPARSE_PEERS = [SKLEARN, "LloydKmeans", "ElkanKmeans"]  # The last two are those of sparsekmeans.
COSINE_ITERATIONS = 20
SEEDS = 3


def documents(n=200_000, d=50_000, topics=300, seed=0):
    """TF-IDF of texts of about 120 words, which mix a Zipf vocabulary with that of their topic."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(seed)
    rows = np.repeat(np.arange(n, dtype=np.int32), rng.lognormal(4.6, 0.6, n).astype(int) + 5)
    topic = (topics ** rng.random(n)).astype(int)[rows]
    common, own = (d ** rng.random(len(rows))).astype(int), (2000 ** rng.random(len(rows))).astype(int)
    words = np.where(rng.random(len(rows)) < 0.6, common, rng.integers(100, d, (topics, 2000))[topic, own])
    columns = rng.permutation(d).astype(np.int32)[words]
    return TfidfTransformer().fit_transform(sparse.csr_array((np.ones(len(rows)), (rows, columns)), (n, d)))


MAKERS = {
    **{name: make for name, (make, _) in workloads.WORKLOADS.items()},
    "documents": documents,
    "noise20k": lambda: workloads.noise(20_000, 8).astype(np.float64),
    "noise1m": lambda: workloads.noise(1_000_000, 8).astype(np.float64),
}


def load(folder, name):
    path = folder / (f"{name}.npz" if name == "documents" else f"{name}.npy")
    if not path.exists():
        X = MAKERS[name]()
        sparse.save_npz(path, X, compressed=False) if sparse.issparse(X) else np.save(path, X)
    return sparse.load_npz(path) if name == "documents" else np.load(path)


def partition_sse(X, labels):
    """The SSE of sparse rows around their clusters' means."""
    members = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return X.power(2).sum() - ((members @ X).power(2).sum(axis=1) / np.maximum(members.sum(axis=1), 1)).sum()


def sparse_fit(who, X, k, iterations):
    start = X[np.random.default_rng(1).choice(X.shape[0], k, replace=False)]
    if who in (OURS, SKLEARN):
        return module(who).KMeans(k, init=start.toarray(), max_iter=iterations, tol=0).fit(X).labels_
    import graphblas
    import sparsekmeans

    # It counts the final assignment as an iteration, and has no parameter for the starting centres.
    model = getattr(sparsekmeans, who)(n_clusters=k, n_threads=threads(), max_iter=iterations + 1, tol=0)
    model._initialize_centroids = lambda _: graphblas.io.from_scipy_sparse(start)
    return model.fit(X)


def time_sparse(who, folder, name, k, iterations):
    X = load(folder, name)
    sparse_fit(who, X[:2000], 4, 2)
    seconds, labels = best_time(lambda: sparse_fit(who, X, k, iterations))
    return seconds, partition_sse(X, labels)


def time_minibatch(who, folder, name, k, batch=None):
    """The mean over seeds of a default `fit`, or of one pass of `partial_fit` in batches."""
    X, results = load(folder, name), []
    if batch:
        X = np.random.default_rng(0).permutation(X)

    def fit(rows, seed):
        model = module(who).MiniBatchKMeans(k, random_state=seed)
        for first in range(0, len(rows), batch) if batch else ():
            model.partial_fit(rows[first : first + batch])
        return model if batch else model.fit(rows)

    fit(X[:2048], 0)
    for seed in range(SEEDS):
        seconds, model = best_time(lambda: fit(X, seed), 0.01)  # noqa: B023
        results.append((seconds, sse_of(X, model.cluster_centers_, model.predict(X))))
    return np.mean(results, axis=0)


def cosine_fit(who, X, k):
    start, (n, d) = workloads.start(X, k), X.shape
    if who == OURS:
        model = module(who).KMeans(k, init=start, max_iter=COSINE_ITERATIONS, tol=0, metric="cosine").fit(X)
        return model.cluster_centers_, model.labels_
    if who == "faiss":
        model = module(who).Kmeans(d, k, niter=COSINE_ITERATIONS, spherical=True, max_points_per_centroid=n)
        model.train(X, init_centroids=start)
        return model.centroids, model.assign(X)[1]
    return superkmeans_fit(
        X, k, hierarchical=False, angular=True, iters=COSINE_ITERATIONS, sampling_fraction=1.0,
        max_points_per_cluster=n, early_termination=False,
    )  # fmt: skip


def superkmeans_fit(X, k, **options):
    model = module("superkmeans").SuperKMeans(k, X.shape[1], **options)
    centers = model.train(X)
    return centers, model.assign_training_points(X, centers)


def limited_fit(who, X, k):
    estimator, size = module(who).KMeans if who == OURS else module(who).KMeansConstrained, len(X) // k
    model = estimator(k, size_min=size, size_max=size, n_init=1, random_state=0).fit(X)
    assert (np.bincount(model.labels_) == size).all()
    return model.cluster_centers_, model.labels_


def time_dense(who, folder, name, k, fit):
    X = load(folder, name)
    fit(who, X[:2000], 40)
    seconds, (centers, labels) = best_time(lambda: fit(who, X, k))
    return seconds, sse_of(X, centers, labels)


def module(name):
    return importlib.import_module(name)


def threads():
    return module("joblib").cpu_count()


JOBS = {  # group: [(title, peers, the function that times, the data, k, further arguments)]
    "sparse20": [("Sparse, k=20, 10 iterations", SPARSE_PEERS, time_sparse, "documents", 20, 10)],
    "sparse500": [("Sparse, k=500, 5 iterations", SPARSE_PEERS, time_sparse, "documents", 500, 5)],
    "minibatch": [
        (f"Mini-batch `{'partial_' * bool(batch)}fit`, {name}", [SKLEARN], time_minibatch, name, k, batch)
        for batch in (None, 1024)
        for name, k in (("pixels", 64), ("table", 10), ("patches192", 1024))
    ],
    "cosine": [("Cosine, embeddings", ["superkmeans", "faiss"], time_dense, "embeddings", 1024, cosine_fit)],
    "limits": [
        ("20,000 × 8 into 20 equal clusters", ["k_means_constrained"], time_dense, "noise20k", 20, limited_fit),
        ("1,000,000 × 8 into 20 equal clusters", [], time_dense, "noise1m", 20, limited_fit),
    ],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(JOBS), help=f"some of {', '.join(JOBS)}; by default all")
    parser.add_argument("--data", type=Path, help="keep the generated data in this folder")
    parser.add_argument("--skip", nargs="*", default=[], metavar="PEER", help="leave these peers out")
    options, contenders = parser.parse_args(), Contenders()
    print_row("Job", "Kentroid, s", "Peers, s", "Ratio to the fastest", "SSE against its", header=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.data or Path(temporary)
        for title, peers, measure, *arguments in (job for group in options.groups for job in JOBS[group]):
            names = [OURS, *(peer for peer in peers if peer not in options.skip)]
            results = {who: contenders.run(who, measure, who, folder, *arguments) for who in names}
            seconds, sse = results.pop(OURS)
            if not results:
                print_row(title, seconds, "", "", f"SSE {sse:.7g}")
                continue
            times = (f"{who} {result[0]:.3g}" for who, result in results.items())
            fastest, its_sse = min(map(tuple, results.values()))
            print_row(title, seconds, ", ".join(times), f"**{fastest / seconds:.1f}×**", f"{sse / its_sse - 1:+.2%}")


if __name__ == "__main__":
    main()
