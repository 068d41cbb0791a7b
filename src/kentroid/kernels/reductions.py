"""Sums, minima and maxima across the lanes of a vector, for use inside kernels."""

from collections.abc import Callable
from typing import Any

from numba import types

from kentroid.kernels.simd import operation
from kentroid.kernels.vector import INT32, Vector, evens_and_odds, pick, shuffle


def _halves(builder: Any, value: Any) -> list[Any]:
    half = value.type.count // 2
    return [shuffle(builder, value, range(first, first + half)) for first in (0, half)]


@operation
def halves(_: Any, vector: Any) -> Any:
    pair = types.UniTuple(Vector(vector.dtype, vector.width // 2), 2)
    return pair(vector), lambda c, b, _, v: c.make_tuple(b, pair, _halves(b, v[0]))


@operation
def fold(_: Any, vector: Any) -> Any:
    """The sum of a float vector's two halves."""
    return Vector(vector.dtype, vector.width // 2)(vector), lambda c, b, _, v: b.fadd(*_halves(b, v[0]))


def _across(vector: Vector, combine: Callable[..., Any]) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        value = values[0]
        while value.type.count > 1:
            value = combine(builder, *_halves(builder, value))
        return builder.extract_element(value, INT32(0))

    return vector.dtype(vector), emit


@operation
def total(_: Any, vector: Any) -> Any:
    return _across(vector, lambda builder, a, b: builder.fadd(a, b) if vector.floating else builder.add(a, b))


@operation
def smallest(_: Any, vector: Any) -> Any:
    return _across(vector, lambda builder, a, b: pick(builder, "<", a, b))


@operation
def largest(_: Any, vector: Any) -> Any:
    return _across(vector, lambda builder, a, b: pick(builder, ">", a, b))


def _across_segments(vector: Vector, count: Any, combine: Callable[..., Any]) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        value = values[0]
        while value.type.count > count.literal_value:
            value = combine(builder, *evens_and_odds(builder, value))
        return value

    return Vector(vector.dtype, count.literal_value)(vector, count), emit


@operation
def totals(_: Any, vector: Any, count: Any) -> Any:
    """The sum of each of `count` equal segments of a float vector."""
    return _across_segments(vector, count, lambda builder, a, b: builder.fadd(a, b))


@operation
def maxima(_: Any, vector: Any, count: Any) -> Any:
    return _across_segments(vector, count, lambda builder, a, b: pick(builder, ">", a, b))
