"""`choose_k`: the sweep over k, with the models and the picture that users want from it."""

import copy
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from kentroid.estimators.kmeans import KMeans
from kentroid.selection.sweep import Sweep, sweep
from kentroid.shards.protocol import Shard

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Choice:
    """The chosen number of clusters, and the evidence for it."""

    def __init__(self, found: Sweep, data: Shard, template: KMeans) -> None:
        self._sweep, self._data, self._template = found, data, template
        self.k, self.elbow, self.ks, self.sse = found.k, found.elbow, found.ks, found.sse
        self.clustered, self.explanation = found.clustered, found.explanation

    def model(self, k: int | None = None) -> KMeans:
        """A `KMeans` fitted to all the rows, with `k` clusters: by default the chosen number."""
        clustering = self._sweep.clustering(k)
        return copy.copy(self._template).set_params(n_clusters=len(clustering.centers))._adopt(self._data, clustering)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the SSE for each k, with the choice marked."""
        from kentroid import plot

        return plot.sse_curve(self, ax)

    def __repr__(self) -> str:
        return f"<k={self.k}. {self.explanation}>"


def choose_k(
    X: Any, ks: Iterable[int] | None = None, *, random_state: Any = None, sample_weight: Any = None, **options: Any
) -> Choice:
    """Cluster `X` for each k in `ks`, and choose one. `options` are parameters of `KMeans`, such as `n_threads`."""
    template = KMeans("auto", random_state=random_state, **options)
    data, settings, rng = template._begin(X, sample_weight)
    return Choice(sweep(data, ks, rng=rng, settings=settings), data, template)
