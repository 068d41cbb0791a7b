"""Which device rows lie on, and which one is wanted. PyTorch loads only once a GPU is in play."""

import functools
import re
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

_CUDA_MEMORY = (2, 13)  # DLPack's numbers for plain and managed memory.


def on_gpu(values: Any) -> bool:
    return hasattr(values, "__dlpack_device__") and values.__dlpack_device__()[0] in _CUDA_MEMORY


def as_gpu_tensor(values: Any) -> Any:
    """Any library's array on a GPU as a PyTorch tensor that shares its memory."""
    torch = _torch()
    return values.detach() if torch.is_tensor(values) else torch.from_dlpack(values)


def off_gpu(values: Any) -> Any:
    """`values` as they are, or as a NumPy array if they lie on a GPU or are a PyTorch tensor.

    All array input passes through here, so this is also where a mask is refused. Any conversion would drop it.
    """
    if type(values) is np.ndarray:
        return values
    if isinstance(values, np.ndarray) and np.ma.is_masked(values):
        raise ValueError("The input has masked values. Fill them or drop their rows first, or use cluster_table.")
    if on_gpu(values):
        values = as_gpu_tensor(values)
    if (torch := sys.modules.get("torch")) is None or not torch.is_tensor(values):
        return values
    values = values.detach().cpu()
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy()  # NumPy has no bfloat16.


def on_host(values: Any) -> np.ndarray:
    """`values` as a NumPy array, wherever they lie."""
    return np.asarray(off_gpu(values))


def beside(other: Any, array: np.ndarray, dtype: np.dtype) -> Any:
    """A copy of `array` as `dtype`, on the GPU if `other` lies there."""
    if not on_gpu(other):
        return array.astype(dtype)
    from kentroid.rows.gpu.device import upload

    return upload(array, other.device).to(getattr(_torch(), dtype.name))


def chosen_gpu(device: Any, X: Any = None) -> Any:
    """The `torch.device` to run on, or None for the CPU. Without a `device`, work happens where `X` lies."""
    name = ("cuda" if on_gpu(X) else "cpu") if device is None else str(device)
    if name == "cpu":
        return None
    if not (found := re.fullmatch(r"cuda(?::(\d+))?", name)):
        raise ValueError(f"The device must be 'cpu', 'cuda' or a numbered GPU such as 'cuda:1', got {device!r}.")
    if found[1] is None and on_gpu(X):
        return _gpu(X.__dlpack_device__()[1])
    return _gpu(found[1] and int(found[1]))


def _gpu(index: Any) -> Any:
    torch = _torch()
    if not torch.cuda.is_available():
        raise ValueError(f"PyTorch {torch.__version__} finds no NVIDIA GPU here. Set the device to 'cpu'.")
    index, count = torch.cuda.current_device() if index is None else index, torch.cuda.device_count()
    if index >= count:
        raise ValueError(f"There is no GPU cuda:{index}. PyTorch finds {count}, numbered from 0.")
    if torch.cuda.get_device_capability(index) < (8, 0):
        raise ValueError(f"The {torch.cuda.get_device_name(index)} is too old: Triton needs compute capability 8.0.")
    return torch.device("cuda", index)


@functools.cache
def _torch() -> Any:
    if not (find_spec("torch") and find_spec("triton")):
        raise ValueError("Running on a GPU needs PyTorch and Triton. Install Kentroid with its gpu extra.")
    import torch

    return torch
