"""The keywords of `cluster_table` and `predict_table`, and the groups of options that they set."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Literal, TypedDict

import numpy as np

from kentroid.files import PathLike
from kentroid.messages import option

Names = str | int | Sequence[str | int] | None
_LISTS = {"columns", "exclude", "id", "describe", "geo", "log", "missing"}


class PredictKeywords(TypedDict, total=False):
    encoding: str | None
    separator: str | None
    quote: str | None
    decimal: Literal[".", ","] | None
    header: int | None
    sheet: str | None
    n_threads: int | None
    memory_limit: float | str | None
    device: str | None


class ClusterKeywords(PredictKeywords, total=False):
    columns: Names
    exclude: Names
    id: Names
    describe: Names
    geo: Names
    weight: str | None
    order: Mapping[str, Sequence[str]] | Sequence[str] | None
    importance: Mapping[str, float] | Sequence[str] | None
    log: Names
    missing: str | float | Sequence[str | float] | None
    gaps: Literal["skip", "median"] | None
    scale: Literal["standard", "none", "rows"] | None
    keep_outliers: bool | None
    seed: int | None
    max_k: int | None
    init: Any
    n_init: int | None
    max_iter: int | None
    tol: float | None
    effort: str | None
    refine: bool | Literal["auto"] | None
    metric: Literal["euclidean", "cosine"] | None
    size_min: int | None
    size_max: int | None
    record: bool | None
    checkpoint: PathLike | None
    scheduler: str | None


def as_list(value: Any) -> list[str]:
    return [str(item) for item in ([value] if np.isscalar(value) else value)]


def _by_column(name: str, value: Any) -> dict[str, Any]:
    """From a mapping, or from items such as COLUMN=VALUE."""
    if isinstance(value, Mapping):
        return {str(column): own for column, own in value.items()}
    pairs = [item.split("=", 1) if name == "order" else item.rsplit("=", 1) for item in as_list(value)]
    if any(len(pair) < 2 for pair in pairs):
        raise ValueError(f"{option(name)} needs a column, then = and its value")
    return dict(pairs)


def sort_keywords(keywords: Mapping[str, Any], *groups: Any) -> list[Any]:
    """Hand each keyword to the group of options that has a field of its name. None stands for the default."""
    given = {name: value for name, value in keywords.items() if value is not None}
    given |= {name: as_list(given[name]) for name in _LISTS & given.keys()}
    given |= {name: _by_column(name, given[name]) for name in {"order", "importance"} & given.keys()}
    names = [{field.name for field in fields(group)} for group in groups]
    for unknown in keywords.keys() - set().union(*names):
        raise TypeError(f"there is no option {unknown!r}")
    return [
        group(**{name: given[name] for name in own & given.keys()}) for group, own in zip(groups, names, strict=True)
    ]
