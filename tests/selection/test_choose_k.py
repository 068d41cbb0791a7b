import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import metrics

import kentroid
from kentroid.selection.elbow import elbow


def test_the_classroom_curve_bends_at_four():
    assert elbow(range(1, 10), [171203, 107785, 69427, 39536, 30706, 26203, 19238, 19305, 14450]) == 4


def test_models_agree_with_the_curve():
    X = naive.blobs(300, 3, 4)
    choice = kentroid.choose_k(X, range(1, 9), random_state=0)
    for k, sse in zip(choice.ks, choice.sse, strict=True):
        model = choice.model(k)
        assert model.n_clusters == len(model.cluster_centers_) == k
        assert model.inertia_ == pytest.approx(sse) == naive.sse(X, model.cluster_centers_)
        np.testing.assert_array_equal(model.labels_, model.predict(X))
    assert choice.model().n_clusters == choice.k
    assert choice.plot().has_data()


R = np.random.default_rng
EIGHT = np.repeat(np.c_[20.0 * np.arange(8), np.zeros(8)], 25, 0) + R(0).normal(size=(200, 2))


def around(centers, sizes, spreads=1.0, seed=0):
    centers = np.asarray(centers, float)
    sizes = np.broadcast_to(sizes, len(centers))
    noise = R(seed).normal(size=(sizes.sum(), centers.shape[1]))
    return np.repeat(centers, sizes, 0) + noise * np.repeat(np.broadcast_to(spreads, len(centers)), sizes)[:, None]


def choose(X, ks=None, **options):
    return kentroid.choose_k(X, ks, random_state=0, **options)


THREE = around([[0, 0], [9, 0], [3, 9]], 150)
GROUPED = {
    "three squares": (np.concatenate([R(a).uniform(a, b, (200, 2)) for a, b in [(1, 6), (4, 10), (9, 15)]]), 3),
    "stretched": (around([[0, 0], [0, 8], [0, 16]], 300) * [5, 1], 3),
    "unequal sizes": (around([[0, 0], [9, 0], [0, 9]], [3000, 60, 40]), 3),
    "unequal spreads": (around([[0, 0], [22, 0], [22, 5]], 200, [4, 0.5, 0.5]), 3),
    "overlapping": (around(3.6 * np.indices((3, 2)).reshape(2, -1).T, 200), 6),
    "nested": (around([[0, 0], [7, 0], [200, 0], [207, 0], [200, 7]], 60), 5),
    "a lone outlier": (np.r_[THREE, [[900, 900]]], 3),
    "scattered outliers": (np.r_[THREE, R(1).uniform(-15, 25, (20, 2))], 3),
    "a rare flag": (np.c_[THREE, 10 * (R(1).random(450) < 0.02)], 3),
    "whole numbers": (np.round(around([[0, 0], [9, 0], [3, 9]], 1500)), 3),
    "copied rows": (np.tile(THREE[::3], (12, 1)), 3),
    "one feature": (around([[0], [7], [15], [40]], 100), 4),
    "500 features": (around(R(1).normal(size=(5, 500)) / 2, 60), 5),
    "far from the origin": (THREE + 1.7e9, 3),
    "tiny float32": (np.float32(THREE * 1e-25), 3),
    "huge float32": (np.float32(THREE * 1e19), 3),
    "beyond the first range": (around(8 * np.indices((8, 8)).reshape(2, -1).T, 40), 64),
    "copies of two points": (np.repeat(naive.col(1, 5), [9999, 1], 0), 2),
    "a dozen rows": (around([[0, 0], [30, 0], [0, 30]], 4), 3),
}
CLOUDS = {
    "gaussian": R(0).normal(size=(200, 2)),
    "uniform": R(0).random((3000, 2)),
    "one feature": R(0).random((500, 1)),
    "stretched": R(0).normal(size=(1000, 5)) * [20, 4, 1, 1, 1],
    "more features than rows": R(0).normal(size=(100, 300)),
    "skewed": R(0).lognormal(size=(2000, 3)),
    "ratings": R(0).integers(1, 6, (5000, 3)),
    "copied rows": np.tile(R(0).normal(size=(150, 2)), (20, 1)),
    "a lone outlier": np.r_[R(0).normal(size=(300, 2)), [[500, 0]]],
    "a rare flag": np.c_[R(0).normal(size=(3000, 4)), 10 * (R(1).random(3000) < 0.01)],
    "sampled": R(0).normal(size=(60_000, 3)),
}


@pytest.mark.parametrize("name", GROUPED)
def test_groups_are_counted(name):
    X, k = GROUPED[name]
    choice = choose(X)
    assert (choice.k, choice.clustered) == (k, True)
    assert str(k) in choice.explanation
    assert choice.ks[-1] > k
    assert (np.diff(choice.sse) <= 0).all()


@pytest.mark.parametrize("name", CLOUDS)
def test_a_cloud_is_called_one_and_gets_the_elbow(name):
    choice = choose(CLOUDS[name])
    assert not choice.clustered
    assert choice.k == choice.elbow > 1
    assert "one continuous cloud" in choice.explanation


@pytest.mark.parametrize("ks", [None, range(1, 9), range(1, 11), range(2, 61), range(8, 12), [16, 2, 8, 8, 4], [8]])
def test_the_range_does_not_change_the_answer(ks):
    assert choose(EIGHT, ks).k == 8
    assert not choose(CLOUDS["gaussian"], ks).clustered


def test_a_range_without_the_answer_gives_its_nearest_k_and_says_so():
    choice = choose(EIGHT, [3, 10, 20])
    assert (choice.k, choice.ks.tolist()) == (10, [3, 10, 20])
    assert "8 groups" in choice.explanation
    with pytest.raises(ValueError, match="k=8 was not among"):
        choice.model(8)


