import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

torch = pytest.importorskip("torch", reason="needs the gpu extra")
pytest.importorskip("triton", reason="needs the gpu extra")

from driving import gains, lloyd

from kentroid.algorithms.seeding import plusplus_indices
from kentroid.kernels.gpu.quantized import DOUBTFUL, LISTED
from kentroid.kernels.randomness import stream_from
from kentroid.rows.dense import DenseRows
from kentroid.rows.gpu import dense as dense_module
from kentroid.rows.gpu.dense import GpuRows

R = np.random.default_rng
B = naive.col(0, 1, 10, 11)


def opened(device, X, weights=None, dtype=torch.float32):
    """A rows, and its rows as float64."""
    rows = torch.tensor(X).to(dtype)
    weights = None if weights is None else np.array(weights, np.float64)
    return GpuRows(rows.to(device), weights, 1, to_host=True), rows.double().numpy()


def fitting(rows, centers):
    return np.asarray(centers).astype(rows.dtype).astype(np.float64)


def check_assignment(data, X, centers, weights=None):
    stats, labels = data.assign(centers), data.labels(centers)
    naive.assert_nearest(X, centers, labels)
    offsets, sizes, errors = naive.stats(X, centers, labels, weights)
    np.testing.assert_allclose(stats.weights, sizes, rtol=1e-10)
    np.testing.assert_allclose(stats.errors, errors, rtol=1e-8)
    assert (np.abs(stats.offsets - offsets) <= 1e-9 * np.sqrt(sizes * errors)[:, None]).all()
    return stats, labels


def follow_lloyd(rows, X, centers, weights=None, steps=3):
    data, before = rows.assignment(), np.full(len(X), -1)
    for _ in range(steps):
        stats, labels = check_assignment(data, X, centers, weights)
        assert stats.changed == np.count_nonzero((labels != before) * (1 if weights is None else weights))
        before = labels
        centers = fitting(rows, centers + stats.offsets / np.where(stats.weights > 0, stats.weights, 1)[:, None])


@pytest.mark.parametrize(
    ("n", "d", "k", "dtype"),
    [
        (1, 1, 1, torch.float32),
        (2500, 3, 7, torch.float32),
        (500, 64, 70, torch.float16),
        (400, 3, 140, torch.bfloat16),
        (270, 130, 260, torch.float32),
        (200, 130, 5, torch.float64),
    ],
)
def test_each_step_matches_the_reference(device, n, d, k, dtype):
    rows, X = opened(device, naive.blobs(n, d, 20, spread=1), dtype=dtype)
    follow_lloyd(rows, X, X[:k].copy(), steps=3 if k < 50 else 2)


KINDS = {
    "noise": lambda X, rng: X,
    "far": lambda X, rng: X + 1e5,
    "two far groups": lambda X, rng: X + 1e4 * rng.choice([-1, 1], (len(X), 1)),
    "ties": lambda X, rng: X.round(),
    "outliers": lambda X, rng: X * np.where(rng.random((len(X), 1)) < 0.02, 1e12, 1),
    "every size": lambda X, rng: X * 10 ** rng.uniform(-8, 8, (len(X), 1)),
    "huge": lambda X, rng: X * 1e19,
    "tiny": lambda X, rng: X * 1e-25,
    "mostly one row": lambda X, rng: X * (rng.random((len(X), 1)) < 0.1),
}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=2)
@given(seed=st.integers(0, 2**32), d=st.sampled_from([3, 64]), k=st.integers(2, 12), weighted=st.booleans())
def test_awkward_data_matches_the_reference(device, kind, seed, d, k, weighted):
    rng = R(seed)
    weights = rng.lognormal(0, 3, 150) * (rng.random(150) < 0.8) if weighted else None
    rows, X = opened(device, KINDS[kind](rng.normal(size=(150, d)), rng), weights)
    follow_lloyd(rows, X, X[rng.choice(150, k)], weights)


def test_rows_a_hair_from_the_border_get_the_nearer_centre(device):
    centers = R(0).normal(size=(40, 130))
    pairs = R(1).integers(0, 40, (2, 250))
    rows, X = opened(device, centers[pairs].mean(axis=0) + 1e-9 * R(2).normal(size=(250, 130)), dtype=torch.float64)
    data = rows.assignment()
    check_assignment(data, X, centers)


