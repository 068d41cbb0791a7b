import itertools

import dask.array as da
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from kentroid import KMeans

GRID = np.repeat(10 * np.indices((5, 5)).reshape(2, -1).T, 20, 0) + np.random.default_rng(0).normal(size=(500, 2))
CLOUD = np.random.default_rng(0).normal(size=(1500, 3))


def mixture(n, d, k, gap, skew):
    rng = np.random.default_rng(0)
    centers, sizes = rng.normal(size=(k, d)) * gap / np.sqrt(2 * d), rng.lognormal(0, skew, k)
    labels = np.r_[rng.choice(k, n, p=sizes / sizes.sum()), np.arange(k)]
    return centers[labels] + rng.normal(size=(len(labels), d)), centers


@pytest.mark.parametrize(
    ("offset", "scale", "dtype"), [(0, 1, "f8"), (1e5, 1, "f4"), (1.7e9, 1, "f8"), (0, 1e-25, "f4")]
)
def test_obvious_clusters_are_found_on_every_seed(offset, scale, dtype):
    X = ((GRID + offset) * scale).astype(dtype)
    for seed in range(20):
        assert KMeans(25, random_state=seed).fit(X).inertia_ / scale**2 == pytest.approx(915.7, abs=0.3)


@pytest.mark.parametrize("convert", [csr_array, lambda X: da.from_array(X, chunks=(130, -1))], ids=["sparse", "Dask"])
@pytest.mark.parametrize("X", [GRID[:, :1], GRID], ids=["one feature", "two"])
def test_other_kinds_of_data_reach_the_same_clusters(convert, X):
    expected = KMeans(25, random_state=0).fit(X).labels_
    for seed in range(3):
        np.testing.assert_array_equal(KMeans(25, random_state=seed).fit(convert(X)).labels_, expected)


@pytest.mark.parametrize(("d", "gap", "skew"), [(2, 70, 0), (2, 70, 2), (10, 20, 2), (60, 12, 0), (300, 25, 1)])
def test_no_worse_than_a_start_from_the_true_centres(d, gap, skew):
    X, centers = mixture(2000, d, 20, gap, skew)
    truth = KMeans(20, init=centers).fit(X).inertia_
    assert max(KMeans(20, random_state=seed).fit(X).inertia_ for seed in range(5)) <= truth * 1.002


def test_outliers_do_not_hide_merged_clusters():
    X, centers = mixture(3000, 8, 5, 21, 0)
    X = np.r_[X, np.random.default_rng(1).normal(size=(10, 8)) * X.std() * 5]
    truth = KMeans(5, init=centers).fit(X).inertia_
    assert max(KMeans(5, random_state=seed).fit(X).inertia_ for seed in range(20)) <= truth * 1.002


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("n", [10_000, 300_000])
def test_one_odd_row_gets_a_centre(n, d):
    X = np.repeat(naive.col(1, 5), [n - 1, 1], 0).repeat(d, 1)
    assert KMeans(2, random_state=0).fit(X).cluster_centers_[:, 0].tolist() == [1, 5]


def test_a_rare_group_survives_the_coreset():
    X = np.random.default_rng(0).normal(size=(400_000, 3))
    X[:200_000, 0] += 10
    X[:8, 1] += 250
    for seed in range(3):
        assert np.bincount(KMeans(3, random_state=seed).fit(X).labels_)[2] == 8


def test_a_rare_group_is_found_among_many_features():
    X, centers = mixture(20_000, 50, 8, 30, 0)
    centers = np.r_[centers, centers[:1] + 3]
    X[:10] = centers[-1] + np.random.default_rng(1).normal(size=(10, 50))
    for seed in range(5):
        assert np.flatnonzero(KMeans(9, random_state=seed).fit(X).labels_ == 8).tolist() == list(range(10))