def test_the_runner_up_of_nested_groups_is_their_families():
    assert choose(GROUPED["nested"][0]).runner_up == 2


def test_weights_count_in_any_unit_and_rows_without_any_do_not():
    X = np.r_[THREE, around([[50, 50]], 100)]
    for unit in (1e-9, 1, 1e9):
        assert choose(X, sample_weight=unit * np.r_[R(0).uniform(1, 3, 450), np.zeros(100)]).k == 3
        assert not choose(CLOUDS["uniform"], sample_weight=unit * R(0).exponential(size=3000)).clustered
    assert choose(X[:451], sample_weight=np.r_[np.ones(450), 100]).k == 4


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=60)
@given(
    n=st.integers(1, 20),
    d=st.integers(1, 3),
    levels=st.sampled_from([1, 2, 5, 10**6]),
    ks=st.none() | st.sets(st.integers(2, 25)).map(lambda ks: {1, *ks}),
    weighted=st.booleans(),
)
def test_any_tiny_input_gets_a_consistent_answer(n, d, levels, ks, weighted):
    rng = R([n, d, levels])
    X, weights = rng.integers(0, levels, (n, d)) / 10, np.r_[1, rng.integers(0, 3, n - 1)] if weighted else None
    choice = choose(X, ks, sample_weight=weights)
    assert choice.k in choice.ks
    assert (np.diff(choice.sse) <= 1e-12 * choice.sse[0]).all()
    assert [choice.model(k).inertia_ for k in choice.ks] == pytest.approx(choice.sse)
    assert all(len(values) == len(choice.ks) for values in choice.scores.values())
    if levels == 1:
        assert (choice.k, choice.clustered) == (1, False)


@pytest.mark.parametrize("n", [5000, 80_000])
def test_the_sse_of_large_data_is_a_close_estimate_and_models_are_exact(n):
    X = naive.blobs(n, 4, 6)
    choice = choose(X, range(1, 11))
    assert choice.estimated
    assert choice.k == 6
    for k in (2, 6, 9):
        model = choice.model(k)
        assert model.inertia_ == pytest.approx(naive.sse(X, model.cluster_centers_))
        assert choice.sse[k - 1] == pytest.approx(model.inertia_, rel=0.03)
        assert (np.diff(np.bincount(model.labels_)) <= 0).all()


def test_a_seed_fixes_everything_whatever_the_threads_or_the_order_of_asking():
    X = R(0).random((6000, 3))
    one, two = choose(X, range(1, 9), n_threads=1), choose(X, range(1, 9), n_threads=2)
    two.model(3)
    np.testing.assert_array_equal(one.sse, two.sse)
    np.testing.assert_array_equal(one.model(7).cluster_centers_, two.model(7).cluster_centers_)


def test_options_are_those_of_kmeans():
    rays = around(np.eye(3), 100, 0.05) * R(0).lognormal(0, 2, (300, 1))
    assert choose(rays, metric="cosine").k == 3
    assert choose(THREE, init="random", n_init=1).k == kentroid.KMeans("auto").fit(THREE).n_clusters_ == 3
    assert choose(THREE, record=True).model().steps_[0].iteration == 0


@pytest.mark.parametrize("ks", [[], [0, 1], [2.5], 5, "12", [999]])
def test_bad_ranges_are_refused(ks):
    with pytest.raises(ValueError, match=r"ks must hold|Cannot make 999"):
        choose(THREE, ks)


def test_scores_match_their_definitions():
    choice = choose(THREE, range(1, 7))
    for name in ("silhouette", "calinski_harabasz", "davies_bouldin"):
        expected = [getattr(metrics, f"{name}_score")(THREE, choice.model(k).labels_) for k in range(2, 7)]
        np.testing.assert_allclose(choice.scores[name], [np.nan, *expected], rtol=1e-3)
    assert choice.ks[choice.scores["gap"].argmax()] == 3
    assert np.abs(choose(R(0).random((1000, 2)) * [3, 1], range(1, 7)).scores["gap"]).max() < 0.2


def test_the_plot_shows_the_bends_and_the_groups():
    choice = choose(EIGHT)
    ax = Figure().add_subplot()
    assert choice.plot(ax) is ax
    _, bends, groups = ax.figure.axes
    assert max(bends.patches, key=lambda bar: bar.get_height()).get_center()[0] == pytest.approx(8)
    assert max(bar.get_height() for bar in groups.patches) == 8


def test_topics_of_sparse_text_are_found_though_rows_lie_far_from_their_unit_centres():
    rng, topics = R(0), np.arange(600) % 4
    own, common = topics[:, None] * 200 + rng.integers(0, 200, (600, 12)), rng.integers(0, 2000, (600, 20))
    words = sparse.csr_array((np.ones(600 * 32), (np.arange(600).repeat(32), np.c_[own, common].ravel())))
    choice = choose(words, range(1, 9), metric="cosine")
    assert (choice.k, choice.clustered) == (4, True)
    assert np.nanargmax(choice.scores["silhouette"]) == 3


def test_streamed_data_gets_the_same_k(tmp_path):
    np.save(tmp_path / "rows.npy", X := naive.blobs(60_000, 8, 5))
    choice = choose(np.load(tmp_path / "rows.npy", mmap_mode="r"), range(1, 9), memory_limit=3_000_000)
    assert choice.k == 5
    assert choice.model().inertia_ == pytest.approx(naive.sse(X, choice.model().cluster_centers_))
    assert np.nanargmax(choice.scores["silhouette"]) == 4
