"""Check and time 20 Lloyd iterations and a default fit on a GPU, beside the peers that are installed."""

import argparse
import itertools
import time
from importlib.util import find_spec

import torch
from harness import geometric_mean, print_row

from kentroid import KMeans

SHAPES = [(10_000_000, 3, 64), (1_000_000, 64, 64), (1_000_000, 128, 4096), (1_000_000, 768, 1024)]
ITERATIONS = 20


def make_data(n, d, k, kind, dtype):
    """Gaussian noise, or k Gaussian groups whose means are three times as spread, and k rows to start from."""
    generator = torch.Generator("cuda").manual_seed(0)
    X = torch.randn(n, d, generator=generator, device="cuda")
    if kind == "clustered":
        means = 3 * torch.randn(k, d, generator=generator, device="cuda")
        X += means[torch.randint(k, (n,), generator=generator, device="cuda")]
    X = X.to(dtype)
    return X, X[:k].clone()


def kentroid(X, k, start):
    options = {"random_state": 0} if start is None else {"init": start, "max_iter": ITERATIONS, "tol": 0}
    return KMeans(k, **options).fit(X)


def flashlib(X, k, start):
    from flashlib import flash_kmeans

    options = {} if start is None else {"init_centroids": start.clone(), "max_iters": ITERATIONS, "tol": 0.0}
    return flash_kmeans(X, k, **options)[1]


def flash_kmeans(X, k, start):
    from flash_kmeans import batch_kmeans_Euclid

    options = {} if start is None else {"init_centroids": start[None].clone(), "max_iters": ITERATIONS, "tol": 0.0}
    return batch_kmeans_Euclid(X[None], k, **options)[1][0]


def chunked_pytorch(X, k, start):
    centers = X[torch.randperm(len(X), device=X.device)[:k]] if start is None else start
    for _ in range(100 if start is None else ITERATIONS):
        labels = nearest(X, centers)
        sums = torch.zeros_like(centers, dtype=torch.float32).index_add_(0, labels, X.float())
        sizes = labels.bincount(minlength=k)[:, None]
        centers = torch.where(sizes > 0, sums / sizes, centers).to(X.dtype)
    return centers


PEERS = [peer for peer in (flashlib, flash_kmeans) if find_spec(peer.__name__)] or [chunked_pytorch]


def parts(X, centers):
    return X.split(2**27 // sum(centers.shape))


def nearest(X, centers):
    """By brute force, in the type of `centers`."""
    halves = centers.square().sum(1) / 2
    return torch.cat(
        [halves.addmm(part.to(centers.dtype), centers.T, alpha=-1).argmin(1) for part in parts(X, centers)]
    )


def squared_distances(X, centers, labels):
    pairs = zip(parts(X, centers), parts(labels, centers), strict=True)
    return torch.cat([(part - centers[own]).square().sum(1) for part, own in pairs])


def least_distances(X, centers):
    return squared_distances(X, centers.double(), nearest(X, centers.double()))


def checked_sse(X, model):
    """The model's SSE in float64, once its labels and its own figure have been found right."""
    own = squared_distances(X, model.cluster_centers_.double(), model.labels_)
    wrong = int((own > least_distances(X, model.cluster_centers_) * (1 + 1e-12)).sum())
    assert not wrong, f"{wrong} rows do not have their nearest centre"
    assert abs(model.inertia_ / float(own.sum()) - 1) < 1e-9, f"inertia_ is {model.inertia_}, not {float(own.sum())}"
    return float(own.sum())


def best_time(job, budget):
    """The least milliseconds of two or more runs, of which the first may compile, and the first and last results."""
    times, first = [], None
    while len(times) < 2 or sum(times[1:]) < budget:
        torch.cuda.synchronize()
        began = time.perf_counter()
        result = job()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
        first = result if first is None else first
    return 1000 * min(times), first, result


def compare(X, k, start, budget):
    """Kentroid's and the fastest peer's times, that peer's name, Kentroid's iterations, and its SSE over the peer's."""
    ours, first, model = best_time(lambda: kentroid(X, k, start), budget)
    assert torch.equal(first.cluster_centers_, model.cluster_centers_), "two runs differ"
    results = {peer.__name__: best_time(lambda peer=peer: peer(X, k, start), budget) for peer in PEERS}
    name = min(results, key=lambda name: results[name][0])
    theirs, _, centers = results[name]
    return ours, theirs, name, model.n_iter_, checked_sse(X, model) / float(least_distances(X, centers).sum())


def run_table(title, shapes, given_start, budget):
    print_row(
        title, "Data", "Type", "Kentroid, ms", "Peer, ms", "Peer", "Ratio", "Iterations", "SSE ratio", header=True
    )
    ratios = {torch.float32: [], torch.float16: []}
    for (n, d, k), kind, dtype in itertools.product(shapes, ("clustered", "noise"), ratios):
        X, start = make_data(n, d, k, kind, dtype)
        ours, theirs, name, n_iter, sse = compare(X, k, start if given_start else None, budget)
        ratios[dtype].append(theirs / ours)
        case = f"{n:,} × {d}, k={k}", kind, str(dtype).removeprefix("torch.")
        print_row(*case, f"{ours:.1f}", f"{theirs:.1f}", name, theirs / ours, str(n_iter), f"{sse:.4f}")
    single, half = ratios.values()
    print(
        f"\nGeometric mean {geometric_mean(single + half):.2f}: float32 {geometric_mean(single):.2f} "
        f"(least {min(single):.2f}), float16 {geometric_mean(half):.2f} (least {min(half):.2f})\n"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--shape", type=int, nargs=3, action="append", metavar=("N", "D", "K"), help="instead of the four"
    )
    parser.add_argument("--only", choices=["iterations", "default"], help="print just one of the two tables")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds for which to repeat each fit")
    options = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    if options.only != "default":
        run_table(f"{ITERATIONS} iterations", options.shape or SHAPES, True, options.budget)
    if options.only != "iterations":
        run_table("Default fit", options.shape or SHAPES, False, options.budget)


if __name__ == "__main__":
    main()