def test_any_centres_may_follow_any_others(device):
    rows, X = opened(device, naive.blobs(300, 3, 5))
    data = rows.assignment()
    for centers in (X[:5], X[:5] + 1e7, X[5:10], X[:9], np.r_[X[:8], [[1e30] * 3]], X[:9]):
        check_assignment(data, X, fitting(rows, centers))


def test_an_outlier_that_passes_through_leaves_no_residue(device):
    rows, X = opened(device, np.r_[R(0).normal(size=(100, 3)), [[1e15] * 3]])
    data = rows.assignment()
    for centers in ([[0] * 3, [-1e16] * 3], [[0] * 3, X[-1]]):
        check_assignment(data, X, fitting(rows, centers))


def test_settled_rows_are_skipped_and_few_are_rechecked(device):
    rows, X = opened(device, naive.blobs(1000, 3, 1) + 100 * np.eye(3)[np.arange(1000) % 3])
    data = rows.assignment()
    check_assignment(data, X, X[:3].copy())
    notes = data._steps.centers.notes
    assert (notes[LISTED.value], notes[DOUBTFUL.value]) == (1000, 0)
    check_assignment(data, X, fitting(rows, X[:3] + 0.5))
    assert notes[LISTED.value] == 0


def test_a_long_centre_casts_no_doubt_on_the_short_ones(device):
    rows, X = opened(device, R(0).normal(size=(256, 768)))
    data = rows.assignment()
    centers = fitting(rows, np.r_[X[:1], R(1).normal(size=(60, 768)) / 10])
    data.assign(centers)
    check_assignment(data, X, centers[::-1].copy())
    assert data._steps.centers.notes[DOUBTFUL.value] < 30


def test_renumbering_moves_no_row(device):
    rows, X = opened(device, naive.blobs(300, 3, 5))
    data = rows.assignment()
    order = np.array([2, 0, 1, 4, 3])
    data.assign(X[:5].copy())
    data.renumber(order)
    assert check_assignment(data, X, X[order])[0].changed == 0


@pytest.mark.parametrize(("max_iter", "tol"), [(3, 0), (100, 0), (100, 0.01)])
def test_the_loop_ends_as_on_the_cpu(device, max_iter, tol):
    rows, X = opened(device, naive.blobs(300, 3, 6, spread=3))
    start, host = np.r_[X[:4], [[1e3] * 3]], DenseRows(X.astype(np.float32), None, 1)  # One cluster starts empty.
    (found, labels), (expected, host_labels) = lloyd(rows, start, max_iter, tol), lloyd(host, start, max_iter, tol)
    assert (found.n_iter, found.converged) == (expected.n_iter, expected.converged)
    np.testing.assert_array_equal(labels, host_labels)
    np.testing.assert_allclose(found.centers, expected.centers, rtol=1e-6)
    np.testing.assert_allclose(found.stats.offsets, expected.stats.offsets, atol=1e-3)
    assert found.sse == pytest.approx(expected.sse, rel=1e-9)


def test_labels_made_ahead_can_be_taken_back(device):
    rows, X = opened(device, naive.blobs(300, 64, 1))
    data = rows.assignment()
    start, (expected, labels) = X[:5].copy(), naive.lloyd(X, X[:5], 1)
    shift = ((expected - start) ** 2).sum()
    assert not data.lloyd_step(start, data.assign(start), shift * (1 - 1e-4), seen=False).settled
    centers, stats, settled = data.lloyd_step(start, data.assign(start), shift * (1 + 1e-4), seen=False)
    assert settled
    np.testing.assert_array_equal(data.labels(centers), labels)
    for found, wanted in zip(stats[:3], naive.stats(X, centers, labels), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-8)
    move = data.lloyd_step(centers, stats, 0, seen=True)
    np.testing.assert_array_equal(data.labels(move.centers), naive.lloyd(X, X[:5], 2)[1])


def test_an_account_that_spoils_between_steps_is_reopened(device):
    rows, _ = opened(device, naive.col(0, 1, 2, 3, 1e6, 1e6 + 1, 1e6 + 2))
    found, _ = lloyd(rows, naive.col(0, 3), 10, 0)
    assert (found.centers.tolist(), found.sse) == ([[1.5], [1e6 + 1]], 7)


