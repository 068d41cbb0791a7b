"""`from_centers` and `to_sklearn`."""

import naive
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from sklearn.exceptions import NotFittedError

import kentroid
from kentroid import BisectingKMeans, KMeans, MiniBatchKMeans


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans])
def test_scikit_learn_and_onnx_runtime_repeat_the_model(kind, metric):
    X = naive.blobs(500, 6, 5, spread=4, dtype=np.float32)
    model = kind(5, metric=metric, random_state=0).fit(X)
    exported = model.to_sklearn()
    assert type(exported).__module__.startswith("sklearn.")
    graph = skl2onnx.to_onnx(exported, X[:1]).SerializeToString()
    from_onnx = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"]).run(None, {"X": X})
    for labels, distances in [(exported.predict(X), exported.transform(X)), from_onnx]:
        np.testing.assert_array_equal(labels, model.predict(X))
        np.testing.assert_allclose(distances, model.transform(X), rtol=1e-3)
    assert exported.score(X) == pytest.approx(model.score(X), rel=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_column_names_carry_over(metric):
    frame = pd.DataFrame(naive.blobs(50, 2, 3), columns=["a", "b"])
    model = KMeans.from_centers(frame[:3], metric=metric)
    exported = model.to_sklearn()
    assert exported.feature_names_in_.tolist() == ["a", "b"]
    assert exported.get_feature_names_out().tolist() == ["kmeans0", "kmeans1", "kmeans2"]
    np.testing.assert_array_equal(exported.predict(frame), model.predict(frame))


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
def test_a_model_from_centres_has_its_own_copy_and_saves(kind, tmp_path):
    X = naive.blobs(100, 3, 4, dtype=np.float32)
    kentroid.save(model := kind.from_centers(X[:4], [1, 2, 3, 4]), tmp_path / "model.json")
    loaded = kentroid.load(tmp_path / "model.json")
    assert not np.shares_memory(model.cluster_centers_, X)
    assert (loaded.cluster_centers_.dtype, loaded.cluster_weights_.tolist()) == (np.float32, [1, 2, 3, 4])
    naive.assert_nearest(X, X[:4], loaded.predict(X))


def test_mini_batches_go_on_as_if_they_had_seen_the_old_rows(tmp_path):
    X = naive.blobs(5000, 4, 3)
    old, batch = KMeans(20, random_state=0).fit(X), X[:100] + 0.1
    np.testing.assert_array_equal(old.cluster_weights_, np.bincount(old.labels_))
    kentroid.save(MiniBatchKMeans.from_centers(old.cluster_centers_, old.cluster_weights_), tmp_path / "model.json")
    model = kentroid.load(tmp_path / "model.json").partial_fit(batch)
    offsets, won, _ = naive.stats(batch, old.cluster_centers_, old.predict(batch))
    np.testing.assert_array_equal(model.cluster_weights_, old.cluster_weights_ + won)
    np.testing.assert_allclose(model.cluster_centers_, old.cluster_centers_ + offsets / model.cluster_weights_[:, None])
    assert (model.predict(X) != old.labels_).mean() < 0.02


def test_bad_input_is_refused():
    for centers, options, message in [
        ([1, 2], {}, "table"),
        ([[1], [np.nan]], {}, "centers contains NaN"),
        ([[1], [2]], {"weights": [1]}, "each of 2 centres"),
        ([[1], [2]], {"weights": [1, -1]}, "Negative"),
        ([[1], [2]], {"n_clusters": 3}, "2 centres"),
        ([[1], [2]], {"metric": "city"}, "metric"),
    ]:
        with pytest.raises(ValueError, match=message):
            KMeans.from_centers(centers, **options)
    with pytest.raises(NotFittedError):
        KMeans().to_sklearn()
