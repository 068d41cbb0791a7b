"""`choose_k`: the sweep over k, with the models and the picture that users want from it."""

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from kentroid.estimators.functions import FitOptions
from kentroid.estimators.kmeans import KMeans
from kentroid.estimators.missing import Skipping
from kentroid.fitting import finish, sweep
from kentroid.kernels.threads import Mutex
from kentroid.selection.sweep import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ChoiceOptions(FitOptions, total=False):
    init: Any
    n_init: int | str
    max_iter: int
    tol: float
    verbose: int


class Choice:
    """The chosen number of clusters, and the evidence for it. It refers to the data, so leave that unchanged.

    Attributes
    ----------
    k : int
        The number of groups; or the elbow, if the rows are one continuous cloud.
    clustered : bool
        False for a continuous cloud.
    explanation : str
    elbow : int
        The k that lies farthest below the line between the ends of the SSE curve.
    runner_up : int or None
        The other k at which the curve bends most sharply.
    ks, sse : arrays
    estimated : bool
        False if `sse` is exactly that of each `model(k)`. Above 2,000 rows it is that of quicker fits, or of a sample.
    scores : mapping
        An array for each of "sse", "silhouette", "calinski_harabasz", "davies_bouldin" and "gap", made when first read.
    """

    def __init__(self, found: Sweep, template: KMeans, skipping: Skipping | None) -> None:
        self._sweep, self._template, self._skipping = found, template, skipping
        self._lock = Mutex()  # All models are labelled through the same rows' state.
        self.k, self.elbow, self.runner_up = found.k, found.elbow, found.runner_up
        self.ks, self.sse, self.estimated = found.ks, found.sse, found.estimated
        self.clustered, self.explanation = found.clustered, found.explanation

    @property
    def scores(self) -> Mapping[str, np.ndarray]:
        return self._sweep.scores

    def model(self, k: int | None = None) -> KMeans:
        """A `KMeans` fitted to all the rows, with `k` clusters: by default the chosen number."""
        with self._lock:
            found = finish(self._sweep, k)
            return copy.copy(self._template).set_params(n_clusters=len(found.centers))._adopt(found, self._skipping)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the SSE curve on `ax`, and the evidence for the choice in two panels beneath it."""
        from kentroid.report.evidence import SIZE, evidence

        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=SIZE, layout="constrained").add_subplot()
        return evidence(self._sweep, ax)

    def __repr__(self) -> str:
        return f"<k={self.k}. {self.explanation}>"


def choose_k(
    X: Any,
    ks: Iterable[int] | None = None,
    *,
    random_state: Any = None,
    sample_weight: Any = None,
    **options: Unpack[ChoiceOptions],
) -> Choice:
    """Find how many clusters the rows of `X` form, if any.

    Parameters
    ----------
    X : table of shape (n_samples, n_features)
        Anything that `KMeans.fit` takes. Scale the features first if their units differ.
    ks : iterable of int, or None
        The numbers of clusters to choose from. None widens the search until the answer lies inside it.
    random_state, **options
        Parameters of `KMeans`, such as `metric` or `n_threads`.
    sample_weight : array of shape (n_samples,), or None

    Returns
    -------
    Choice
        Its `k`, `clustered` and `explanation` give the answer, `model()` the fit, and `plot()` the evidence.

    Examples
    --------
    >>> X = np.repeat([[0, 0], [9, 0], [0, 9]], 50, axis=0) + np.random.default_rng(0).normal(size=(150, 2))
    >>> choice = choose_k(X, random_state=0)
    >>> choice.k, choice.clustered
    (3, True)
    >>> labels = choice.model().labels_
    """
    template = KMeans("auto", random_state=random_state, **options)
    X, spec = template._prepare(X)
    skipping = Skipping(X, spec, sample_weight) if template.missing == "skip" else None
    return Choice(sweep(skipping.X if skipping else X, spec, sample_weight, ks), template, skipping)
