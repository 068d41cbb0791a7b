"""Whole fits through the public interfaces. Without a GPU, `gpu_stand_in` gives the tensors."""

import json

import naive
import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the gpu extra")
pytest.importorskip("triton", reason="needs the gpu extra")

from driving import lloyd

import kentroid
from kentroid import KMeans, MiniBatchKMeans, choose_k
from kentroid.data.gpu import GpuStream, open_gpu
from kentroid.data.opening import open_rows
from kentroid.rows.gpu.dense import GpuRows
from kentroid.rows.objective import EUCLIDEAN

R = np.random.default_rng
X = naive.blobs(240, 3, 4, dtype=np.float32)
pytestmark = pytest.mark.usefixtures("device")


def test_host_rows_give_the_cpu_result_as_numpy():
    weights = R(0).random(len(X))
    found, expected = (KMeans(4, random_state=0, device=d).fit(X, sample_weight=weights) for d in ("cuda", None))
    assert isinstance(open_rows(X, device="cuda"), GpuRows)
    assert not isinstance(open_rows(X), GpuRows)
    assert type(found.labels_) is type(found.cluster_centers_) is np.ndarray
    np.testing.assert_array_equal(found.labels_, expected.labels_)
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-6)
    np.testing.assert_allclose(found.transform(X), expected.transform(X), rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32])
def test_results_for_a_tensor_stay_beside_it(device, dtype, tmp_path):
    rows = torch.tensor(X, device=device).to(dtype).T.contiguous().T
    model = KMeans(3, init=rows[:3].double(), max_iter=2).fit(rows, sample_weight=torch.ones(len(X), device=device))
    for result in (model.labels_, model.cluster_centers_, model.transform(rows)):
        assert torch.is_tensor(result)
        assert result.device == device
    plain, labels = rows.cpu().double().numpy(), model.labels_.cpu().numpy()
    np.testing.assert_array_equal(labels, naive.lloyd(plain, plain[:3], 2)[1])
    assert torch.equal(model.predict(rows), model.labels_)
    assert model.score(rows) == pytest.approx(-model.inertia_, rel=1e-9)
    kentroid.save(model, tmp_path / "model")
    np.testing.assert_array_equal(kentroid.load(tmp_path / "model").predict(plain), labels)


def test_any_dlpack_array_is_taken(device):
    rows = torch.tensor(X, device=device)

    class Foreign:
        ndim, shape, __dlpack__, __dlpack_device__ = 2, X.shape, rows.__dlpack__, rows.__dlpack_device__

    if device.type == "cpu":
        pytest.skip("needs a GPU")
    naive.assert_nearest(X, X[:4], open_rows(Foreign()).predict(X[:4].astype(float)).cpu().numpy())


def test_a_tensor_can_be_sent_to_the_cpu(device):
    model = KMeans(4, random_state=0, device="cpu").fit(torch.tensor(X, device=device, requires_grad=True))
    np.testing.assert_array_equal(model.labels_, KMeans(4, random_state=0).fit(X).labels_)


def test_cosine_matches_the_cpu():
    rows = np.r_[X * R(0).lognormal(size=(len(X), 1)), np.zeros((1, 3))].astype(np.float32)
    found, expected = (KMeans(3, init=X[:3], metric="cosine", device=d).fit(rows) for d in ("cuda", None))
    np.testing.assert_array_equal(found.labels_[:-1], expected.labels_[:-1])
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, atol=1e-6)
    assert (found.n_iter_, found.inertia_) == (expected.n_iter_, pytest.approx(expected.inertia_, rel=1e-5))


def test_one_feature_is_solved_exactly(device):
    model = KMeans(2).fit(torch.tensor(naive.col(0, 1, 10, 11), device=device), sample_weight=[1, 1, 3, 1])
    assert model.cluster_centers_.tolist() == [[10.25], [0.5]]


def test_choose_k_runs_on_a_tensor(device):
    choice = choose_k(torch.tensor(X[:100], device=device), range(3, 6), random_state=0, refine=False)
    assert choice.k == 4
    assert torch.is_tensor(choice.model().labels_)


def test_a_checkpoint_sees_every_assignment(tmp_path):
    for device in ("cuda", None):
        KMeans(3, init=X[:3], max_iter=2, random_state=0, device=device, checkpoint=tmp_path / str(device)).fit(X)
    assert (tmp_path / "cuda").stat().st_size == (tmp_path / "None").stat().st_size


def test_rows_larger_than_the_gpu_stream_through_it(device):
    weights, start = R(0).random(len(X)), np.r_[X[:2], [[1e3] * 3]].astype(float)
    stream, host = open_gpu(X, weights, device, 1, EUCLIDEAN, 60_000), open_rows(X, weights)
    (found, labels), (expected, host_labels) = lloyd(stream, start, 3, 0), lloyd(host, start, 3, 0)
    assert isinstance(stream, GpuStream)
    assert {block.is_open for block in stream.blocks} == {True, False}
    np.testing.assert_array_equal(labels, host_labels)
    assert (found.stats.changed, found.sse) == (expected.stats.changed, pytest.approx(expected.sse))
    assert stream.sample(1e9, 0).total_weight() == pytest.approx(weights.sum())


def test_the_command_takes_a_device(tmp_path, capsys):
    pytest.importorskip("pyarrow")
    from kentroid.cli.main import main

    np.save(tmp_path / "rows.npy", X)
    printed = []
    for device in ("cuda", "cpu"):
        with pytest.raises(SystemExit):
            main(["fit", str(tmp_path / "rows.npy"), "-k", "4", "--json", "--device", device])
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[0]["sse"] == pytest.approx(printed[1]["sse"])


@pytest.mark.parametrize(
    ("model", "make", "cause"),
    [
        (KMeans(2), lambda rows: rows[:, 0], "Expected a table"),
        (KMeans(2), lambda rows: rows[:0], "at least one row"),
        (KMeans(2), lambda rows: rows.cfloat(), "real numbers"),
        (KMeans(2), lambda rows: rows.log(), "NaN"),
        (MiniBatchKMeans(2), lambda rows: rows, "does not run on a GPU"),
    ],
)
def test_bad_tensors_are_refused(device, model, make, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(make(torch.tensor(X, device=device)))
