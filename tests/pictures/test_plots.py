import io
import os
import subprocess
import sys
from types import SimpleNamespace

import naive
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.colors import to_hex
from PIL import Image
from scipy import sparse

from kentroid import KMeans, choose_k, plot
from kentroid.algorithms.lloyd import Step
from kentroid.report import canvas, frames, plots
from kentroid.report.look import UNLABELLED, cluster_colours, number, percent
from kentroid.report.projection import plane_for

X = np.repeat([[0.0, 0], [10, 0], [5, 9]], 40, axis=0) + np.random.default_rng(0).normal(size=(120, 2))


def pixels_of(ax):
    buffer = io.BytesIO()
    ax.figure.savefig(buffer, format="png")
    return np.asarray(Image.open(buffer).convert("RGB"))


def colour_at(pixels, ax, point):
    x, y = ax.transData.transform(point)
    return pixels[len(pixels) - 1 - int(y), int(x)].astype(int)


def recorded():
    return KMeans(3, init=X[:3], record=True).fit(X)


def test_rows_take_their_clusters_colours_and_centres_their_numbers():
    model = KMeans(3, random_state=0).fit(X)
    ax = plot.clusters(X, model, names=["width", "height"])
    dots = ax.collections[0]
    np.testing.assert_array_equal(dots.get_offsets(), X)
    assert [to_hex(colour) for colour in dots.get_facecolors()] == [cluster_colours(3)[j] for j in model.labels_]
    assert [text.get_text() for text in ax.texts] == ["0", "1", "2"]
    np.testing.assert_allclose([text.get_position() for text in ax.texts], model.cluster_centers_)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title("left")) == ("width", "height", "3 clusters of 120 rows")


def test_takes_a_data_frame_a_choice_and_the_callers_axes():
    frame = pd.DataFrame(X, columns=["width", "height"])
    choice = choose_k(frame, random_state=0)
    ax = canvas.off_screen_axes()
    assert plot.clusters(frame, choice, ax=ax) is ax
    assert (ax.get_xlabel(), len(ax.texts)) == ("width", 3)
    ax = canvas.off_screen_axes()
    assert plot.sse_curve(choice, ax) is ax
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), choice.sse)


def test_labels_alone_give_means_and_unlabelled_rows_are_grey():
    rows = np.array([[0, 0], [2, 2], [9, 9], [5, 1], [np.nan, np.nan]])
    ax = plot.clusters(rows, [0, 0, 2, -1, -1])
    assert {text.get_text(): text.get_position() for text in ax.texts} == {"0": (1, 1), "2": (9, 9)}
    assert [to_hex(colour) for colour in ax.collections[0].get_facecolors()][3:] == [UNLABELLED]


@pytest.mark.parametrize(("k", "marks"), [(4, {"elbow: k = 4"}), (7, {"elbow: k = 4", "chosen: k = 7"})])
def test_the_curve_marks_the_elbow(k, marks):
    sse = [171203, 107785, 69427, 39536, 30706, 26203, 19238, 19305, 14450]
    ax = plots.sse_curve(SimpleNamespace(ks=range(1, 10), sse=sse, k=k, elbow=4))
    assert {text.get_text() for text in ax.texts} == marks
    assert (4, 39536) in [text.xy for text in ax.texts]


@settings(max_examples=12)
@given(st.integers(3, 150), st.integers(0, 99), st.sampled_from([np.asarray, sparse.csr_array]))
def test_the_plane_is_that_of_the_principal_components(d, seed, kind):
    rows = np.random.default_rng(seed).normal(size=(300, d)) * np.r_[20, 9, np.ones(d - 2)] + 1e4
    left, singular, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    plane = plane_for(kind(rows))
    np.testing.assert_allclose(np.abs(plane.place(kind(rows))), np.abs(left[:, :2] * singular[:2]), atol=1e-4)
    assert f"{singular[0] ** 2 / np.square(singular).sum():.0%}" in plane.x_label


def test_a_lone_row_among_a_million_is_seen():
    rows = np.random.default_rng(0).normal(size=(1_000_000, 2))
    rows[-1] = 30, 25
    ax = plots.clusters(rows, np.zeros(len(rows), int), [[0, 0]])
    assert sum(len(dots.get_offsets()) for dots in ax.collections) < 1000
    pixels = pixels_of(ax)
    for point in [(30, 25), (1.5, -1.5)]:
        red, _, blue = colour_at(pixels, ax, point)
        assert blue > red + 60


