"""Time seeding, `transform`, `score`, tiny jobs and a second thread, beside scikit-learn."""

import argparse
import importlib
import tempfile
from pathlib import Path

import numpy as np
import workloads
from harness import Contenders, best_time, print_row

MODULES = "kentroid", "sklearn.cluster"


def _fitted(module, X, start):
    model = importlib.import_module(module).KMeans(len(start), init=start, n_init=1, max_iter=1)
    return model.fit(start)


def seeding(module, path, start):
    X, seed = np.load(path), importlib.import_module(module).kmeans_plusplus
    seed(X[:2000], 8)
    return best_time(lambda: seed(X, len(start)), 0.4)[0]


def transform(module, path, start):
    model = _fitted(module, X := np.load(path), start)
    return best_time(lambda: model.transform(X), 0.3)[0]


def score(module, path, start):
    model = _fitted(module, X := np.load(path), start)
    return best_time(lambda: model.score(X), 0.15)[0]


def one_row(module, path, start):
    model = _fitted(module, X := np.load(path), start)
    return best_time(lambda: model.predict(X[:1]), 0.05)[0]


def tiny_fit(module):
    X, estimator = np.random.default_rng(0).random((100, 2)), importlib.import_module(module).KMeans
    fits = [estimator(4, init="random", n_init=1, random_state=seed) for seed in range(20)]
    fits[0].fit(X)
    return best_time(lambda: [model.fit(X) for model in fits], 0.2)[0] / len(fits)


def second_thread(path, start):
    from kentroid import KMeans

    X, models = np.load(path), [KMeans(len(start), init=start, max_iter=20, tol=0, n_threads=n) for n in (1, 2)]
    one, two = (best_time(lambda model=model: model.fit(X))[0] for model in models)
    return one / two


def seeded_sse(module, path, k, runs):
    from kentroid.data.opening import open_rows

    X, seed = np.load(path), importlib.import_module(module).kmeans_plusplus
    return [open_rows(X).sse(seed(X, k, random_state=run)[0].astype(np.float64)) for run in range(runs)]


def main():
    jobs = {"seeding": seeding, "transform": transform, "score": score, "one-row": one_row}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS), help="workloads; by default all seven")
    parser.add_argument("--skip", action="append", default=[], choices=[*jobs, "threads"])
    parser.add_argument("--quality", type=int, metavar="RUNS", help="compare the mean SSE after seeding instead")
    parser.add_argument("--rows", type=int, help="use only this many rows, drawn at random")
    options, contenders = parser.parse_args(), Contenders()
    jobs = {name: job for name, job in jobs.items() if name not in options.skip}
    threads = ["two threads over one"] * ("threads" not in options.skip)
    print_row("Workload", *(["Mean SSE over scikit-learn's"] if options.quality else [*jobs, *threads]), header=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            make, k = workloads.WORKLOADS[name]
            X = np.random.default_rng(0).permutation(make())[: options.rows] if options.rows else make()
            np.save(path := Path(folder, "rows.npy"), X)
            if options.quality:
                sse = np.array([contenders.run(m, seeded_sse, m, path, k, options.quality) for m in MODULES])
                sse /= sse[1].mean()
                print_row(name, f"{sse[0].mean() - 1:+.2%} ± {np.sqrt(sse.var(axis=1).sum() / options.quality):.2%}")
                continue
            start = workloads.start(X, k)
            times = [[contenders.run(m, job, m, path, start) for m in MODULES] for job in jobs.values()]
            scaling = [f"{contenders.run(MODULES[0], second_thread, path, start):.2f}×" for _ in threads]
            print_row(name, *(f"{theirs / ours:.1f}×" for ours, theirs in times), *scaling)
    if not options.quality:
        ours, theirs = (contenders.run(module, tiny_fit, module) for module in MODULES)
        print(f"\nA fit of 100 × 2 takes {ours * 1e6:.0f} µs: {theirs / ours:.1f}×.")


if __name__ == "__main__":
    main()
