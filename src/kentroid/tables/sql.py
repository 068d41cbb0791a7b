"""A table's model as one SELECT.

The table's other columns are unknown, and not every database can leave columns out of a `*`. So nothing gets a helper
column: each distance is written out where it is used.
"""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from sqlglot import Dialect, exp

from kentroid.messages import option
from kentroid.tables.cells import to_number
from kentroid.tables.features.columns import ARRAY
from kentroid.tables.features.places import EARTH_RADIUS, to_sphere
from kentroid.tables.features.recipe import Step
from kentroid.tables.model import TableModel

DIALECTS = {name: name for name in ("duckdb", "postgres", "sqlite", "bigquery", "snowflake", "spark")}
DIALECTS["postgresql"] = "postgres"
MAX_TERMS = 20_000  # Centres times features. Databases limit a statement's length too.
_MOST_ARGUMENTS = 100  # Of a function. Older SQLite allows 127.
_FLAT = 1e-24  # A smaller sum of squares is rounding.
_TABLE_PART = re.compile(r'"(?:[^"]|"")+"|[^."]+')
_SOURCE, _LABELLED = "source_row", "labelled_row"
_BOOLEANS = {"true": ["1"], "false": ["0"]}  # As SQLite stores them.

Value = Any  # A float, or an expression.
Term = Callable[[int, Value], Value]  # What a scaled feature, by its position and its value, adds to a sum.


def _sql(value: Value) -> exp.Expression:
    """With an exponent, a number is a double in most databases, and not a decimal that might overflow."""
    if isinstance(value, exp.Expression):
        return exp.Paren(this=value) if isinstance(value, exp.Binary) else value
    digits = exp.Literal(this=np.format_float_scientific(abs(value), trim="0"), is_string=False)
    return exp.Paren(this=exp.Neg(this=digits)) if value < 0 else digits


def _operator(kind: type[exp.Expression], plain: Callable[[float, float], float]) -> Callable[[Value, Value], Value]:
    def apply(left: Value, right: Value) -> Value:
        if isinstance(left, exp.Expression) or isinstance(right, exp.Expression):
            return kind(this=_sql(left), expression=_sql(right))
        return plain(left, right)

    return apply


_add, _subtract = _operator(exp.Add, np.add), _operator(exp.Sub, np.subtract)
_multiply, _power = _operator(exp.Mul, np.multiply), _operator(exp.Pow, np.power)


def _total(values: Sequence[Value]) -> Value:
    """Summed in halves, since SQLite limits an expression's depth."""
    half = len(values) // 2
    return _add(_total(values[:half]), _total(values[half:])) if half else values[0]


def _call(name: str, *arguments: Value) -> exp.Expression:
    """A function that every dialect here calls the same."""
    return exp.Anonymous(this=name, expressions=[_sql(argument) for argument in arguments])


def _case(subject: exp.Expression | None, branches: Sequence[tuple[Any, Any]], default: Any = None) -> exp.Case:
    return exp.Case(this=subject, ifs=[exp.If(this=when, true=then) for when, then in branches], default=default)


