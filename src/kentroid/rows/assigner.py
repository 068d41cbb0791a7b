"""What the ways of labelling dense rows have in common, and the plainest of them."""

import numpy as np

from kentroid.kernels.copying import scatter
from kentroid.kernels.exact import as_bytes, label_directly
from kentroid.kernels.threads import run_ranges
from kentroid.rows.buffers import per_row, relabel
from kentroid.rows.rescaling import refuse_unusable, rescaling_of


class Assigner:
    """Measures every distance in float64, which is fastest for a few rows. Subclasses screen them first."""

    def __init__(self, X: np.ndarray, n_threads: int, order: np.ndarray | None = None) -> None:
        """With `order`, `X` holds the rows in that order, and so does `labels`."""
        self.X, self.rows, self.order, self.n_threads = X, as_bytes(X), order, n_threads
        self.labels = per_row(len(X), np.int32, np.zeros)

    def update(self, centers: np.ndarray) -> None:
        # Here it is the rows that are widened, since there may be far more centres. They can be of either type.
        if not label_directly(self.X.astype(np.float64), as_bytes(centers), len(centers), self.labels):
            refuse_unusable(self.X)
            rescaling_of(self.X)  # Refuses rows that are too close together.

    def renumber(self, order: np.ndarray) -> None:
        relabel(self.labels, order.argsort(), self.n_threads)

    def labels_by_row(self) -> np.ndarray:
        if (order := self.order) is None:
            return self.labels
        out = np.empty(len(order), np.int32)
        run_ranges(lambda a, b: scatter(self.labels[a:b], order[a:b], out), len(out), 1, self.n_threads)
        return out