def test_past_the_limit_a_sample_is_drawn_and_all_rows_are_counted(monkeypatch):
    monkeypatch.setattr("kentroid.report.scatter.MOST_ROWS", 50)
    ax = plots.clusters(X, (X[:, 1] > 4.5).astype(np.uint8), [[5, 0], [5, 9]])
    dots = ax.collections[0]
    assert [to_hex(c) for c in dots.get_facecolors()] == [
        cluster_colours(2)[int(y > 4.5)] for _, y in dots.get_offsets()
    ]
    assert len(dots.get_offsets()) == 50
    assert [text.get_text() for text in ax.get_legend().texts] == ["0: 80", "1: 40"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rows",
    [np.ones((1, 1)), np.ones((5, 4)), X[:, :1], X + 1.7e12, np.c_[X, X] * 1e-30, np.ones((30_000, 2)), X > 4],
    ids=["one cell", "identical", "one column", "far away", "tiny", "many identical", "bool"],
)
def test_degenerate_data_is_drawn(rows):
    pixels = pixels_of(plot.clusters(rows, np.zeros(len(rows), int)))
    assert (pixels[:, : pixels.shape[1] * 3 // 4] == (0x2F, 0x6F, 0xCE)).all(axis=2).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [r"$\frac{$ cost $x^$", "<b>[bold]", "Доход", "价格"])
@pytest.mark.parametrize("d", [2, 4])
def test_names_stay_text(name, d):
    if not canvas.can_draw(name):
        pytest.skip("no installed font has Chinese characters")
    rows = np.random.default_rng(0).normal(size=(50, d)) * np.r_[9, np.ones(d - 1)]
    ax = plot.clusters(rows, np.zeros(50, int), names=[name, *"abc"][:d])
    pixels_of(ax)  # A formula would raise here, and a missing letter would warn.
    assert name in ax.get_xlabel()


def test_a_name_that_no_font_has_is_numbered():
    with pytest.warns(UserWarning, match="no installed font"):
        ax = plot.clusters(X, np.zeros(120, int), names=["a", "\U000e0fff"])
    assert ax.get_ylabel() == "feature 2"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.clusters(X, [0, 1]), "2 labels for 120 rows"),
        (lambda: plot.clusters(X, np.full(120, 2), X[:2]), "from 0 to 1"),
        (lambda: plot.clusters(X, ["a"] * 120), "whole numbers"),
        (lambda: plot.clusters(X, [0] * 120, np.ones((1, 3))), "2 columns"),
        (lambda: plot.clusters(X, [0] * 120, names=["a"]), "names has 1"),
        (lambda: plot.clusters(X[:, 0], [0] * 120), "rows and columns"),
        (lambda: plot.iteration(X, KMeans(2).fit(X), 0), "record=True"),
        (lambda: plot.iteration(X, recorded(), 99), "no step 99"),
        (lambda: plot.save_animation(X, recorded(), "fit.mp4"), r"\.gif"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_iteration_shows_that_steps_assignment():
    model = recorded()
    ax = plot.iteration(X, model, 0)
    nearest = naive.squared_distances(X, X[:3]).argmin(axis=1)
    assert [to_hex(colour) for colour in ax.collections[0].get_facecolors()] == [cluster_colours(3)[j] for j in nearest]


@pytest.mark.parametrize(("copies", "dtype"), [(1, np.float64), (200, np.float32)])
def test_a_saved_frame_equals_that_step_drawn_alone(tmp_path, copies, dtype):
    rows = np.tile(X, (copies, 1)).astype(dtype)
    model = KMeans(3, init=X[:3], record=True).fit(rows)
    paths = plot.save_frames(rows, model, tmp_path / "new" / "frames")
    assert [path.name for path in paths] == [f"iteration-{i:03}.png" for i in range(len(model.steps_))]
    alone = pixels_of(plot.iteration(rows, model, -1, ax=canvas.off_screen_axes(dpi=120)))
    differing = np.abs(np.asarray(Image.open(paths[-1])).astype(int) - alone).max(axis=2) > 40
    assert differing.mean() < 0.002


def test_frames_of_an_earlier_fit_go_and_the_users_files_stay(tmp_path):
    steps = recorded().steps_
    frames.save_frames(X, steps, tmp_path)
    Image.new("RGB", (4, 4)).save(tmp_path / "iteration-900.png")
    frames.save_frames(X, steps[:1], tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["iteration-000.png", "iteration-900.png"]


@pytest.mark.parametrize(("count", "shown"), [(1, 1), (4, 4), (300, 50)])
def test_the_animation_has_a_frame_for_each_step_up_to_a_limit(tmp_path, count, shown):
    steps = [Step(i, X[:3] + i / 100, 1000.0 - i) for i in range(count)]
    plot.save_animation(X, steps, tmp_path / "fit.gif")
    with Image.open(tmp_path / "fit.gif") as gif:
        assert gif.n_frames == shown


def test_needs_no_display(tmp_path):
    environment = {key: value for key, value in os.environ.items() if "DISPLAY" not in key and key != "MPLBACKEND"}
    code = "import sys, kentroid; kentroid.plot.clusters([[0, 0], [1, 1]], [0, 1]).figure.savefig(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, tmp_path / "a.png"], env=environment, check=True)
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_numbers_and_colours():
    values = [0, -0.0, 1234567.8, 39.14159, 0.012345, 100.0, 1e-9, 3e15]
    assert [number(value) for value in values] == ["0", "0", "1,234,568", "39.14", "0.01235", "100", "1e-09", "3e+15"]
    assert [percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
    assert len(set(cluster_colours(200))) == 200
