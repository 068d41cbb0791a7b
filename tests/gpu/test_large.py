"""What only a real GPU can show: its own rounding, races between programs, and large sizes."""

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the gpu extra")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

from kentroid import KMeans


def noise(n, d, seed=0, dtype=torch.float32):
    return torch.randn(n, d, generator=torch.Generator("cuda").manual_seed(seed), device="cuda", dtype=dtype)


def assert_nearest(X, centers, labels):
    distances = torch.stack([(X.double() - center).square().sum(1) for center in centers.double()], 1)
    assert (distances.gather(1, labels[:, None].long())[:, 0] <= distances.amin(1) * (1 + 1e-13)).all()


@pytest.mark.parametrize(("d", "k"), [(3, 64), (3, 300), (64, 64), (130, 270)])
@pytest.mark.parametrize("spread", [0, 100])
def test_a_fit_far_from_the_origin_is_exact_and_repeats(d, k, spread):
    X = noise(100_000, d) + spread * noise(20, d, 1).repeat(5000, 1) + 1e4
    first, second = (KMeans(k, init=X[:k], max_iter=15, tol=0).fit(X) for _ in range(2))
    assert torch.equal(first.cluster_centers_, second.cluster_centers_)
    assert first.inertia_ == second.inertia_
    assert_nearest(X, first.cluster_centers_, first.labels_)
    gaps = X.double() - first.cluster_centers_[first.labels_]
    assert first.inertia_ == pytest.approx(float(gaps.square().sum()), rel=1e-9)


def test_truncation_in_the_tensor_cores_changes_no_label():
    # Exact codes whose products all have one sign leave only the sums' truncation, at its worst.
    X = (1 + noise(100_000, 768).abs() / 64).half() * (1 - 2 * (torch.arange(100_000, device="cuda") % 2))[:, None]
    model = KMeans(300, init=X[:300], max_iter=2).fit(X)
    assert_nearest(X, model.cluster_centers_, model.labels_)


def test_more_than_two_billion_cells():
    if torch.cuda.mem_get_info()[0] < 16e9:
        pytest.skip("needs 16 GB of free GPU memory")
    X = noise(2**31 // 64 + 100_000, 64, dtype=torch.float16)
    X[-50_000:] += 8
    model = KMeans(8, init=torch.cat([X[:7], X[-1:]]), max_iter=2).fit(X)
    assert_nearest(X[-100_000:], model.cluster_centers_, model.labels_[-100_000:])
    torch.testing.assert_close(model.cluster_centers_[7], X[-50_000:].double().mean(0).float())


def test_a_streamed_fit_gives_the_labels_of_one_in_memory():
    X = (noise(200_000, 64) + 5 * noise(40, 64, 1).repeat(5000, 1)).cpu().numpy()
    streamed, whole = (KMeans(40, random_state=0, device="cuda", memory_limit=limit).fit(X) for limit in ("40MB", None))
    np.testing.assert_array_equal(streamed.labels_, whole.labels_)
    assert len(set(whole.labels_[:40])) == 40
