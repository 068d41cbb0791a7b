"""Whatever takes an array also takes a tensor, wherever it lies, and the results of a fit on one."""

import naive
import numpy as np
import pytest
from matplotlib.figure import Figure

torch = pytest.importorskip("torch", reason="needs the gpu extra")
pytest.importorskip("triton", reason="needs the gpu extra")

import kentroid
from kentroid import KMeans, kmeans_plusplus, plot, silhouette_score
from kentroid.algorithms.coreset import coreset_of_size
from kentroid.estimators import functions
from kentroid.rows.gpu import dense as dense_module
from kentroid.rows.gpu.device import Chip

X = naive.blobs(90, 3, 3, dtype=np.float32)


def fitted(rows, **options):
    return KMeans(3, init=X[:3], max_iter=2, **options).fit(rows)


@pytest.fixture
def rows(device):
    return torch.tensor(X, device=device)


def test_silhouettes_take_a_fit_s_labels(rows):
    labels = fitted(rows).labels_
    assert silhouette_score(rows, labels) == pytest.approx(naive.silhouettes(X, labels.cpu().numpy()).mean(), rel=1e-6)


def test_plots_are_those_of_the_same_rows_on_the_host(rows):
    def drawn(rows):
        model, axes = fitted(rows, record=True), Figure().subplots(3)
        plot.clusters(rows, model, ax=axes[0])
        plot.clusters(rows, model.labels_, ax=axes[1])
        plot.iteration(rows, model, 1, ax=axes[2])
        return np.concatenate([dots.get_offsets() for ax in axes for dots in ax.collections])

    np.testing.assert_allclose(drawn(rows), drawn(X), atol=1e-4)


@pytest.mark.parametrize("host_cells", [0, 1 << 21])
@pytest.mark.parametrize("size", [25, 90], ids=["coreset", "whole"])
def test_seeds_stay_beside_the_rows(rows, monkeypatch, host_cells, size):
    monkeypatch.setattr(dense_module, "_HOST_CELLS", host_cells)
    monkeypatch.setattr(functions, "coreset_for", lambda data, k, rng, seeds_only: coreset_of_size(data, k, rng, size))
    centers, indices = kmeans_plusplus(rows, 3, random_state=0)
    assert centers.device == indices.device == rows.device
    assert torch.equal(centers, rows[indices])
    assert len(set(KMeans(3, random_state=0).fit_predict(X)[indices.cpu().numpy()])) == 3


def test_chunks_may_be_tensors(rows):
    np.testing.assert_array_equal(fitted(iter(rows.requires_grad_().split(40))).labels_, fitted(X).labels_)


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("where", [None, "cuda"])
def test_a_host_tensor_may_be_bfloat16_and_have_gradients(where):
    rows = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    model = fitted(rows, device=where)
    assert model.cluster_centers_.dtype == np.float32
    np.testing.assert_array_equal(model.labels_, naive.lloyd(rows.detach().double().numpy(), X[:3], 2)[1])


def test_a_model_with_a_torch_device_is_saved(tmp_path):
    kentroid.save(fitted(X, device=torch.device("cpu")), tmp_path / "model")
    assert kentroid.load(tmp_path / "model").device == "cpu"


@pytest.mark.parametrize(("capability", "fast"), [((8, 0), True), ((8, 9), False), ((9, 0), True), ((12, 0), False)])
def test_only_data_centre_cards_count_as_fast_in_float64(capability, fast):
    assert Chip.of(100, 100_000, capability).doubles == fast
