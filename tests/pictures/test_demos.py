import re

import naive
import numpy as np
import pytest


def points_in(folder):
    return np.loadtxt(folder / "points.csv", delimiter=",", skiprows=1)


def pairs(text):
    return np.array(re.findall(r"\( *([\d.]+), *([\d.]+)\)", text), float)


@pytest.mark.parametrize("options", [[], ["--init", "random", "--seed", 3]])
def test_uniform_prints_what_a_student_would_work_out(command, tmp_path, options):
    status, out, _ = command("demo", "uniform", "--out-dir", "lesson", *options)
    points = points_in(tmp_path / "lesson")
    assert not status
    assert points.shape == (100, 2)
    assert set(points.ravel()) <= set(range(100))
    fits = re.findall(r"^k = (\d): SSE ([\d.]+).*?\n(.*?)\n\n", out, re.MULTILINE | re.DOTALL)
    assert [int(k) for k, _, _ in fits] == list(range(1, 10))
    for k, sse, text in fits:
        clusters = [pairs(part) for part in text.split("cluster")[1:]]
        assert len(clusters) == int(k)
        assert sorted(point for _, *members in map(np.ndarray.tolist, clusters) for point in members) == sorted(
            points.tolist()
        )
        means = np.array([cluster[1:].mean(axis=0) for cluster in clusters])
        np.testing.assert_allclose([cluster[0] for cluster in clusters], means, atol=0.0051)
        assert float(sse) == pytest.approx(naive.sse(points, means), abs=0.0051)
    assert re.search(r"The elbow is at k = [34]\.", out)
    assert {path.name for path in (tmp_path / "lesson").glob("*.png")} == {"sse.png", "clusters.png", "every-k.png"}


def test_squares_is_the_textbook_loop_with_a_picture_for_each_step(command, tmp_path):
    status, out, _ = command("demo", "squares", "--seed", 1)
    points = points_in(tmp_path / "demo-squares")
    assert not status
    for square, (low, high) in zip(points.reshape(3, 200, 2), [(1, 6), (4, 10), (9, 15)], strict=True):
        assert low <= square.min() < square.max() <= high
    steps = pairs(out).reshape(-1, 3, 2)
    centers = points[naive.squared_distances(steps[0], points).argmin(axis=1)]  # It starts from three of the rows.
    for printed in steps:
        np.testing.assert_allclose(printed, centers, atol=0.0051)
        labels = naive.squared_distances(points, centers).argmin(axis=1)
        centers = np.array([points[labels == j].mean(axis=0) for j in range(3)])
    np.testing.assert_allclose(steps[-1], centers, atol=0.0051)
    assert len(list((tmp_path / "demo-squares").glob("iteration-*.png"))) == len(steps)


def test_max_iter_stops_the_loop_and_a_seed_repeats_it(command, tmp_path):
    first, again = (command("demo", "squares", "--max-iter", 1, "--init", "k-means++")[1] for _ in range(2))
    assert "after 1 iteration," in first
    assert first == again
    assert len(list((tmp_path / "demo-squares").glob("iteration-*.png"))) == 2


def test_a_file_is_not_taken_for_the_folder(command, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert command("demo", "uniform", "--out-dir", "notes") == (
        1,
        "",
        "Error: --out-dir needs a folder, and notes is a file\n",
    )
