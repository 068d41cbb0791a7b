"""Fast, exact k-means that chooses k and shows why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kentroid.estimators.batch import BatchKMeans as BatchKMeans
    from kentroid.estimators.bisecting import BisectingKMeans as BisectingKMeans
    from kentroid.estimators.functions import k_means as k_means
    from kentroid.estimators.functions import kmeans_plusplus as kmeans_plusplus
    from kentroid.estimators.kmeans import KMeans as KMeans
    from kentroid.estimators.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from kentroid.selection.silhouette import silhouette_samples as silhouette_samples
    from kentroid.selection.silhouette import silhouette_score as silhouette_score
    from kentroid.workflow.choice import choose_k as choose_k
    from kentroid.workflow.saving import load as load
    from kentroid.workflow.saving import save as save
    from kentroid.workflow.table import cluster_table as cluster_table
    from kentroid.workflow.table import predict_table as predict_table

__version__ = "0.1.0"

# Names load on first use, so the command line never pays for importing scikit-learn.
_HOMES = {
    "BatchKMeans": "estimators.batch",
    "BisectingKMeans": "estimators.bisecting",
    "KMeans": "estimators.kmeans",
    "MiniBatchKMeans": "estimators.minibatch",
    "k_means": "estimators.functions",
    "kmeans_plusplus": "estimators.functions",
    "choose_k": "workflow.choice",
    "cluster_table": "workflow.table",
    "load": "workflow.saving",
    "predict_table": "workflow.table",
    "save": "workflow.saving",
    "silhouette_samples": "selection.silhouette",
    "silhouette_score": "selection.silhouette",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("kentroid.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'kentroid' has no attribute {name!r}")
    globals()[name] = found = getattr(import_module(f"kentroid.{_HOMES[name]}"), name)
    return found


def __dir__() -> list[str]:
    return [*__all__, "plot"]
