"""Times the pictures, the report and the palette, beside what a user would otherwise write.

python benchmarks/pictures.py [--rows 1000000]
"""

import argparse
import io
import tempfile
from pathlib import Path

from harness import best_time, print_row  # isort: skip

import numpy as np
import skimage.data
from matplotlib.figure import Figure
from PIL import Image
from sklearn.cluster import KMeans as PeerKMeans
from sklearn.decomposition import PCA

import kentroid
from kentroid.report import canvas, page
from kentroid.workflow.palette import palette


def peer_plot(X, labels):
    figure = Figure(figsize=(7.6, 5.6), dpi=150)
    figure.add_subplot().scatter(*PCA(2).fit_transform(X).T, c=labels, s=1, linewidths=0)
    figure.savefig(io.BytesIO())


def peer_palette(photo, out):
    pixels = np.asarray(Image.open(photo))
    model = PeerKMeans(16, random_state=0).fit(pixels.reshape(-1, 3).astype(np.float32))
    image = Image.fromarray(model.labels_.reshape(pixels.shape[:2]).astype(np.uint8))
    image.putpalette(model.cluster_centers_.round().astype(np.uint8).tobytes())
    image.save(out)


def squared_error(photo, small):
    original, reduced = (np.asarray(Image.open(path).convert("RGB"), float) for path in (photo, small))
    return np.square(original - reduced).sum()


def main(rows, folder):
    rng = np.random.default_rng(0)
    X = 2 * rng.normal(size=(8, 16))[rng.integers(8, size=rows)] + rng.normal(size=(rows, 16))
    table = kentroid.cluster_table(X, 8)
    labels, centers = table.labels, table.scaled_centers
    steps = kentroid.KMeans(8, init=X[:8], max_iter=9, tol=0, record=True, random_state=0).fit(X).steps_
    photo, ours, theirs = folder / "photo.jpg", folder / "ours.png", folder / "theirs.png"
    Image.fromarray(skimage.data.astronaut()).resize((4000, 3000), Image.Resampling.LANCZOS).save(photo, quality=92)

    def draw():
        kentroid.plot.clusters(X, labels, centers, ax=canvas.off_screen_axes()).figure.savefig(io.BytesIO())

    print_row("Job", "Kentroid, s", "Peer, s", "Ratio", "Note", header=True)
    own, peer = best_time(draw, 1.5)[0], best_time(lambda: peer_plot(X, labels))[0]
    print_row(f"Clusters, {rows:,} x 16, to PNG", own, peer, peer / own, "")
    own = best_time(lambda: kentroid.plot.save_animation(X, steps, folder / "fit.gif"))[0]
    print_row(f"Animation of {len(steps)} steps", own, "", "", "")
    own, html = best_time(lambda: page.render(table))
    print_row("Report", own, "", "", f"{len(html.encode()) / 1e6:.2f} MB")
    own, peer = best_time(lambda: palette(photo, 16, out=ours))[0], best_time(lambda: peer_palette(photo, theirs))[0]
    error = squared_error(photo, ours) / squared_error(photo, theirs)
    print_row("Palette of 16, 12 megapixels", own, peer, peer / own, f"{error:.3f} of the peer's error")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().rows, Path(scratch))
