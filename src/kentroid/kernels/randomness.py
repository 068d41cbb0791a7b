"""Random numbers that Python and compiled code draw alike: SplitMix64, which gives any place in its stream at once."""

import numpy as np
from numpy import int64, uint64

from kentroid.kernels.jit import F64, I64, inline, kernel

Stream = I64  # One cell: the place of the next number.
_PLACES = 1 << 62  # Seeds stay below this, so that adding a row's number to one cannot overflow.


def stream_from(seed: int) -> Stream:
    """Multiplying sets the streams of consecutive seeds far apart."""
    return np.array([seed * 0x2545F4914F6CDD1D % (_PLACES - 57)], int64)


@inline
def _bits_at(place: int) -> int:
    mixed = uint64(place) * uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> uint64(27)) * uint64(0x94D049BB133111EB)
    return int64((mixed ^ mixed >> uint64(31)) >> uint64(2))  # type: ignore[return-value]


@inline
def uniform_at(place: int) -> float:
    return (_bits_at(place) >> 9) * 2.0**-53


@kernel
def next_seed(stream: Stream) -> int:
    """A random place. A job that needs a number for each row reads them from there on."""
    stream[0] += 1
    return _bits_at(stream[0])


@kernel
def fill_uniforms(seed: int, out: F64) -> None:
    for i in range(len(out)):
        out[i] = uniform_at(seed + i)


@kernel
def keep_by_chance(seed: int, base: float, per_error: float, distances: F64, weights: F64, kept: I64, new: F64) -> int:
    """Keep each row with chance `weight * (base + per_error * distance)`, and return how many were.

    `kept` gets their numbers, and `new` their weights divided by their chances. Empty `weights` stand for ones.
    """
    count = 0
    for i in range(len(distances)):
        weight = weights[i] if len(weights) else 1.0
        chance = weight * (base + per_error * distances[i])
        kept[count], new[count] = i, weight / min(chance, 1.0)
        count += uniform_at(seed + i) < chance
    return count


@kernel
def draw_rows(distances: F64, weights: F64, totals: F64, block: int, uniforms: F64, out: I64) -> None:
    """Turn uniform numbers into rows, in proportion to weight times distance.

    `totals` holds the running sum of that after each `block` of rows. Empty `weights` stand for ones.
    """
    for draw in range(len(uniforms)):
        target, low, high = uniforms[draw] * totals[len(totals) - 1], 0, len(totals) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if totals[middle] <= target else (low, middle)
        target -= totals[low - 1] if low else 0.0
        out[draw] = low * block
        for row in range(low * block, min((low + 1) * block, len(distances))):
            share = distances[row] * (weights[row] if len(weights) else 1.0)
            if share > 0:
                out[draw] = row
                target -= share
                if target < 0:
                    break
