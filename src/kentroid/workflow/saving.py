"""Estimators saved without pickle: only numbers, text and arrays are stored, and loading runs no code."""

import base64
import inspect
import math
import os
import warnings
from typing import Any

import numpy as np

import kentroid
from kentroid.algorithms.lloyd import Step
from kentroid.data.devices import on_host
from kentroid.files import PathLike
from kentroid.tables.envelope import damage_reported, read_envelope, write_envelope


def _encode(value: Any) -> Any:
    """JSON's own types stand for themselves; any other is an object whose one key names it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": str(value)}
    if isinstance(value, list):
        return [_encode(item) for item in value]
    if isinstance(value, tuple):
        return {"step" if isinstance(value, Step) else "tuple": _encode(list(value))}
    if isinstance(value, dict):
        return {"dict": [_encode([key, item]) for key, item in value.items()]}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _encode(value.get_state(legacy=False))}
    if isinstance(value, np.random.Generator):
        return {"generator": _encode(value.bit_generator.state)}
    if not hasattr(value, "__array__"):
        raise TypeError(f"a {type(value).__name__} cannot be saved")
    array = on_host(value)
    if array.dtype.kind not in "biuf":
        return {"names": _encode(array.tolist())}
    return {"array": [array.dtype.str, list(array.shape), base64.b64encode(array.tobytes()).decode()]}


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = _decode(content)
    if kind == "array":
        dtype, shape, data = content
        return np.frombuffer(base64.b64decode(data), np.dtype(dtype)).reshape(shape).copy()
    if kind in ("generator", "random_state"):
        bits = {name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")}
        source = bits[content["bit_generator"]]()
        source.state = content
        return np.random.Generator(source) if kind == "generator" else np.random.RandomState(source)
    builders: dict[str, Any] = {"float": float, "tuple": tuple, "dict": dict, "step": Step._make}
    return np.array(content, object) if kind == "names" else builders[kind](content)


def _estimator_class(name: str) -> Any:
    found = getattr(kentroid, name) if name in kentroid.__all__ else None
    return found if isinstance(found, type) and hasattr(found, "get_params") else None


def save(estimator: Any, path: PathLike) -> None:
    """Save one of Kentroid's estimators, fitted or not, or the model of a `cluster_table` result.

    Functions cannot be stored, so a callable `init` or `callback` returns to its default, with a warning.
    """
    if hasattr(estimator, "save_model"):
        estimator.save_model(path)
    elif hasattr(estimator, "recipe"):  # A table's model, known without importing Arrow.
        estimator.save(path)
    else:
        write_envelope(path, _estimator_content(estimator))


def _estimator_content(estimator: Any) -> dict[str, Any]:
    name = type(estimator).__name__
    if _estimator_class(name) is not type(estimator):
        raise TypeError(f"kentroid.save takes one of Kentroid's estimators and then a path, not a {name}")
    parameters = estimator.get_params(deep=False)
    if parameters.get("device") is not None:
        parameters["device"] = str(parameters["device"])  # It may be a `torch.device`.
    if functions := [key for key, value in parameters.items() if callable(value)]:
        warnings.warn(f"{' and '.join(functions)} cannot be saved, and will load as the default", stacklevel=3)
    return {
        "kind": "estimator",
        "class": name,
        "parameters": {key: _encode(value) for key, value in parameters.items() if key not in functions},
        "attributes": {key: _encode(value) for key, value in estimator._state().items()},
    }


def load(path: PathLike) -> Any:
    """Open what `kentroid.save` wrote. A model from `kentroid fit --model` comes back ready for `predict_table`."""
    content = read_envelope(path)
    if content.get("kind") == "table":
        from kentroid.tables.model import TableModel

        return TableModel.from_content(content, path)
    with damage_reported(path):
        found = _estimator_class(content["class"])
        unknown = (
            content["parameters"].keys() - inspect.signature(found).parameters.keys() if found else {content["class"]}
        )
    if unknown:
        raise ValueError(f"the model {path} is from a newer Kentroid, which has {', '.join(unknown)}; upgrade Kentroid")
    with damage_reported(path):
        estimator = found(**{key: _decode(value) for key, value in content["parameters"].items()})
        estimator._restore({key: _decode(value) for key, value in content["attributes"].items()})
    return estimator
