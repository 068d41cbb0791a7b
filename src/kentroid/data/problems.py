"""Many independent problems as one table of rows, whichever way they were given."""

from typing import Any, NamedTuple

import numpy as np

from kentroid.data.arrays import checked_table, checked_weights, dense_rows, float_type
from kentroid.data.columns import unpacked
from kentroid.data.devices import on_host
from kentroid.kernels.threads import run_ranges


class Problems(NamedTuple):
    X: np.ndarray  # As `DenseRows` takes it. Problem p has the rows from `starts[p]` to `starts[p + 1]`.
    starts: np.ndarray
    groups: np.ndarray | None = None  # Each problem's key, if rows came with `groups`.
    order: np.ndarray | None = None  # Then, where each row was in the input.
    stacked: bool = False  # They came as one array of problems × rows × features.

    def rows_of(self, problem: int) -> slice:
        return slice(self.starts[problem], self.starts[problem + 1])

    def as_given(self, values: np.ndarray) -> Any:
        """A value for each row, arranged as the rows were."""
        if self.order is not None:
            restored = np.empty_like(values)
            restored[self.order] = values
            return restored
        return values.reshape(len(self.starts) - 1, -1) if self.stacked else np.split(values, self.starts[1:-1])

    def checked_weights(self, given: Any) -> np.ndarray | None:
        """The reverse of `as_given`, for weights."""
        if given is None:
            return None
        if self.order is None:
            parts = [on_host(part) for part in given] if np.iterable(given) else []
            if [part.shape for part in parts] != [(size,) for size in np.diff(self.starts).tolist()]:
                raise ValueError("sample_weight must hold an array for each problem, with one weight for each row.")
            given = np.concatenate(parts)
        weights = checked_weights(given, len(self.X))
        assert weights is not None
        weights = weights if self.order is None else weights[self.order]
        if len(weightless := np.flatnonzero(np.maximum.reduceat(weights, self.starts[:-1]) == 0)):
            raise ValueError(f"All weights of {self.name(weightless[0])} are zero.")
        return weights

    def name(self, problem: Any) -> str:
        return f"problem {problem}" if self.groups is None else f"group {self.groups.tolist()[problem]!r}"


def open_problems(X: Any, groups: Any, n_threads: int) -> Problems:
    """From an array of problems × rows × features, a list of tables, or one table and each row's group."""
    if hasattr(X, "tocsr"):
        raise ValueError("A batch of problems takes dense rows, not a sparse matrix.")
    if groups is not None:
        return _grouped(dense_rows(unpacked(X), n_threads), on_host(groups))
    if isinstance(X, list | tuple):
        return _listed(X, n_threads)
    X = on_host(X)
    if X.ndim != 3 or 0 in X.shape:
        raise ValueError(
            f"Expected problems × rows × features, a list of tables, or a table with groups=, got shape {X.shape}."
        )
    return _stacked(X, n_threads)


def _stacked(X: np.ndarray, n_threads: int) -> Problems:
    count, n, d = X.shape
    checked_table(X[0])
    if not X.flags.c_contiguous:  # As the slices of a product quantiser are.
        source, X = X, np.empty(X.shape, float_type(X.dtype))
        target = X
        if source.dtype == X.dtype and source.strides[2] == X.itemsize:  # NumPy copies a short row faster as one cell.
            source, target = (each.view(f"V{d * X.itemsize}") for each in (source, X))
        # Short ranges of rows stay in the cache while each problem takes its slice of them.
        longest = max(256, 65_536 // (count * d))
        run_ranges(lambda a, b: np.copyto(target[:, a:b], source[:, a:b]), n, count * d, n_threads, 1, longest)
    return Problems(dense_rows(X.reshape(-1, d), n_threads), np.arange(count + 1) * n, stacked=True)


def _listed(given: Any, n_threads: int) -> Problems:
    tables = []
    for number, table in enumerate(given):
        try:
            tables.append(checked_table(unpacked(table)))
        except ValueError as error:
            raise ValueError(f"Problem {number}: {error}") from None
        if tables[-1].shape[1] != tables[0].shape[1]:
            raise ValueError(
                f"Problem {number} has {tables[-1].shape[1]} features, but the first has {tables[0].shape[1]}."
            )
    if not tables:
        raise ValueError("The list of problems is empty.")
    return Problems(dense_rows(np.concatenate(tables), n_threads), np.cumsum([0, *map(len, tables)]))


def _grouped(X: np.ndarray, groups: np.ndarray) -> Problems:
    if groups.shape != (len(X),):
        raise ValueError(f"groups has shape {groups.shape}, expected {(len(X),)}: one key for each row.")
    try:
        missing = (groups != groups).any()  # Only NaN and NaT differ from themselves.
        keys, problems, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    except TypeError:
        missing = True
    if missing:
        raise ValueError("groups must hold keys of one kind, with none missing.")
    order = np.argsort(problems, kind="stable")
    return Problems(X[order], np.concatenate([[0], sizes.cumsum()]), keys, order)