class _Row:
    """Expressions of one row of the table `alias`."""

    def __init__(self, model: TableModel, dialect: str, alias: str) -> None:
        self._recipe, self._dialect, self._alias = model.recipe, dialect, alias
        self._cosine = model.engine.get("metric") == "cosine" and not model.recipe.on_globe

    def _column(self, name: str) -> exp.Expression:
        return exp.column(exp.to_identifier(name, quoted=True), self._alias)

    def _measured(self, cell: Callable[[], exp.Expression]) -> exp.Expression:
        """As a double, with NULL for a gap."""
        value = exp.Cast(this=cell(), to=exp.DataType.build("double"))
        if self._dialect == "sqlite":  # It keeps any text in any column, and would cast it to 0.
            return _case(None, [(exp.Glob(this=cell(), expression=exp.Literal.string("*[0-9]*")), value)])
        if self._dialect == "bigquery":  # There alone, NaN does not equal NaN.
            return _case(None, [(exp.Not(this=_call("IS_NAN", value.copy())), value)])
        return _call("NULLIF", value, exp.Cast(this=exp.Literal.string("NaN"), to=exp.DataType.build("double")))

    def _number(self, step: Step, place: int) -> exp.Expression:
        def cell() -> exp.Expression:
            if step.kind == "number" or step.name == ARRAY:
                return self._column(step.features[place])
            if self._dialect == "sqlite":
                return _call("JSON_EXTRACT", self._column(step.name), exp.Literal.string(f"$[{place}]"))
            first = Dialect.get_or_raise(self._dialect).INDEX_OFFSET
            return exp.Bracket(
                this=self._column(step.name), expressions=[exp.Literal.number(first + place)], offset=first
            )

        value = self._measured(cell)
        for code in step.missing:
            infinity = exp.Cast(this=exp.Literal.string(f"{'-' * (code < 0)}Infinity"), to=exp.DataType.build("double"))
            overflow = exp.Literal(this=f"{'-' * (code < 0)}9e999", is_string=False)
            value = _call(
                "NULLIF", value, code if np.isfinite(code) else overflow if self._dialect == "sqlite" else infinity
            )
        if step.log_shift is None:
            return value
        undefined = exp.LTE(this=_add(value.copy(), step.log_shift), expression=_sql(0.0))
        return _call("LN", _add(_case(None, [(undefined, _sql(step.log_floor))], value), step.log_shift))

    def _by_level(self, step: Step, values: Sequence[float]) -> exp.Expression:
        """The value of the row's level, or NULL. Letter case counts only if it tells two levels apart."""
        folds = len({level.lower() for level in step.levels}) == len(step.levels)

        def plain(text: exp.Expression) -> exp.Expression:
            return _call("LOWER", text) if folds else text

        branches = []
        for level, value in zip(step.levels, values, strict=True):
            whole = (number := to_number(level)) is not None and number.is_integer()
            others = [f"{number:.0f}", f"{number:.1f}"] if whole else _BOOLEANS.get(level.lower(), [])
            spellings = dict.fromkeys([level, *(other for other in others if other not in step.levels)])
            branches += [(plain(exp.Literal.string(text)), _sql(value)) for text in spellings]
        return _case(
            plain(_call("TRIM", exp.Cast(this=self._column(step.name), to=exp.DataType.build("text")))), branches
        )

    def _position(self, axis: int, north: Value, east: Value) -> Value:
        north, east = _multiply(north, np.pi / 180), _multiply(east, np.pi / 180)
        if axis == 2:  # The longitude takes part so that half a position is none.
            unit = _add(_call("SIN", north), _multiply(east, 0.0))
        else:
            unit = _multiply(_call("COS", north), _call("SIN" if axis else "COS", east))
        return _multiply(unit, self._recipe.place_scale)

    def _parts(self, term: Term) -> list[tuple[exp.Expression, Value]]:
        """For each part of a row: its term, which is NULL for a gap, and the term of what would fill the gap."""
        recipe, parts = self._recipe, []
        for step, own in zip(recipe.flat_steps, recipe.feature_slices, strict=False):

            def of(place: int, value: Value, step: Step = step, first: int = own.start) -> Value:
                shifted = _subtract(value, step.offset[place]) if step.offset[place] else value
                return term(
                    first + place, _multiply(shifted, 1 / step.scale[place]) if step.scale[place] != 1 else shifted
                )

            def of_all(values: Sequence[float], of: Term = of) -> Value:
                return _total([of(place, value) for place, value in enumerate(values)])

            if step.levels:
                rows = (
                    np.eye(len(step.levels))
                    if step.kind == "category"
                    else np.arange(1.0, len(step.levels) + 1)[:, None]
                )
                parts.append((self._by_level(step, list(map(of_all, rows))), of_all(step.fill)))
            else:
                parts += [
                    (of(place, self._number(step, place)), of(place, fill)) for place, fill in enumerate(step.fill)
                ]
        if recipe.place_scale:
            north, east = recipe.steps[-2:]
            filled = recipe.place_scale * to_sphere(np.array(north.fill + east.fill))
            for axis in range(3):
                feature, value = (
                    len(recipe.scaled_names) - 3 + axis,
                    self._position(axis, self._number(north, 0), self._number(east, 0)),
                )
                parts.append((term(feature, value), term(feature, filled[axis])))
        return parts

    def sum(self, term: Term) -> Value:
        """Over the row's scaled features."""
        skips = self._recipe.skips_gaps
        return _total([_call("COALESCE", part, 0.0 if skips else filled) for part, filled in self._parts(term)])

    def is_empty(self) -> exp.Expression:
        parts = [part for part, _ in self._parts(lambda _, value: value)]
        return exp.Is(
            this=reduce(lambda rest, some: _call("COALESCE", rest, *some), _in_groups(parts[1:]), _sql(parts[0])),
            expression=exp.Null(),
        )

    def squared_distance(self, center: np.ndarray) -> Value:
        if not (self._cosine or self._recipe.by_rows):
            return self.sum(lambda feature, value: _power(_subtract(value, center[feature]), 2.0))
        # The row is (x - mean) / size. Multiplied out, its distance needs each of those only a few times.
        dot, squares = (
            self.sum(lambda feature, value: _multiply(value, center[feature])),
            self.sum(lambda _, value: _power(value, 2.0)),
        )
        if self._recipe.by_rows:
            mean = _multiply(
                self.sum(lambda _, value: value), _power(self._sum_where_measured(np.ones(len(center))), -1.0)
            )
            dot = _subtract(dot, _multiply(mean, self._sum_where_measured(center)))
            squares = _subtract(squares, _multiply(mean.copy(), self.sum(lambda _, value: value)))
        # A row then has the length 1 for cosine, and otherwise the root of its count.
        length = 1.0 if self._cosine else self._sum_where_measured(np.ones(len(center)))
        ratio = _multiply(dot, _power(_multiply(squares.copy(), _power(_copied(length), -1.0)), -0.5))
        own = _case(
            None, [(exp.GT(this=squares, expression=_sql(_FLAT)), _subtract(length, _multiply(ratio, 2.0)))], _sql(0.0)
        )
        return _add(own, self._sum_where_measured(center**2))

    def _sum_where_measured(self, values: np.ndarray) -> Value:
        if not self._recipe.skips_gaps:
            return float(values.sum())
        return self.sum(lambda feature, value: _add(_multiply(value, 0.0), values[feature]))


