"""Time 20 Lloyd iterations and `predict` beside the peers, and check each contender's SSE."""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import workloads
from harness import Contenders, best_time, geometric_mean, print_row, sse_of
from peers import CONTENDERS

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
}


def measure(name, path, start, budget, with_predict):
    X, fit = np.load(path), CONTENDERS[name]
    small = workloads.noise(2000, X.shape[1]).astype(X.dtype)
    fit(small, small[:8])  # Imports, loaded code and thread pools are not what is measured.
    seconds, (centers, labels, predict) = best_time(lambda: fit(X, start), budget)
    return seconds, sse_of(X, centers, labels), best_time(lambda: predict(X), budget / 4)[0] if with_predict else np.nan


def draw_chart(path, names, ratios):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 3.2), layout="constrained")
    ax = figure.subplots()
    ax.bar_label(ax.barh(names, ratios, color="#2a6fbb"), fmt="%.1f×", padding=3)
    ax.axvline(1, color="black", linewidth=1)
    ax.set(xlabel="Speed over the fastest peer (the line), 20 Lloyd iterations")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(workloads.WORKLOADS), help="workloads; by default all seven")
    parser.add_argument("--shapes", type=int, help="time this many drawn shapes instead")
    parser.add_argument("--seed", type=int, default=0, help="of the drawn shapes")
    parser.add_argument("--most-work", type=float, default=6e9, help="the largest n * (d + 8) * (k + 16) to draw")
    parser.add_argument("--avx2", action="store_true", help="hold Kentroid and scikit-learn to AVX2")
    parser.add_argument("--chart", type=Path, help="save the ratios as a picture")
    options = parser.parse_args()
    names = list(CONTENDERS)[: 2 if options.avx2 else None]
    os.environ.update(AVX2 if options.avx2 else {})
    if options.shapes:
        cases = workloads.drawn_shapes(options.shapes, options.seed, options.most_work)
    else:
        cases = ((name, workloads.WORKLOADS[name][0](), workloads.WORKLOADS[name][1]) for name in options.names)

    contenders, ratios, over_sklearn = Contenders(), {}, []
    with_predict, budget = not (options.shapes or options.avx2), 0.1 if options.shapes else 0.8
    columns = ["Ratio", "SSE against scikit-learn's", "Peers' SSE", *["`predict` ratio"] * with_predict]
    print_row("Seconds", *names, *columns, header=True)
    with tempfile.TemporaryDirectory() as folder:
        for title, X, k in cases:
            np.save(path := Path(folder, "rows.npy"), X)
            arguments = path, workloads.start(X, k), budget, with_predict
            seconds, sse, predict = np.transpose([contenders.run(name, measure, name, *arguments) for name in names])
            ratios[title], excess = seconds[1:].min() / seconds[0], sse / sse[1] - 1
            over_sklearn.append(seconds[1] / seconds[0])
            print_row(
                title, *seconds, f"**{ratios[title]:.1f}×**", f"{excess[0]:+.3%}",
                f"{excess[1:].min():+.1%} to {excess[1:].max():+.1%}",
                *[f"{predict[1:].min() / predict[0]:.1f}×"] * with_predict,
            )  # fmt: skip
    values = list(ratios.values())
    print(
        f"\nOver the fastest peer: geometric mean {geometric_mean(values):.1f}×, least {min(values):.1f}×,",
        f"at least 2× on {sum(value >= 2 for value in values)} of {len(values)}.",
        f"Over scikit-learn: least {min(over_sklearn):.1f}×.",
    )
    if options.chart:
        draw_chart(options.chart, list(ratios), values)


if __name__ == "__main__":
    main()
