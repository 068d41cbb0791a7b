"""Time the default call, at each effort, beside faiss' and SuperKMeans' default calls. All rows are labelled."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from harness import Contenders, geometric_mean, print_row, sse_of

VECTORS = {
    "sift": ("sift", 4096),
    "sift-16384": ("sift", 16384),
    "tokens": ("tokens", 2048),
    "fashion": ("fashion", 512),
}


def kentroid_fit(X, k, _, **options):
    from kentroid import KMeans

    model = KMeans(k, random_state=0, **options).fit(X)
    return model.cluster_centers_, model.labels_


def faiss_fit(X, k, _):
    import faiss

    model = faiss.Kmeans(X.shape[1], k)
    model.train(X)
    return model.centroids, model.assign(X)[1]


def superkmeans_fit(X, k, vectors, **options):
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, X.shape[1], **options, **({"hierarchical": True} if vectors else {}))
    centers = model.train(X)
    return centers, model.assign_training_points(X, centers)


CONTENDERS = {
    "normal": kentroid_fit,
    "quick": partial(kentroid_fit, effort="quick"),
    "thorough": partial(kentroid_fit, effort="thorough"),
    "faiss": faiss_fit,
    "SuperKMeans": superkmeans_fit,
    "RaBitQ": partial(superkmeans_fit, quantizer="rabitq", full_precision_final_centroids=True),
}


def measure(name, path, k, vectors):
    """Seconds and SSE, in float32. A job under a second is run three times."""
    X, fit, times = np.load(path).astype(np.float32), CONTENDERS[name], []
    fit(X[:: len(X) // 5000].copy(), 16, False)
    while not times or (len(times) < 3 and min(times) < 1):
        began = time.perf_counter()
        result = fit(X, k, vectors)
        times.append(time.perf_counter() - began)
    return min(times), sse_of(X, *result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "jobs", nargs="*", default=list(workloads.WORKLOADS), help=f"workloads, or {', '.join(VECTORS)}"
    )
    parser.add_argument("--vectors", type=Path, help="a folder with sift.npy, tokens.npy and fashion.npy")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=["normal", "quick", "faiss", "SuperKMeans"])
    options, contenders, ratios = parser.parse_args(), Contenders(), []
    print_row("Job, k", *(f"{name}: s, and SSE over the first" for name in options.only), header=True)
    with tempfile.TemporaryDirectory() as folder:
        for job in options.jobs:
            if job in VECTORS:
                path, k = options.vectors / f"{VECTORS[job][0]}.npy", VECTORS[job][1]
            else:
                path, (make, k) = Path(folder, "rows.npy"), workloads.WORKLOADS[job]
                np.save(path, make())
            found = [contenders.run(name, measure, name, path, k, job in VECTORS) for name in options.only]
            ratios.append([seconds / found[0][0] for seconds, _ in found])
            print_row(f"{job}, {k:,}", *(f"{seconds:.3g}, {sse / found[0][1] - 1:+.1%}" for seconds, sse in found))
    print_row("Time over the first, geometric mean", *map(geometric_mean, np.transpose(ratios)))


if __name__ == "__main__":
    main()
