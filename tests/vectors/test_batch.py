"""BatchKMeans."""

import itertools

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kentroid
from kentroid import BatchKMeans, KMeans
from kentroid.estimators import batch_fit


@pytest.mark.filterwarnings("ignore:Number of distinct")
@settings(max_examples=40)
@given(st.integers(0, 2**32))
def test_each_problem_gets_the_fit_that_it_would_get_alone(seed):
    rng = np.random.default_rng(seed)
    d, k, dtype = int(rng.choice([1, 2, 5, 40])), int(rng.integers(1, 9)), rng.choice([np.float32, np.float64])
    sizes = rng.choice([k, 30, 100, 700, 9000], 5, p=[0.2, 0.3, 0.3, 0.15, 0.05])
    tables = [naive.blobs(n, d, 4, seed + p, dtype=dtype).round(rng.choice([0, 6])) for p, n in enumerate(sizes)]
    weights = [rng.integers(1, 4, n) * (np.arange(n) != 9) for n in sizes] if rng.random() < 0.5 else None
    options = {"random_state": seed, "effort": str(rng.choice(["quick", "normal"])), "refine": bool(rng.random() < 0.7)}
    model = BatchKMeans(k, n_threads=3, **options).fit(tables, sample_weight=weights)
    assert model.cluster_centers_.dtype == dtype
    for p, (X, predicted) in enumerate(zip(tables, model.predict(tables), strict=True)):
        centers, own = model.cluster_centers_[p], weights and weights[p]
        np.testing.assert_allclose(centers, KMeans(k, **options).fit(X, sample_weight=own).cluster_centers_, atol=1e-12)
        naive.assert_nearest(X, centers, model.labels_[p])
        np.testing.assert_array_equal(predicted, model.labels_[p])
        assert model.inertia_[p] == pytest.approx(naive.sse(X, centers, own))


def test_one_feature_is_solved_exactly():
    problems = np.random.default_rng(0).normal(size=(20, 12, 1))
    for X, sse in zip(problems, BatchKMeans(4).fit(problems).inertia_, strict=True):
        cuttings = (np.split(np.sort(X.ravel()), cuts) for cuts in itertools.combinations(range(1, 12), 3))
        assert sse == pytest.approx(min(sum(run.var() * len(run) for run in runs) for runs in cuttings))


@pytest.mark.parametrize("keys", [["a", "b", "c"], [3, 5, 9], np.arange(3).astype("M8[D]")])
def test_all_forms_of_input_agree_and_save(keys, tmp_path):
    sliced = naive.blobs(50, 6, 4).reshape(50, 3, 2)
    weights = np.random.default_rng(0).random((50, 3))
    stacked = BatchKMeans(4, random_state=0).fit(sliced.transpose(1, 0, 2), sample_weight=weights.T)
    rows, groups = sliced.reshape(-1, 2), np.tile(keys, 50)
    grouped = BatchKMeans(4, random_state=0).fit(rows, sample_weight=weights.ravel(), groups=groups)
    listed = BatchKMeans(4, random_state=0).fit([sliced[:, p] for p in range(3)], sample_weight=list(weights.T))
    for model in (listed, stacked, grouped):
        kentroid.save(model, tmp_path / "model.json")
        loaded = kentroid.load(tmp_path / "model.json")
        np.testing.assert_array_equal(loaded.cluster_centers_, stacked.cluster_centers_)
        np.testing.assert_array_equal(loaded.labels_, model.labels_)
    np.testing.assert_array_equal(grouped.labels_, stacked.labels_.T.ravel())
    np.testing.assert_array_equal(loaded.groups_, keys)
    np.testing.assert_array_equal(loaded.predict(rows[[5, 1]], groups=groups[[5, 1]]), grouped.labels_[[5, 1]])


@pytest.mark.parametrize("d", [1, 2])
def test_problems_that_outgrow_the_arena_are_fitted_alone(d, monkeypatch):
    X = naive.blobs(600, d, 4).reshape(6, 100, d)
    expected = BatchKMeans(4, random_state=0).fit(X).cluster_centers_
    monkeypatch.setattr(batch_fit, "thread_arena", lambda: np.empty(64, np.int64))
    np.testing.assert_allclose(BatchKMeans(4, random_state=0).fit(X).cluster_centers_, expected)


def test_bad_input_is_refused():
    X = naive.blobs(20, 2, 2).reshape(2, 10, 2)
    for given_X, options, message in [
        (X[0], {}, "problems × rows × features"),
        ([], {}, "empty"),
        ([X[0], X[1, :1]], {}, "1 rows of problem 1"),
        ([X[0], X[1, :, :1]], {}, "Problem 1 has 1 features"),
        ([X[0], X[1, 0]], {}, "Problem 1: Expected a table"),
        (X * np.nan, {}, "NaN"),
        (X[..., :1] * np.inf, {}, "infinity"),
        (X, {"sample_weight": np.ones(20)}, "for each problem"),
        (X, {"sample_weight": [[1] * 10, [0] * 10]}, "problem 1 are zero"),
        (X[0], {"groups": [1, 2]}, "one key for each row"),
        (X[0], {"groups": ["a"] * 9 + [None]}, "none missing"),
        (X[0], {"groups": [1] * 8 + [np.nan] * 2}, "none missing"),
        (X[0], {"groups": ["a"] * 9 + ["b"]}, "group 'b'"),
    ]:
        with pytest.raises(ValueError, match=message):
            BatchKMeans(2).fit(given_X, **options)
    with pytest.raises(ValueError, match="n_clusters"):
        BatchKMeans("auto").fit(X)
    model = BatchKMeans(2).fit(X)
    for given_X, options, message in [
        (X[:1], {}, "1 problems"),
        (X * np.nan, {}, "NaN"),
        (X[0], {"groups": [7] * 10}, "not fitted on group 7"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(given_X, **options)
