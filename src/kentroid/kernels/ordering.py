"""A stable sort for portable code."""

from typing import Any

import numpy as np

from kentroid.kernels.arena import new_indices, new_table
from kentroid.kernels.jit import F64, I64, F64Table, inline, kernel, portable

_EQUAL_KEYS = 1e-10  # Shares below which a difference is rounding.
_EQUAL_CELLS = 1e-13


@inline
def _before(i: int, j: int, keys: Any, sign: float, ties: Any, noise: float) -> bool:
    if len(ties) and abs(keys[i] - keys[j]) <= _EQUAL_KEYS * abs(keys[j]):
        for t in range(ties.shape[1]):
            if abs(ties[i, t] - ties[j, t]) > noise:
                return ties[i, t] < ties[j, t]
        return ties[i, 0] < ties[j, 0]
    return sign * keys[i] < sign * keys[j] or (keys[j] != keys[j] and keys[i] == keys[i])


@kernel
def merge_sort(keys: F64, sign: float, ties: F64Table, order: I64, spare: I64) -> bool:
    """Fill `order` by rising `sign * keys`, with NaN last. Returns whether they were in order already.

    Unless `ties` is empty, keys within rounding of each other are ordered by its rows' first differing cells.
    """
    n, noise, in_order = len(keys), 0.0, True
    for i in range(len(ties)):
        for t in range(ties.shape[1]):
            noise = max(noise, _EQUAL_CELLS * abs(ties[i, t]))
    for i in range(n):
        order[i] = i
    width = 1
    while width < n:
        for first in range(0, n - width, 2 * width):
            left, right, end = 0, first + width, min(first + 2 * width, n)
            for i in range(width):
                spare[i] = order[first + i]
            while left < width:
                place = left + right - width
                if right < end and _before(order[right], spare[left], keys, sign, ties, noise):
                    order[place], in_order = order[right], False
                    right += 1
                else:
                    order[place] = spare[left]
                    left += 1
        width *= 2
    return in_order


@kernel
def same_in_order(before: F64, order: I64, after: F64) -> bool:
    """Whether `after` is `before[order]`, within rounding."""
    n_different = 0
    for i in range(len(order)):
        n_different += abs(after[i] - before[order[i]]) > _EQUAL_KEYS * after[i]
    return n_different == 0


@portable
def argsort(rows: Any, keys: np.ndarray, sign: float) -> np.ndarray:
    order = new_indices(rows, len(keys))
    merge_sort(keys, sign, new_table(rows, 0, 0), order, new_indices(rows, len(keys)))
    return order
