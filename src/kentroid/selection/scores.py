"""The textbook criteria for each k, for those who want to compare. None of them decides k."""

from collections.abc import Iterator, Mapping

import numpy as np

from kentroid.algorithms.lloyd import Clustering, total_error
from kentroid.algorithms.solver import Plan
from kentroid.data.devices import on_host
from kentroid.data.opening import open_rows
from kentroid.kernels.randomness import next_seed, stream_from
from kentroid.rows.distances import all_distances
from kentroid.rows.protocol import MemoryRows
from kentroid.selection.merge_path import Fits, merge_path
from kentroid.selection.silhouette import mean_silhouette

NAMES = ("sse", "silhouette", "calinski_harabasz", "davies_bouldin", "gap")
SILHOUETTE_ROWS = 5000
_REFERENCES = 10
_REFERENCE_PLAN = Plan(max_iter=20, rough_iter=20)
_REFERENCE_ROWS, _REFERENCE_CELLS = 5000, 1 << 22


class Scores(Mapping[str, np.ndarray]):
    """One value for each k under each of `NAMES`, worked out when first read. NaN where there is no such value."""

    def __init__(self, data: MemoryRows, n_rows: int, fits: Fits, sse: np.ndarray, seed: int) -> None:
        """`data` may be a weighted coreset of the `n_rows` rows."""
        self._data, self._n_rows, self._fits, self._seed = data, n_rows, fits, seed
        self._weights = data.weights
        self._known = {"sse": sse}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in NAMES:
            raise KeyError(name)
        if name not in self._known:
            with np.errstate(divide="ignore", invalid="ignore"):
                self._known[name] = self._gaps() if name == "gap" else self._each_fit(name)
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in NAMES

    def __iter__(self) -> Iterator[str]:
        return iter(NAMES)

    def __len__(self) -> int:
        return len(NAMES)

    def __repr__(self) -> str:
        return f"<scores for each k: {', '.join(NAMES)}>"

    def _each_fit(self, name: str) -> np.ndarray:
        score, fits = getattr(self, f"_{name}"), self._fits.values()
        return np.array(
            [score(fit) if 1 < np.count_nonzero(fit.stats.weights) < self._n_rows else np.nan for fit in fits]
        )

    def _calinski_harabasz(self, fit: Clustering) -> float:
        k = np.count_nonzero(fit.stats.weights)
        return (np.divide(total_error(self._data, fit), fit.sse) - 1) * (self._n_rows - k) / (k - 1)

    def _davies_bouldin(self, fit: Clustering) -> float:
        centers, totals = fit.centers[fit.stats.weights > 0], fit.stats.weights[fit.stats.weights > 0]
        labels, squares = map(on_host, self._data.nearest(centers))
        spreads = np.bincount(labels, np.sqrt(squares) * (1 if self._weights is None else self._weights)) / totals
        apart = all_distances(centers, centers, self._data.n_threads)
        np.fill_diagonal(apart, np.inf)
        return ((spreads + spreads[:, None]) / apart).max(axis=1).mean()

    def _silhouette(self, fit: Clustering) -> float:
        data, weights = self._data, self._weights
        kept = np.arange(data.n_rows) if weights is None else np.flatnonzero(weights)
        labels = on_host(data.predict(fit.centers[fit.stats.weights > 0]))[kept]
        return mean_silhouette(data, kept, labels, SILHOUETTE_ROWS, np.random.default_rng(self._seed))

    def _gaps(self) -> np.ndarray:
        """Tibshirani, Walther and Hastie's: the log SSE of uniform rows in the data's principal box, less its own."""
        data, rng, stream = self._data, np.random.default_rng(self._seed), stream_from(self._seed)
        count = max(2 * max(self._fits), min(_REFERENCE_ROWS, _REFERENCE_CELLS // data.n_features))
        rows = data.draw(count, next_seed(stream)).rows
        axes, lengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
        sides = np.ptp(axes * lengths, axis=0)
        logs = np.zeros(len(self._fits))
        for _ in range(_REFERENCES):
            uniform = open_rows(
                rng.random((len(rows), len(sides))) * sides, k=max(self._fits), n_threads=data.n_threads
            )
            fits = dict(merge_path(uniform.assignment(), self._fits, _REFERENCE_PLAN, stream))
            logs += np.log([fits[k].sse / len(rows) for k in self._fits])
        return logs / _REFERENCES - np.log([fit.sse / data.total_weight() for fit in self._fits.values()])
