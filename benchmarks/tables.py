"""Time whole `kentroid fit` processes beside a minimal Polars and scikit-learn script.

    python benchmarks/tables.py SCRATCH_FOLDER [--rows 3000000] [--only-kentroid]

The large table is made in the folder on first use. Both sides read, standardise, fit and write every row.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

PENGUINS = Path(__file__).parents[1] / "examples" / "penguins.csv"
BODY = ["Culmen Length (mm)", "Culmen Depth (mm)", "Flipper Length (mm)", "Body Mass (g)"]
PEER = """
import sys
import polars as pl
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

source, out, k, *columns = sys.argv[1:]
table = pl.read_csv(source, null_values="NA")
if columns:
    table = table.drop_nulls(columns)
scaled = StandardScaler(copy=False).fit_transform((table[columns] if columns else table).to_numpy(writable=True))
model = KMeans(int(k), random_state=0).fit(scaled)
table.with_columns(cluster=model.labels_).write_csv(out)
print('{"sse": %r}' % model.inertia_)
"""


def make_table(path: Path, n_rows: int) -> None:
    """Ten overlapping groups in 16 columns of unlike units, with four decimals."""
    rng = np.random.default_rng(0)
    groups = rng.integers(10, size=n_rows)
    columns = {
        f"m{column}": ((rng.normal(0, 2, 10)[groups] + rng.normal(size=n_rows)) * 10 ** (column % 3)).round(4)
        for column in range(16)
    }
    pl.DataFrame(columns).write_csv(path)


def run(command: list, repeats: int) -> tuple[float, float, float]:
    """The least seconds, the peak memory in GB, and the SSE."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as process:
            printed = process.stdout.read()
            usage = os.wait4(process.pid, 0)[2]
        seconds.append(time.perf_counter() - start)
    return min(seconds), usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6), json.loads(printed)["sse"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--only-kentroid", action="store_true")
    arguments = parser.parse_args()
    large, out = arguments.folder / f"table-{arguments.rows}.csv", arguments.folder / "labelled.csv"
    if not large.exists():
        make_table(large, arguments.rows)
    for source, k, columns, repeats in [(PENGUINS, 3, BODY, 3), (large, 10, [], 3)]:
        named = ["--columns", ",".join(columns)] if columns else []
        ours = run(["-m", "kentroid", "fit", source, "-k", k, "--out", out, "--json", *named], repeats)
        print("{}\n  Kentroid {:6.2f} s {:5.2f} GB  SSE {:.6g}".format(source.name, *ours), flush=True)
        if not arguments.only_kentroid:
            peer = run(["-c", PEER, source, out, k, *columns], repeats)
            print("  peer     {:6.2f} s {:5.2f} GB  SSE {:.6g}".format(*peer), f" ratio {peer[0] / ours[0]:.1f}x")
        out.unlink()


if __name__ == "__main__":
    main()
