"""Arithmetic on sqlglot's expressions and on floats alike, so that what is constant is worked out here."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sqlglot import exp

Value = Any  # A float, or an expression.
_MOST_ARGUMENTS = 100  # Of a function. Older SQLite allows 127.


def as_sql(value: Value) -> exp.Expression:
    """With an exponent, a number is a double in most databases, and not a decimal that might overflow."""
    if isinstance(value, exp.Expression):
        return exp.Paren(this=value) if isinstance(value, exp.Binary) else value
    digits = exp.Literal(this=np.format_float_scientific(abs(value), trim="0"), is_string=False)
    return exp.Paren(this=exp.Neg(this=digits)) if value < 0 else digits


def _operator(kind: type[exp.Expression], plain: Callable[[float, float], float]) -> Callable[[Value, Value], Value]:
    def apply(left: Value, right: Value) -> Value:
        if isinstance(left, exp.Expression) or isinstance(right, exp.Expression):
            return kind(this=as_sql(left), expression=as_sql(right))
        return plain(left, right)

    return apply


add, subtract = _operator(exp.Add, np.add), _operator(exp.Sub, np.subtract)
multiply, power = _operator(exp.Mul, np.multiply), _operator(exp.Pow, np.power)


def total(values: Sequence[Value]) -> Value:
    """Summed in halves, since SQLite limits an expression's depth."""
    half = len(values) // 2
    return add(total(values[:half]), total(values[half:])) if half else values[0]


def call(name: str, *arguments: Value) -> exp.Expression:
    """A function that every dialect here calls the same."""
    return exp.Anonymous(this=name, expressions=[as_sql(argument) for argument in arguments])


def case(subject: exp.Expression | None, branches: Sequence[tuple[Any, Any]], default: Any = None) -> exp.Case:
    return exp.Case(this=subject, ifs=[exp.If(this=when, true=then) for when, then in branches], default=default)


def copied(value: Value) -> Value:
    return value.copy() if isinstance(value, exp.Expression) else value


def _in_groups(values: list[Any]) -> list[list[Any]]:
    return [values[start : start + _MOST_ARGUMENTS] for start in range(0, len(values), _MOST_ARGUMENTS)]


def _least(values: list[exp.Expression], function: str) -> exp.Expression:
    if len(values) == 1:
        return as_sql(values[0])
    if len(values) > _MOST_ARGUMENTS:
        return _least([_least(some, function) for some in _in_groups(values)], function)
    return call(function, *values)


def argmin(values: list[exp.Expression], dialect: str) -> Value:
    """The first on a tie. DuckDB and Spark would work out a CASE's subject again for each of its branches."""
    least = _least([value.copy() for value in values], "MIN" if dialect == "sqlite" else "LEAST")
    if dialect not in ("duckdb", "spark"):
        return case(least, [(value, exp.Literal.number(place)) for place, value in enumerate(values)])
    position = call("ARRAY_POSITION", exp.Array(expressions=values), least)
    return exp.Sub(this=position, expression=exp.Literal.number(1))


def double(value: exp.Expression) -> exp.Expression:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def are_all_null(values: list[exp.Expression]) -> exp.Expression:
    first = as_sql(values[0])
    for some in _in_groups(values[1:]):
        first = call("COALESCE", first, *some)
    return exp.Is(this=first, expression=exp.Null())
