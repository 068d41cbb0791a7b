import asyncio
import os
import signal

import dask.array as da
import dask.dataframe as dd
import naive
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client

import kentroid
from kentroid import KMeans
from kentroid.data import dask_placement as cluster_module

X = naive.blobs(6000, 6, 8, spread=2)
START = {"init": X[:8], "tol": 0}


def assert_same(found, expected):
    assert isinstance(found.labels_, da.Array)
    labels = found.labels_.compute()
    assert labels.dtype == np.int32
    np.testing.assert_array_equal(labels, expected.labels_)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-10, atol=1e-12)
    assert (found.n_iter_, found.inertia_) == (expected.n_iter_, pytest.approx(expected.inertia_))


def unknown_lengths(values, chunks):
    whole = da.from_array(values, chunks)
    return whole[da.ones(len(values), dtype=bool, chunks=whole.chunks[:1])]


FORMS = {
    "uneven and empty": lambda: da.from_array(X, ((1, 0, 4000, 0, 1999), 6)),
    "chunked columns": lambda: da.from_array(X, (2500, 4)),
    "unknown lengths": lambda: unknown_lengths(X, (2500, 4)),
    "data frame": lambda: dd.from_pandas(pd.DataFrame(X, columns=list("abcdef")), 3),
}


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("form", FORMS)
def test_any_chunks_give_the_in_memory_result(form):
    rows, expected = FORMS[form](), KMeans(8, max_iter=6, **START).fit(X)
    found = KMeans(8, max_iter=6, **START).fit(rows)
    assert_same(found, expected)
    np.testing.assert_array_equal(found.predict(rows).compute(), expected.labels_)
    np.testing.assert_allclose(found.transform(rows).compute(), expected.transform(X))
    assert found.score(rows) == pytest.approx(expected.score(X))
    assert hasattr(found, "feature_names_in_") == (form == "data frame")


def test_without_a_client_the_chunks_are_streamed():
    assert_same(KMeans(8, **START).fit(FORMS["unknown lengths"]()), KMeans(8, **START).fit(X))


@pytest.mark.usefixtures("client")
def test_four_rows_in_three_chunks():
    model = KMeans(2, random_state=0).fit(da.from_array(naive.col(0, 1, 10, 11).astype(int), ((2, 0, 2), 1)))
    assert (sorted(model.cluster_centers_[:, 0]), model.inertia_) == ([0.5, 10.5], 1)


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("form", [np.asarray, lambda weights: unknown_lengths(weights, 700)])
def test_weights_and_cosine(form):
    weights = np.r_[np.zeros(2500), np.random.default_rng(0).random(3500)]
    options = {"metric": "cosine", "max_iter": 5, **START}
    found = KMeans(8, **options).fit(FORMS["unknown lengths"](), sample_weight=form(weights))
    assert_same(found, KMeans(8, **options).fit(X, sample_weight=weights))


@pytest.mark.usefixtures("client")
def test_an_empty_cluster_is_repaired_through_a_deep_tree(monkeypatch):
    monkeypatch.setattr(cluster_module, "_FAN_IN", 2)
    monkeypatch.setattr(cluster_module, "_SHARES_IN_MEMORY", 10**9)
    options = {"init": np.r_[X[:7], np.full((1, 6), 1e3)], "max_iter": 4}
    assert_same(KMeans(8, **options).fit(da.from_array(X, (1000, 6))), KMeans(8, **options).fit(X))


@pytest.mark.usefixtures("client")
def test_the_default_fit_finds_every_cluster_and_a_rare_group():
    means = 20.0 * np.indices((7, 7)).reshape(2, -1).T
    rows = np.r_[np.repeat(means, 1500, 0), np.full((3, 2), 2000)] + np.random.default_rng(0).normal(size=(73_503, 2))
    model = KMeans(50, random_state=0).fit(da.from_array(rows, (20_000, 2)))
    assert sorted(np.bincount(model.labels_.compute())) == [3] + [1500] * 49


@pytest.mark.usefixtures("client")
def test_choose_k():
    rows = naive.blobs(3000, 8, 4)
    choice = kentroid.choose_k(da.from_array(rows, (1000, 8)), range(1, 7), random_state=0)
    model = choice.model()
    assert choice.k == 4
    naive.assert_nearest(rows, model.cluster_centers_, model.labels_.compute())