def _copied(value: Value) -> Value:
    return value.copy() if isinstance(value, exp.Expression) else value


def _in_groups(values: list[Any]) -> list[list[Any]]:
    return [values[start : start + _MOST_ARGUMENTS] for start in range(0, len(values), _MOST_ARGUMENTS)]


def _least(values: list[exp.Expression]) -> exp.Expression:
    if len(values) == 1:
        return _sql(values[0])
    if len(values) > _MOST_ARGUMENTS:
        return _least(list(map(_least, _in_groups(values))))
    return exp.Least(this=values[0], expressions=values[1:], ignore_nulls=False)


def _argmin(values: list[exp.Expression], dialect: str) -> Value:
    """The first on a tie. DuckDB and Spark would work out a CASE's subject again for each of its branches."""
    copies = [value.copy() for value in values]
    if dialect not in ("duckdb", "spark"):
        return _case(_least(copies), [(value, exp.Literal.number(place)) for place, value in enumerate(values)])
    position = _call("ARRAY_POSITION", exp.Array(expressions=values), _least(copies))
    return exp.Sub(this=position, expression=exp.Literal.number(1))


def to_sql(model: TableModel, dialect: str, table: str) -> str:
    """`table` is a name such as shop.orders. Its parts are taken as written, with or without quotes."""
    if dialect.lower() not in DIALECTS:
        raise ValueError(f"{option('sql')} must be one of {', '.join(DIALECTS)}, not {dialect!r}")
    if model.centers.size > MAX_TERMS:
        raise ValueError(
            f"SQL is limited to {MAX_TERMS:,} centres times features, and the model has {model.centers.size:,}"
        )
    dialect = DIALECTS[dialect.lower()]
    inner, outer, clusters = _Row(model, dialect, _SOURCE), _Row(model, dialect, _LABELLED), range(len(model.centers))
    added = {
        column: exp.to_identifier(model.added.get(column, column), quoted=True)
        for column in ("cluster", "distance", "name")
    }

    def by_cluster(values: Sequence[exp.Expression]) -> exp.Case:
        return _case(
            exp.column(added["cluster"].copy(), _LABELLED), [(exp.Literal.number(j), values[j]) for j in clusters]
        )

    nearest = _argmin([inner.squared_distance(center) for center in model.centers], dialect)
    cluster = _case(None, [(inner.is_empty(), exp.Null())], nearest)
    labelled = exp.Select(expressions=[_all_of(_SOURCE), exp.Alias(this=cluster, alias=added["cluster"])])
    labelled = labelled.from_(_table(table), copy=False)

    distance: Value = _call(
        "SQRT", _call("ABS", by_cluster([outer.squared_distance(center) for center in model.centers]))
    )
    if model.recipe.on_globe:
        distance = _multiply(_call("ASIN", _multiply(distance, 0.5 - 1e-15)), 2 * EARTH_RADIUS)
    selected = [_all_of(_LABELLED), exp.Alias(this=distance, alias=added["distance"])]
    if model.named_by_user:
        selected.append(exp.Alias(this=by_cluster(list(map(exp.Literal.string, model.names))), alias=added["name"]))
    query = exp.Select(expressions=selected).from_(labelled.subquery(_LABELLED, copy=False), copy=False)
    return query.sql(dialect, copy=False)


def _all_of(alias: str) -> exp.Expression:
    return exp.Column(this=exp.Star(), table=exp.to_identifier(alias))


def _table(name: str) -> exp.Table:
    """A plain part stays plain, so that the database folds its case as it did when the table was made."""
    parts = _TABLE_PART.findall(name)
    if not 1 <= len(parts) <= 3 or ".".join(parts) != name:
        raise ValueError(f"{option('table')} must be a table's name, such as orders or shop.orders, not {name!r}")
    own, *above = (
        exp.to_identifier(part[1:-1].replace('""', '"'), quoted=True) if part[0] == '"' else exp.to_identifier(part)
        for part in reversed(parts)
    )
    return exp.Table(
        this=own,
        alias=exp.TableAlias(this=exp.to_identifier(_SOURCE)),
        **dict(zip(("db", "catalog"), above, strict=False)),
    )
