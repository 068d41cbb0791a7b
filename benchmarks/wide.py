"""Recover plain groups from few rows of many features, beside ten starts of Hartigan's method, one row at a time."""

import argparse
import time

import numba
import numpy as np
from harness import print_row
from sklearn.metrics import adjusted_rand_score

from kentroid import KMeans, choose_k

SHAPES = {  # Rows, features, groups, and the deviation of the groups' means.
    "tuned": [
        (60, 5000, 3, 0.17),
        (200, 1000, 5, 0.17),
        (1000, 384, 20, 0.25),
        (2000, 768, 40, 0.2),
        (60, 100, 3, 0.45),
    ],
    "new": [
        (90, 2000, 4, 0.18),
        (300, 600, 8, 0.22),
        (600, 1500, 12, 0.15),
        (1500, 256, 25, 0.32),
        (150, 200, 6, 0.35),
        (400, 3000, 2, 0.06),
    ],
    "held-out": [
        (80, 3000, 3, 0.14),
        (240, 800, 6, 0.19),
        (500, 512, 16, 0.27),
        (1200, 1024, 20, 0.17),
        (120, 128, 4, 0.35),
        (300, 2000, 2, 0.08),
    ],
}


@numba.njit
def hartigan(products, labels, k):
    """Improve `labels` in place, from the rows' products with each other. Returns the SSE."""
    n = len(labels)
    with_sums, squares, sizes = np.zeros((k, n)), np.zeros(k), np.zeros(k)
    for i in range(n):
        with_sums[labels[i]] += products[i]
        sizes[labels[i]] += 1
    for i in range(n):
        squares[labels[i]] += with_sums[labels[i], i]
    moved = True
    while moved:
        moved = False
        for i in range(n):
            old = labels[i]
            if sizes[old] < 2:
                continue
            distances = products[i, i] - 2 * with_sums[:, i] / sizes + squares / sizes**2
            costs = distances * sizes / (sizes + 1)
            costs[old] = distances[old] * sizes[old] / (sizes[old] - 1) * (1 - 1e-12)
            new = costs.argmin()
            if new != old:
                for cluster, sign in ((old, -1), (new, 1)):
                    squares[cluster] += products[i, i] + 2 * sign * with_sums[cluster, i]
                    with_sums[cluster] += sign * products[i]
                    sizes[cluster] += sign
                labels[i], moved = new, True
    return np.trace(products) - (squares / sizes).sum()


def measure(n, d, k, spread, seed, choosing):
    rng, truth = np.random.default_rng(seed), np.arange(n) % k
    noise = rng.normal(size=(n, d))
    X = spread * rng.normal(size=(k, d))[truth] + noise
    products, starts = X @ X.T, [rng.permutation(truth) for _ in range(10)]
    best = starts[np.argmin([hartigan(products, labels, k) for labels in starts])]
    began = time.perf_counter()
    labels = KMeans(k, random_state=seed).fit(X).labels_
    results = [time.perf_counter() - began, adjusted_rand_score(truth, labels), adjusted_rand_score(truth, best)]
    if choosing:
        choice = choose_k(X, random_state=seed)
        results += [choice.clustered and choice.k == k, not choose_k(noise, random_state=seed).clustered]
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", choices=SHAPES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--choose", action="store_true", help="also choose k, for the groups and for the noise alone")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    choices = ["True k chosen", "None found in noise"] * options.choose
    print_row("n × d, k", "Kentroid, s", "Its adjusted Rand index", "Hartigan's", *choices, header=True)
    for n, d, k, spread in SHAPES[options.shapes]:
        seconds, ours, theirs, *right = np.array([measure(n, d, k, spread, seed, options.choose) for seed in seeds]).T
        counts = [f"{count.sum():.0f} of {len(seeds)}" for count in right]
        print_row(f"{n} × {d}, {k}", float(np.median(seconds)), f"{ours.mean():.3f}", f"{theirs.mean():.3f}", *counts)


if __name__ == "__main__":
    main()
