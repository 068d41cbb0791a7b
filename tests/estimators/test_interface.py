"""What users of scikit-learn rely on, beyond its own checks."""

import inspect

import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import sklearn.cluster
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kentroid
from kentroid import KMeans, MiniBatchKMeans, k_means, kmeans_plusplus

B = naive.col(0, 1, 10, 11)
X = naive.blobs(120, 3, 3)
both = pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans])


@pytest.mark.parametrize("name", ["KMeans", "MiniBatchKMeans", "k_means", "kmeans_plusplus"])
def test_signatures_begin_as_scikit_learns(name):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(getattr(module, name)).parameters.values()]
        for module in (kentroid, sklearn.cluster)
    )
    assert ours[: len(theirs)] == theirs


@both
@pytest.mark.parametrize(("library", "frame"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_frames_keep_their_names(estimator, library, frame):
    table = frame(dict(zip("abc", X.T, strict=True)))
    model = estimator(3, random_state=0).set_output(transform=library).fit(table)
    assert model.feature_names_in_.tolist() == list("abc")
    distances = model.transform(table)
    assert isinstance(distances, frame)
    assert list(distances.columns) == [f"{estimator.__name__.lower()}{j}" for j in range(3)]
    np.testing.assert_array_equal(model.fit_transform(table), distances)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["c", "b", "a"]])
    assert not hasattr(model.fit(X), "feature_names_in_")


@both
def test_weights_are_routed_through_a_search_over_a_pipeline(estimator):
    rows, weights = np.r_[X, np.full((3, 3), 1e3)], np.arange(123) < 120
    with sklearn.config_context(enable_metadata_routing=True):
        model = estimator(random_state=0).set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        pipeline = make_pipeline(StandardScaler().set_fit_request(sample_weight=True), model)
        search = GridSearchCV(pipeline, {f"{estimator.__name__.lower()}__n_clusters": [2, 3]}, cv=2)
        best = search.fit(rows, sample_weight=weights).best_estimator_[-1]
    assert best.cluster_centers_.shape == (3, 3)
    assert np.abs(best.cluster_centers_).max() < 3


@both
@pytest.mark.parametrize("fitted", ["f4", "f8", "i8"])
@pytest.mark.parametrize("given", ["f2", "f4", ">f8", "u1", "i8", np.longdouble, object])
def test_any_model_predicts_any_type(estimator, fitted, given):
    model = estimator(2, random_state=0).fit(B.astype(fitted))
    assert model.predict(B.astype(given)).tolist() == model.labels_.tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])
    assert model.score(B.astype(given)) == pytest.approx(-model.inertia_)


def mapped(rows, folder):
    np.save(folder / "rows.npy", rows)
    return np.load(folder / "rows.npy", "r")


@both
@pytest.mark.parametrize(
    "change",
    [
        mapped, lambda rows, _: np.asfortranarray(rows), lambda rows, _: rows[::-1].copy()[::-1],
        lambda rows, _: rows.astype(">f8"), lambda rows, _: rows.astype("f2"), lambda rows, _: rows.astype("u1"),
        lambda rows, _: rows.astype(bool), lambda rows, _: rows.tolist(), lambda rows, _: sparse.csr_array(rows > 0),
    ],
)  # fmt: skip
def test_ordinary_arrays_give_the_result_of_a_plain_copy(estimator, change, tmp_path):
    plain = (naive.blobs(90, 25, 3, spread=3) > 0).astype(float)
    rows = change(plain, tmp_path)
    model, expected = (estimator(3, random_state=0).fit(table) for table in (rows, plain))
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_allclose(model.cluster_centers_, expected.cluster_centers_, atol=1e-6)
    np.testing.assert_array_equal(rows.toarray() if sparse.issparse(rows) else rows, plain)


@both
@pytest.mark.parametrize("pack", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [4, 40_000])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_one_bad_value_is_named_by_every_method(estimator, pack, n, value, cause):
    rows = naive.blobs(n, 3, 2)
    rows[n // 3, 1] = value
    model = estimator(2, random_state=0).fit(X)
    unlabelled = MiniBatchKMeans(2, init="random", compute_labels=False, random_state=0)
    for method in (model.predict, model.transform, model.score, model.fit, unlabelled.fit):
        with pytest.raises(ValueError, match=cause):
            method(pack(rows))


@both
@pytest.mark.parametrize(
    ("weights", "cause"),
    [([0] * 4, "non-zero"), ([1, 1, -1, 1], "Negative"), ([1, 1, np.nan, 1], "NaN"), ([1, 1], "each row")],
)
def test_bad_weights_are_named(estimator, weights, cause):
    with pytest.raises(ValueError, match=cause):
        estimator(2).fit(B, sample_weight=weights)


@both
def test_a_wrong_width_is_named(estimator):
    model = estimator(2).fit(X)
    with pytest.raises(ValueError, match=r"has 2 features, but .* is expecting 3"):
        model.predict(X[:, :2])
    model.cluster_centers_ = model.cluster_centers_[:, :2]
    with pytest.raises(ValueError, match="cluster_centers_ has shape"):
        model.predict(X)


@both
def test_a_value_that_passed_once_does_not_excuse_its_lookalike(estimator):
    estimator(2, max_iter=1).fit(X)
    with pytest.raises(ValueError, match="max_iter"):
        estimator(2, max_iter=1.0).fit(X)


@pytest.mark.parametrize("pack", [np.asarray, sparse.csr_array])
def test_a_row_without_weight_is_as_if_absent(pack):
    rows = pack(np.r_[np.arange(100.0), 1e6][:, None])
    assert k_means(rows, 2, init=naive.col(0, 1), sample_weight=np.arange(101) < 100)[2] == pytest.approx(20_825)


@pytest.mark.parametrize("pack", [np.asarray, sparse.csr_array])
def test_given_centres_lead_to_scikit_learns_result(pack):
    rows = pack(naive.blobs(500, 5, 3, spread=1))
    ours, theirs = (
        f(rows, 6, init=X[:6] @ np.eye(3, 5) / 9, return_n_iter=True) for f in (k_means, sklearn.cluster.k_means)
    )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("seed", [0, np.int64(0), np.random.RandomState(0), np.random.default_rng(0), None])
def test_every_kind_of_seed_reaches_a_callable_start(seed):
    model = KMeans(3, init=lambda *given, random_state: kmeans_plusplus(*given, random_state=random_state)[0])
    assert model.set_params(random_state=seed).fit(X).inertia_ == pytest.approx(KMeans(3).fit(X).inertia_)