def test_predict_computes_nothing():
    def fail(_rows):
        raise AssertionError

    model, rows = KMeans(8, **START).fit(X), da.from_array(X, (2500, 6)).map_blocks(fail, meta=X[:0])
    assert (model.predict(rows).chunks, model.transform(rows).shape) == (rows.chunks[:1], (6000, 8))


def test_a_worker_killed_mid_fit_changes_nothing(client):
    killed = []

    def kill(iteration, _centers, _sse):
        if iteration == 3:
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[0], signal.SIGKILL)

    expected = KMeans(8, **START).fit(X)
    assert expected.n_iter_ > 5
    assert_same(KMeans(8, callback=kill, **START).fit(da.from_array(X, (1000, 6))), expected)
    assert killed[0] not in client.run(os.getpid).values()


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("rows", "weights", "message"),
    [
        (lambda: da.from_array(np.r_[X, X[:1] * np.nan], (2500, 6)), None, "NaN"),
        (lambda: da.ones(10), None, "known number of columns"),
        (lambda: da.ones((0, 2)), None, "at least one row"),
        (lambda: da.ones((4, 2), dtype=complex), None, "real numbers"),
        (lambda: da.ones((4, 2)).map_blocks(scipy.sparse.csr_array), None, "NumPy arrays"),
        (lambda: dd.from_pandas(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]})), None, "Column 'b'"),
        (lambda: da.ones((4, 2), chunks=2), np.ones(3), "one weight for each row"),
        (lambda: da.ones((4, 2), chunks=2), 0, "non-zero"),
        (lambda: da.ones((4, 2), chunks=2), np.array([1, 1, 1, -1]), "Negative"),
    ],
)
def test_bad_input_is_refused(rows, weights, message):
    with pytest.raises(ValueError, match=message):
        KMeans(2).fit(rows(), sample_weight=weights)


def test_a_checkpoint_moves_between_a_cluster_and_one_machine(client, tmp_path):
    KMeans(8, max_iter=3, checkpoint=tmp_path / "c", **START).fit(X)
    found = KMeans(8, max_iter=6, checkpoint=tmp_path / "c", **START).fit(da.from_array(X, (2500, 6)))
    assert_same(found, KMeans(8, max_iter=6, **START).fit(X))


def test_workers_with_threads_that_spill_everything():
    options = {
        "n_workers": 1,
        "threads_per_worker": 3,
        "processes": False,
        "protocol": "tcp",
        "dashboard_address": None,
    }
    with Client(host="127.0.0.1", scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as client:
        data = client.cluster.workers[0].data

        def spill(*_):
            while data.fast:
                data.evict()

        found = KMeans(8, max_iter=5, callback=spill, **START).fit(da.from_array(X, (1000, 6)))
        assert_same(found, KMeans(8, max_iter=5, **START).fit(X))


def test_a_finished_fit_leaves_nothing_on_the_workers(client, tmp_path):
    model = KMeans(8, max_iter=2, checkpoint=tmp_path / "c", **START).fit(da.from_array(X, (2500, 6)))
    client.sync(asyncio.sleep, 0.05)  # Futures are released on the client's loop.
    assert not [key for key, count in client.refcount.items() if count and "kentroid" in str(key)]
    kentroid.save(model, tmp_path / "model.json")
    np.testing.assert_array_equal(kentroid.load(tmp_path / "model.json").predict(X), model.labels_.compute())


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    ("model", "message"),
    [(kentroid.MiniBatchKMeans(2), "does not run on Dask"), (KMeans(2, size_max=4000), "need all rows in")],
)
def test_what_cannot_run_on_dask_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(da.from_array(X, (2500, 6)))


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("short", [0, 60])
def test_short_passes_skip_the_tasks_and_change_nothing(short, monkeypatch):
    trees, run_tree = [], cluster_module.DaskPlacement._run_tree
    monkeypatch.setattr(cluster_module, "_SHORT_PASS", short)
    monkeypatch.setattr(cluster_module.DaskPlacement, "_run_tree", lambda *given: trees.append(1) or run_tree(*given))
    assert_same(KMeans(8, max_iter=4, **START).fit(da.from_array(X, (2500, 6))), KMeans(8, max_iter=4, **START).fit(X))
    assert len(trees) == (1 if short else 5)
