import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kentroid.algorithms.lloyd import assigned
from kentroid.data.opening import open_rows
from kentroid.kernels.randomness import stream_from
from kentroid.kernels.valleys import BORDER, CORE, NEIGHBOURS, TIGHT_CORE, WIDE_BORDER
from kentroid.selection.resolution import resolution_of
from kentroid.selection.valleys import Valleys, lines_between, weigh

R = np.random.default_rng


@given(st.integers(30, 120), st.integers(1, 12), st.integers(2, 20), st.sampled_from([np.float32, np.float64]))
def test_windows_hold_the_rows_that_geometry_puts_in_them(n, d, k, dtype):
    rng = R([n, d, k])
    X, weights = rng.normal(size=(n, d)).astype(dtype), rng.uniform(0, 2, n)
    centers = rng.normal(size=(k, d)).astype(dtype).astype(float)
    labels = naive.squared_distances(X, centers).argmin(axis=1)
    totals = np.bincount(labels, weights, k)
    lines = lines_between(centers, totals, np.zeros(d))
    sums = weigh(open_rows(X), centers, weights, lines)

    for a, lane in np.ndindex(k, min(k - 1, NEIGHBOURS)):
        b, rows, w = lines.neighbours[a, lane], X[labels == a], weights[labels == a]
        line = centers[b] - centers[a]
        place = (rows - centers[a]) @ line / (line @ line)
        slid = naive.squared_distances(rows + (0.5 - place)[:, None] * line, centers)
        counted = w * np.isin(slid.argmin(axis=1), (a, b))
        place += np.square(rows - centers[a]).sum(axis=1) * w / np.maximum(totals[a] - w, w) / (line @ line)
        windows = abs(place) < CORE, place > 0.5 - BORDER, abs(place) < TIGHT_CORE, place > 0.5 - WIDE_BORDER
        if dtype == np.float64 or line @ line > 0.1:  # A short line magnifies the rounding of float32 distances.
            np.testing.assert_allclose(sums[a, :-1, lane], np.array(windows) @ counted, atol=1e-12)


@pytest.mark.parametrize(
    ("centers", "groups"), [([0, 10], 2), ([-1, 1, 10], 2), ([-2, -0.7, 0.7, 2, 9, 11, 60], 2), ([5, 60], 1)]
)
def test_pieces_of_a_group_count_once_and_a_stray_row_never(centers, groups):
    data = open_rows(np.r_[R(0).normal(size=(2000, 1)) + 10 * (np.arange(2000) % 2)[:, None], [[60]]])
    resolution = resolution_in(data)
    assert Valleys(data, assigned(data.assignment(), naive.col(*centers), None), resolution).groups(3) == groups


def test_steps_and_copies_are_read_from_the_rows():
    X = np.c_[R(0).normal(size=(3000, 2)), R(1).integers(0, 5, 3000) / 2, 9 * (R(2).random(3000) < 0.005)]
    resolution = resolution_in(open_rows(X))
    assert resolution.steps == pytest.approx([0, 0, 0.5, 9], rel=0.05)
    assert resolution.copies == 1
    assert resolution_in(open_rows(np.tile(X[:300], (7, 1)))).copies == 7


def resolution_in(rows):
    return resolution_of(rows, rows.assignment(), stream_from(0))
