"""What holds with or without PyTorch."""

import subprocess
import sys

import naive
import pytest

from kentroid import KMeans

X = naive.blobs(20, 2, 2)


def test_a_missing_gpu_gets_a_clear_error():
    with pytest.raises(ValueError, match=r"gpu extra|finds no NVIDIA GPU|no GPU cuda:99"):
        KMeans(2, device="cuda:99").fit(X)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "mps", 0])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(ValueError, match="must be 'cpu', 'cuda'"):
        KMeans(2, device=name).fit(X)


def test_host_rows_never_load_pytorch():
    code = "import sys, kentroid.data.opening as o; o.open_rows([[1.0]]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