def test_new_rows_get_labels_and_distances(device):
    weights = R(0).random(150)
    rows, X = opened(device, naive.blobs(150, 3, 5) + 1e4, weights)
    centers = X[:70] + 0.1
    table = naive.squared_distances(X, centers)
    labels, distances = rows.nearest(centers)
    naive.assert_nearest(X, centers, labels)
    np.testing.assert_allclose(distances, table.min(axis=1), rtol=1e-13)
    np.testing.assert_allclose(rows.transform(centers), table**0.5, rtol=1e-6)
    assert rows.sse(centers) == pytest.approx(naive.sse(X, centers, weights), rel=1e-12)


def test_picks_leave_out_rows_without_weight(device):
    rows, _ = opened(device, naive.col(0, 3, -3, 9, 1), [1, 2, 1, 0, 1])
    farthest = rows.assignment().farthest(naive.col(0), 2)
    assert (farthest.rows.tolist(), farthest.priorities.tolist(), farthest.weights.tolist()) == (
        [[3], [-3]],
        [9, 9],
        [2, 1],
    )
    assert sorted(rows.draw(5, 0).rows[:, 0]) == [-3, 0, 1, 3]


@pytest.mark.parametrize("host_cells", [0, 1 << 21])
def test_a_sample_keeps_the_weight_and_the_far_rows(device, monkeypatch, host_cells):
    monkeypatch.setattr(dense_module, "_HOST_CELLS", host_cells)
    rows, _ = opened(device, np.r_[R(0).normal(size=(1999, 3)), [[1e3] * 3]])
    data = rows.assignment()
    sse = data.assign(np.zeros((1, 3))).errors.sum()
    sample = data.sample(np.zeros((1, 3)), 0.2, 100 / sse, 0).rows
    assert sample.n_rows < 500
    assert sample.total_weight() == pytest.approx(2000, rel=0.15)
    assert sample.take(np.array([sample.n_rows - 1])).tolist() == [[1e3] * 3]


def test_seeding_keeps_exact_distances_and_fair_gains(device):
    weights = R(0).random(300)
    rows, X = opened(device, naive.blobs(300, 64, 10, spread=1), weights)
    state, pool = rows.seeding(), np.arange(1, 21)
    state.offer(np.array([0]))
    state.accept(0)
    state.offer(pool)
    state.accept(3)
    closest = naive.squared_distances(X, X[[0, 4]]).min(axis=1)
    np.testing.assert_allclose(state.distances(pool), closest[pool], rtol=1e-12)
    np.testing.assert_allclose(state.distances(np.arange(300)), closest, rtol=1e-12)
    found = np.array(gains(state, len(pool)))
    expected = weights @ np.maximum(closest[:, None] - naive.squared_distances(X, X[pool]), 0)
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=0.005)
    totals, uniforms = np.cumsum(weights * closest), R(1).random(50)
    np.testing.assert_array_equal(state.draw(uniforms), np.searchsorted(totals, uniforms * totals[-1]))


def test_seeding_gives_each_group_a_seed(device):
    groups = np.arange(200) % 20
    rows, _ = opened(device, R(0).normal(size=(20, 3))[groups] * 100 + R(1).normal(size=(200, 3)))
    assert len(set(groups[plusplus_indices(rows, rows.seeding(), 20, 0, stream_from(2))])) == 20


def test_seeding_ends_when_every_row_is_a_seed(device):
    rows, X = opened(device, np.repeat(naive.col(1, 5), 10, 0))
    assert set(X[plusplus_indices(rows, rows.seeding(), 3, 0, stream_from(0)), 0]) == {1, 5}


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.r_[B, [[np.nan]]], "NaN"),
        (np.r_[B, [[np.inf]]], "infinity"),
        (B * 1e160, "too large"),
        (B * 1e-160, "vanishes"),
    ],
)
def test_unusable_values_are_refused(device, X, cause):
    with pytest.raises(ValueError, match=cause):
        opened(device, X, dtype=torch.float64)[0].assignment().assign(naive.col(0, 1))
