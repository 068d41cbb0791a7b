"""A model's preprocessing and its distances, as expressions of one row of a database's table."""

from collections.abc import Callable, Sequence

import numpy as np
from sqlglot import Dialect, exp

from kentroid.tables.cells import to_number
from kentroid.tables.features.columns import ARRAY
from kentroid.tables.features.places import to_sphere
from kentroid.tables.features.recipe import Step
from kentroid.tables.model import TableModel
from kentroid.tables.sql.expressions import (
    Value,
    add,
    are_all_null,
    as_sql,
    call,
    case,
    copied,
    double,
    multiply,
    power,
    subtract,
    total,
)

Term = Callable[[int, Value], Value]  # What a scaled feature, by its position and its value, adds to a sum.
Part = tuple[exp.Expression, Value]  # A term that is NULL for a gap, and the term of what would fill the gap.

_BOOLEANS = {"true": ["1"], "false": ["0"]}  # As SQLite stores them.
_ROUNDING = 1e-13  # Of a row's sum of squares. A row that varies less is flat.


class Row:
    """Of the table `alias`."""

    def __init__(self, model: TableModel, dialect: str, alias: str) -> None:
        self._recipe, self._dialect, self._alias = model.recipe, dialect, alias
        self._cosine = model.engine.get("metric") == "cosine" and not model.recipe.on_globe

    def is_empty(self) -> exp.Expression:
        return are_all_null([part for part, _ in self._parts(lambda _, value: value)])

    def squared_distance(self, center: np.ndarray) -> Value:
        if self._cosine or self._recipe.by_rows:
            return self._distance_after_rescaling(center)
        return self._sum(lambda feature, value: power(subtract(value, center[feature]), 2.0))

    def _distance_after_rescaling(self, center: np.ndarray) -> Value:
        """The row is centred and scaled by sums over its cells. Multiplied out, each is needed only a few times."""
        dot = self._sum(lambda feature, value: multiply(value, center[feature]))
        squares = self._sum(lambda _, value: power(value, 2.0))
        least = multiply(squares.copy(), _ROUNDING)
        length = 1.0  # Squared, after the scaling.
        if self._recipe.by_rows:
            length = self._sum_where_measured(np.ones(len(center)))
            cells = self._sum(lambda _, value: value)
            mean = multiply(cells.copy(), power(copied(length), -1.0))
            dot = subtract(dot, multiply(mean.copy(), self._sum_where_measured(center)))
            squares = subtract(squares, multiply(mean, cells))
        factor = power(multiply(squares.copy(), power(copied(length), -1.0)), -0.5)
        own = subtract(length, multiply(multiply(dot, factor), 2.0))
        unless_flat = case(None, [(exp.GT(this=squares, expression=least), own)], as_sql(0.0))
        return add(unless_flat, self._sum_where_measured(center**2))

    def _sum(self, term: Term) -> Value:
        """Over the row's scaled features."""
        skips = self._recipe.skips_gaps
        return total([call("COALESCE", part, 0.0 if skips else filled) for part, filled in self._parts(term)])

    def _sum_where_measured(self, values: np.ndarray) -> Value:
        if not self._recipe.skips_gaps:
            return float(values.sum())
        return self._sum(lambda feature, value: add(multiply(value, 0.0), values[feature]))

    def _parts(self, term: Term) -> list[Part]:
        steps = zip(self._recipe.flat_steps, self._recipe.feature_slices, strict=False)
        parts = [part for step, own in steps for part in self._step_parts(step, own.start, term)]
        return parts + (self._position_parts(term) if self._recipe.place_scale else [])

    def _step_parts(self, step: Step, first_feature: int, term: Term) -> list[Part]:
        def term_of(place: int, value: Value) -> Value:
            if step.offset[place]:
                value = subtract(value, step.offset[place])
            if step.scale[place] != 1:
                value = multiply(value, 1 / step.scale[place])
            return term(first_feature + place, value)

        def terms_of(values: Sequence[float]) -> Value:
            return total([term_of(place, value) for place, value in enumerate(values)])

        if not step.levels:
            return [(term_of(at, self._number(step, at)), term_of(at, fill)) for at, fill in enumerate(step.fill)]
        count = len(step.levels)
        encoded = np.eye(count) if step.kind == "category" else np.arange(1.0, count + 1)[:, None]
        return [(self._by_level(step, list(map(terms_of, encoded))), terms_of(step.fill))]

    def _position_parts(self, term: Term) -> list[Part]:
        recipe = self._recipe
        north, east = (multiply(self._number(step, 0), np.pi / 180) for step in recipe.steps[-2:])
        axes = [
            multiply(call("COS", north.copy()), call("COS", east.copy())),
            multiply(call("COS", north.copy()), call("SIN", east.copy())),
            add(call("SIN", north), multiply(east, 0.0)),  # The longitude takes part so that half a position is none.
        ]
        filled = to_sphere(np.array([step.fill[0] for step in recipe.steps[-2:]]))
        return [
            (term(feature, multiply(axis, recipe.place_scale)), term(feature, multiply(fill, recipe.place_scale)))
            for feature, (axis, fill) in enumerate(zip(axes, filled, strict=True), len(recipe.scaled_names) - 3)
        ]

    def _column(self, name: str) -> exp.Expression:
        return exp.column(exp.to_identifier(name, quoted=True), self._alias)

    def _cell(self, step: Step, place: int) -> exp.Expression:
        if step.kind == "number" or step.name == ARRAY:
            return self._column(step.features[place])
        if self._dialect == "sqlite":
            return call("JSON_EXTRACT", self._column(step.name), exp.Literal.string(f"$[{place}]"))
        first = Dialect.get_or_raise(self._dialect).INDEX_OFFSET
        return exp.Bracket(this=self._column(step.name), expressions=[exp.Literal.number(first + place)], offset=first)

    def _number(self, step: Step, place: int) -> exp.Expression:
        """As a double, logged if the step says so, and NULL for a gap."""
        cell = self._cell(step, place)
        value = double(cell.copy())
        if self._dialect == "sqlite":  # It keeps any text in any column, and would cast it to 0.
            value = case(None, [(exp.Glob(this=cell, expression=exp.Literal.string("*[0-9]*")), value)])
        elif self._dialect == "bigquery":  # There alone, NaN does not equal NaN.
            value = case(None, [(exp.Not(this=call("IS_NAN", value.copy())), value)])
        else:
            value = call("NULLIF", value, double(exp.Literal.string("NaN")))
        for code in step.missing:
            if np.isfinite(code):
                value = call("NULLIF", value, code)
            elif self._dialect != "sqlite":  # There, infinity has no digits, and is a gap already.
                value = call("NULLIF", value, double(exp.Literal.string("Infinity" if code > 0 else "-Infinity")))
        if step.log_shift is None:
            return value
        undefined = exp.LTE(this=add(value.copy(), step.log_shift), expression=as_sql(0.0))
        return call("LN", add(case(None, [(undefined, as_sql(step.log_floor))], value), step.log_shift))

    def _by_level(self, step: Step, values: Sequence[float]) -> exp.Expression:
        """The value of the row's level, or NULL. Letter case counts only if it tells two levels apart."""
        folds = len({level.lower() for level in step.levels}) == len(step.levels)

        def plain(text: exp.Expression) -> exp.Expression:
            return call("LOWER", text) if folds else text

        branches = []
        for level, value in zip(step.levels, values, strict=True):
            whole = (number := to_number(level)) is not None and number.is_integer()
            others = [f"{number:.0f}", f"{number:.1f}"] if whole else _BOOLEANS.get(level.lower(), [])
            spellings = dict.fromkeys([level, *(other for other in others if other not in step.levels)])
            branches += [(plain(exp.Literal.string(text)), as_sql(value)) for text in spellings]
        text = exp.Cast(this=self._column(step.name), to=exp.DataType.build("text"))
        return case(plain(call("TRIM", text)), branches)
