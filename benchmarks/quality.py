"""Compare the SSE and the time of the default fit with the peers' best efforts."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import workloads
from harness import Contenders, geometric_mean, print_row, sse_of

LABELLED = ["s1", "s2", "s3", "s4", "a1", "a2", "a3", "unbalance", "d31", "birch1", "birch2"]


def kentroid_fit(X, k, seed):
    from kentroid import KMeans

    return KMeans(k, random_state=seed).fit(X).cluster_centers_


def sklearn_fit(X, k, seed, n_init="auto"):
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=seed, n_init=n_init).fit(X).cluster_centers_


def sklearn_ten_starts(X, k, seed):
    return sklearn_fit(X, k, seed, n_init=10)


def bkmeans_fit(X, k, seed):
    from bkmeans import BKMeans

    return BKMeans(n_clusters=k, random_state=seed).fit(X).cluster_centers_


def ckmeans_fit(X, k, _):
    from ckmeans import ckmeans

    return np.array([[np.mean(group)] for group in ckmeans(X[:, 0], k)])


def kmeans1d_fit(X, k, _):
    from kmeans1d import cluster

    return np.array(cluster(X[:, 0], k).centroids)[:, None]


def nearest(X, centers):
    from kentroid.data.opening import open_rows

    return open_rows(X).predict(np.array(centers, np.float64, order="C"))


def measure(fit, path, k, seeds):
    X = np.load(path)
    fit(X[:500], 5, 0)  # Imports, loaded code and thread pools are not what is measured.
    began = time.perf_counter()
    results = [fit(X, k, seed) for seed in range(seeds)]
    return (time.perf_counter() - began) / seeds, results


def compare(contenders, X, k, seeds_by_fit):
    """Each contender's mean seconds, its mean SSE, and the centres of each of its runs."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "rows.npy"), X)
        runs = [contenders.run(fit, measure, fit, path, k, seeds) for fit, seeds in seeds_by_fit.items()]
    seconds, centers = zip(*runs, strict=True)
    sse = [np.mean([sse_of(X, found, nearest(X, found)) for found in each]) for each in centers]
    return np.array(seconds), np.array(sse), centers


def finds_all(true_centers, centers):
    """Whether each true centre is the nearest to some found one, and the reverse."""
    return len(set(nearest(centers, true_centers))) == len(set(nearest(true_centers, centers))) == len(centers)


def labelled_sets(folder):
    for name in LABELLED:
        X, labels = (np.loadtxt(folder / f"{name}.{part}.gz") for part in ("data", "labels"))
        yield name, X, np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])


def mixtures():
    """Groups whose sizes are log-normal with deviation `skew`, about `gap` noise deviations apart."""
    rng = np.random.default_rng(0)
    for n, d, k, gap, skew, outliers in [
        (20_000, 2, 40, 80, 1.5, 0),
        (20_000, 10, 30, 25, 2, 0),
        (10_000, 10, 30, 20, 0, 10),
        (10_000, 100, 40, 14, 0.5, 0),
        (5_000, 500, 20, 25, 1, 0),
    ]:
        true_centers, sizes = rng.normal(size=(k, d)) * gap / np.sqrt(2 * d), rng.lognormal(0, skew, k)
        X = true_centers[rng.choice(k, n, p=sizes / sizes.sum())] + rng.normal(size=(n, d))
        X[:outliers] *= 5
        yield f"{n} × {d}, skew {skew}, {outliers} outliers", X, true_centers


def against_the_best(contenders, cases, seeds, large_seeds):
    print_row(
        "Set", "All found", "`bkmeans`", "`n_init=10`", "SSE against `bkmeans`", "against `n_init=10`",
        "ms", "Speed over `bkmeans`", "over `n_init=10`", header=True,
    )  # fmt: skip
    ratios = []
    for name, X, true_centers in cases:
        peer_seeds = seeds if X.size < 30_000 else large_seeds
        fits = {kentroid_fit: seeds, bkmeans_fit: peer_seeds, sklearn_ten_starts: peer_seeds}
        seconds, sse, centers = compare(contenders, X, len(true_centers), fits)
        ratios.append(seconds[1:] / seconds[0])
        print_row(
            name, *[f"{sum(finds_all(true_centers, found) for found in each)}/{len(each)}" for each in centers],
            *[f"{excess:+.3%}" for excess in sse[0] / sse[1:] - 1], seconds[0] * 1e3,
            *[f"{ratio:.1f}×" for ratio in ratios[-1]],
        )  # fmt: skip
    print("\nGeometric means:", *[f"{geometric_mean(column):.1f}×" for column in np.transpose(ratios)])


def against_the_default(contenders, names, seeds, large_seeds):
    print_row("Workload", "Seeds", "Kentroid, s", "scikit-learn, s", "Speed", "Mean SSE", header=True)
    ratios = []
    for name in names:
        make, k = workloads.WORKLOADS[name]
        X = make()
        count = seeds if X.size * k < 1e9 else large_seeds
        seconds, sse, _ = compare(contenders, X, k, {kentroid_fit: count, sklearn_fit: count})
        ratios.append(seconds[1] / seconds[0])
        print_row(name, str(count), *seconds, f"{ratios[-1]:.1f}×", f"{sse[0] / sse[1] - 1:+.2%}")
    print(f"\nGeometric mean: {geometric_mean(ratios):.1f}×")


def one_feature(contenders, n=1_000_000, k=16):
    print_row("Values", "Kentroid, s", "`ckmeans`, s", "`kmeans1d`, s", "Speed", "SSE against the lower", header=True)
    rng = np.random.default_rng(0)
    for name, x in {
        "uniform": rng.random(n),
        "log-normal": rng.lognormal(size=n),
        "30 groups": rng.normal(size=30)[rng.integers(0, 30, n)] * 20 + rng.normal(size=n),
    }.items():
        seconds, sse, _ = compare(contenders, x[:, None], k, {kentroid_fit: 3, ckmeans_fit: 1, kmeans1d_fit: 1})
        print_row(name, *seconds, f"{seconds[1:].min() / seconds[0]:.1f}×", f"{sse[0] / sse[1:].min() - 1:+.0e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["labelled", "mixtures", "workloads", "one-feature"])
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS), help="workloads; by default all seven")
    parser.add_argument("--data", type=Path, help="for labelled: the folder of NAME.data.gz and NAME.labels.gz")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--large-seeds", type=int, default=1, help="the seeds where a peer is slow")
    options = parser.parse_args()
    contenders, seeds = Contenders(), (options.seeds, options.large_seeds)
    if options.job == "one-feature":
        one_feature(contenders)
    elif options.job == "workloads":
        against_the_default(contenders, options.names, *seeds)
    elif options.job == "mixtures":
        against_the_best(contenders, mixtures(), *seeds)
    elif options.data:
        against_the_best(contenders, labelled_sets(options.data), *seeds)
    else:
        parser.error("labelled needs --data")


if __name__ == "__main__":
    main()
