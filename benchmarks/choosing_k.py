"""Measure how often `choose_k` names the true k, and time it and the silhouette beside scikit-learn."""

import argparse
from collections import Counter
from itertools import product
from pathlib import Path

import mixtures
import numpy as np
import workloads
from harness import Contenders, best_time, print_row

HELD_OUT = 3000  # The rule's constants were chosen on seeds below this.
KS = range(1, 21)
TIMED = {
    "2 features, 15 groups": lambda n: workloads.blobs(n, 2, 15, 30.0, np.float64),
    "16 features, 8 groups": lambda n: workloads.blobs(n, 16, 8, 3.0, np.float64),
    "32 features, noise": lambda n: workloads.noise(n, 32),
}


def choose(X, ks=None, seed=0):
    from kentroid import choose_k

    return choose_k(X, ks, random_state=seed)


def labelled_sets(folder):
    for path in sorted(folder.glob("*.data.gz")):
        name, X = path.name.split(".")[0], np.loadtxt(path)
        k = len(set(np.loadtxt(folder / f"{name}.labels.gz")))
        yield name, (X - X.mean(axis=0)) / X.std(axis=0) if name in ("wine", "wdbc") else X, k
    rng = np.random.default_rng(HELD_OUT)
    yield "three squares", np.concatenate([rng.uniform(a, b, (200, 2)) for a, b in [(1, 6), (4, 10), (9, 15)]]), 3


def labelled(options):
    print_row("Set", "True k", "Chosen, on each seed", "Clustered", header=True)
    for name, X, k in labelled_sets(options.data):
        choices = [choose(X, seed=seed) for seed in range(options.seeds or 5)]
        print_row(name, str(k), " ".join(str(c.k) for c in choices), str(all(c.clustered for c in choices)))


def single_rules(X, true_k):
    """Each rule's k, up to the root of the rows (12 to 64) but always past the true k."""
    from kentroid.selection import scores

    scores.SILHOUETTE_ROWS = 1500
    choice = choose(X, range(1, max(int(np.clip(len(X) ** 0.5, 12, 64)), true_k + 3) + 1))
    falls = -np.diff(np.log(choice.sse))
    return {
        "Log-SSE drop": 2 + np.argmax(falls[:-1] / np.maximum.accumulate(falls[::-1])[-2::-1]),
        "Silhouette": 1 + np.nanargmax(choice.scores["silhouette"]),
        "Calinski-Harabasz": 1 + np.nanargmax(choice.scores["calinski_harabasz"]),
        "Davies-Bouldin": 1 + np.nanargmin(choice.scores["davies_bouldin"]),
        "Elbow": choice.elbow,
    }


def mixed(options):
    total, seeds = Counter(), range(HELD_OUT, HELD_OUT + (options.seeds or 30))
    for kind in mixtures.KINDS:
        misses = Counter()
        for X, k in (mixtures.mixture(kind, seed) for seed in seeds):
            choice = choose(X)
            answers = {"Kentroid": choice.k if choice.clustered else 1, **single_rules(X, k)}
            misses.update({rule: int(answer != k) for rule, answer in answers.items()})
        if not total:
            print_row(f"Misses in {len(seeds)}", *misses, header=True)
        print_row(kind, *map(str, misses.values()))
        total.update(misses)
    print_row(f"All {len(seeds) * len(mixtures.KINDS)}", *map(str, total.values()))


def clouds(options):
    print_row("Rows", *(f"{kind}: no clusters found" for kind in mixtures.CLOUDS), header=True)
    for n in (100, 300, 1000, 10_000, 100_000):
        seeds = range(HELD_OUT, HELD_OUT + (options.seeds or (10 if n <= 1000 else 1)))
        cases = list(product((1, 2, 3, 5, 10, 50), seeds))
        right = [
            sum(not choose(mixtures.cloud(kind, n, *case)).clustered for case in cases) for kind in mixtures.CLOUDS
        ]
        print_row(f"{n:,}", *(f"{count} of {len(cases)}" for count in right))


def time_sweep(contender, name, n):
    """Seconds, and the SSE for each k of the models that a user would get, beside the SSE that was reported."""
    X = TIMED[name](n)
    if contender == "kentroid":
        choose(X[:3000], KS)
        seconds, choice = best_time(lambda: choose(X, KS))
        return seconds, np.array([choice.model(k).inertia_ for k in KS]), choice.sse
    from sklearn.cluster import KMeans

    KMeans(2).fit(X[:3000])
    return best_time(lambda: np.array([KMeans(k, random_state=0).fit(X).inertia_ for k in KS]))


def speed(options):
    print_row(
        "Rows", "Data", "Kentroid, s", "scikit-learn, s", "Ratio", "Models' SSE", "Worst error of .sse", header=True
    )
    contenders = Contenders()
    for n, name in product(options.rows, TIMED):
        if n > 100_000 and "noise" in name:  # scikit-learn would run hundreds of iterations for each k.
            continue
        ours, models, curve = contenders.run("kentroid", time_sweep, "kentroid", name, n)
        theirs, peer = contenders.run("scikit-learn", time_sweep, "scikit-learn", name, n)
        assert (np.diff(curve) <= 0).all()
        errors = f"{np.mean(models / peer) - 1:+.1%}", f"{np.abs(curve / models - 1).max():.1%}"
        print_row(f"{n:,}", name, ours, theirs, theirs / ours, *errors)


def time_silhouette(module, dtype):
    score = __import__(module, fromlist=["silhouette_score"]).silhouette_score
    X = workloads.blobs(50_000, 16, 10, 3.0, dtype)
    labels = np.square(X[:, None] - X[:10]).sum(axis=2).argmin(axis=1)
    score(X[:1000], labels[:1000])
    return best_time(lambda: score(X, labels))


def silhouette(_):
    print_row("50,000 × 16", "Kentroid, s", "scikit-learn, s", "Ratio", "Difference", header=True)
    contenders = Contenders()
    for dtype in ("float64", "float32"):
        (ours, a), (theirs, b) = (contenders.run(m, time_silhouette, m, dtype) for m in ("kentroid", "sklearn.metrics"))
        print_row(dtype, ours, theirs, theirs / ours, abs(a - float(b)))


if __name__ == "__main__":
    jobs = {"labelled": labelled, "mixtures": mixed, "clouds": clouds, "speed": speed, "silhouette": silhouette}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("data", nargs="?", type=Path, help="for `labelled`: NAME.data.gz and NAME.labels.gz files")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--rows", type=int, nargs="+", default=[5000, 1_000_000])
    arguments = parser.parse_args()
    if arguments.job == "labelled" and not arguments.data:
        parser.error("`labelled` needs the folder of the sets")
    jobs[arguments.job](arguments)