def test_rows_without_weight_attract_nothing():
    X, weights = np.r_[GRID, GRID + 1000], np.r_[np.full(500, 1e-3), np.zeros(500)]
    for seed in range(5):
        assert KMeans(25, random_state=seed).fit(X, sample_weight=weights).inertia_ == pytest.approx(0.9157, abs=1e-4)


@pytest.mark.parametrize("X", [GRID[:, :1], GRID], ids=["one feature", "two"])
def test_other_starts_stay_plain_lloyd_unless_asked(X):
    start = X[:25]
    for init in (start, lambda *_, **__: start):
        plain = KMeans(25, init=init, n_init=1, record=True).fit(X)
        assert KMeans(25, init=init, n_init=1, refine=True, random_state=0).fit(X).inertia_ < 0.9 * plain.inertia_
    for options in ({"init": "random", "n_init": 1}, {"refine": False}):
        steps = KMeans(25, record=True, random_state=0, **options).fit(X).steps_
        np.testing.assert_allclose(naive.lloyd(X, steps[0].centers, len(steps) - 1)[0], steps[-1].centers)


@pytest.mark.parametrize("X", [CLOUD, np.random.default_rng(0).random((60_000, 2))], ids=["whole", "coreset"])
def test_steps_lead_down_to_the_result(X):
    seen = []
    model = KMeans(12, random_state=0, record=True, callback=lambda i, _, sse: seen.append((i, sse))).fit(X)
    assert [step.iteration for step in model.steps_] == list(range(model.n_iter_ + 1))
    assert seen == [(step.iteration, step.sse) for step in model.steps_[1:]]
    assert all(after.sse <= before.sse for before, after in itertools.pairwise(model.steps_))
    for step in model.steps_[::4]:
        assert step.sse == pytest.approx(naive.sse(X, step.centers))
    np.testing.assert_array_equal(model.steps_[-1].centers, model.cluster_centers_)
    unwatched = KMeans(12, random_state=0, n_threads=1).fit(X)
    np.testing.assert_array_equal(unwatched.cluster_centers_, model.cluster_centers_)


def test_max_iter_and_the_callback_stop_at_any_step():
    steps = KMeans(12, random_state=0, record=True).fit(CLOUD).steps_
    for step in steps[1:]:
        limited = KMeans(12, random_state=0, max_iter=step.iteration)
        stopped = KMeans(12, random_state=0, n_init=3, callback=lambda i, *_, last=step.iteration: i == last)
        for model in (limited.fit(CLOUD), stopped.fit(CLOUD)):
            assert (model.n_iter_, model.inertia_) == (step.iteration, pytest.approx(step.sse))
            naive.assert_nearest(CLOUD, model.cluster_centers_, model.labels_)


def test_more_starts_still_help():
    one, five = (np.array([KMeans(30, random_state=s, n_init=n).fit(CLOUD).inertia_ for s in range(4)]) for n in (1, 5))
    assert (five <= one * (1 + 1e-12)).all()
    assert five.mean() < one.mean() * 0.999


@pytest.mark.filterwarnings("error", "ignore:Number of distinct")
@given(n=st.integers(1, 60), d=st.integers(2, 20), share=st.floats(0, 1), seed=st.integers(0, 2**31))
def test_any_small_fit_ends_at_a_fixed_point(n, d, share, seed):
    rng, k = np.random.default_rng(seed), max(1, round(n * share))
    X, weights = rng.normal(size=(n, d))[rng.integers(0, n, n)], np.r_[1, rng.integers(0, 3, n - 1)]
    model = KMeans(k, random_state=seed, tol=0).fit(X, sample_weight=weights)
    naive.assert_nearest(X, model.cluster_centers_, model.labels_)
    assert model.inertia_ == pytest.approx(naive.sse(X, model.cluster_centers_, weights), abs=1e-12)
    np.testing.assert_allclose(naive.lloyd(X, model.cluster_centers_, 1, weights)[0], model.cluster_centers_, atol=1e-9)
    assert len(set(model.labels_[weights > 0])) == min(k, len(np.unique(X[weights > 0], axis=0)))
