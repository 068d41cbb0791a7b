"""All preprocessing, from parsed columns to the matrix that k-means sees. Fitting and predicting both run it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from kentroid.messages import option
from kentroid.tables.features.columns import ARRAY, Column
from kentroid.tables.scratch import Scratch, blocks


@dataclass
class Step:
    """How one column becomes features. `fill`, `offset` and `scale` hold a number for each feature."""

    name: str
    kind: str  # number, category or vector.
    fill: list[float]
    offset: list[float]
    scale: list[float]
    decimal: str | None = None  # None if the fit's file did not settle it.
    unit: str | None = None  # None in a model of format 1.
    missing: list[float] = field(default_factory=list)  # Codes that stand for a gap.
    log_shift: float | None = None  # If set, the feature is log(x + log_shift), with x at least log_floor.
    log_floor: float = 0.0
    levels: list[str] = field(default_factory=list)
    middle: float = 0.0  # The median and the mean distance from it in the file's units, to notice a change of units.
    deviation: float = 0.0

    @property
    def features(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={level}" for level in self.levels]
        if self.kind == "number":
            return [self.name]
        pattern = "{}{}" if self.name == ARRAY else "{}[{}]"
        return [pattern.format(self.name, position + 1) for position in range(len(self.fill))]

    def encode(self, column: Column, rows: slice | np.ndarray) -> np.ndarray:
        """(rows, features) before filling and scaling, with NaN for gaps."""
        values = column.values[rows]
        if self.kind == "category":
            places = {level: place for place, level in enumerate(column.levels)}
            ones = values[:, None] == np.array([places.get(level, -1) for level in self.levels])
            return np.where(ones.any(axis=1, keepdims=True), ones, np.nan)
        if self.missing:
            values = np.where(np.isin(values, self.missing), np.nan, values)
        if self.log_shift is not None:
            values = np.log(np.where(values + self.log_shift <= 0, self.log_floor, values) + self.log_shift)
        return values.reshape(len(values), len(self.fill))


@dataclass(frozen=True)
class Prepared:
    scaled: np.ndarray  # (m, d), of the rows that have a measurement.
    rows: np.ndarray  # (m,) which rows those are.
    filled: np.ndarray  # (n,)


@dataclass(frozen=True)
class Recipe:
    steps: list[Step]
    gaps: list[str] = field(default_factory=list)  # The user's own words for a gap.
    single: bool = False  # The features are float32.

    @property
    def features(self) -> list[str]:
        return [name for step in self.steps for name in step.features]

    def _joined(self, attribute: str) -> np.ndarray:
        return np.concatenate([getattr(step, attribute) for step in self.steps])

    def prepare(self, columns: Sequence[Column], scratch: Scratch, without: Sequence[int] = ()) -> Prepared:
        """Fill and scale, block by block. Rows that are all gaps, and the rows `without`, are passed over."""
        n_rows, width = len(columns[0].values), len(self.features)
        dtype = np.float32 if self.single else np.float64
        fill, offset, scale = self._joined("fill"), self._joined("offset"), self._joined("scale")
        rescales = bool(offset.any() or (scale != 1).any())
        filled, kept = scratch.array((n_rows,), bool), scratch.array((n_rows,), bool)
        kept[:] = True
        kept[list(without)] = False
        if not rescales and kept.all() and self._is_ready(columns[0], dtype):
            return Prepared(columns[0].values, _positions(kept, scratch), filled)
        scaled = scratch.array((n_rows, width), dtype)

        def convert(rows: slice) -> None:
            parts = [step.encode(column, rows).T for step, column in zip(self.steps, columns, strict=True)]
            block = np.concatenate(parts, dtype=np.float64).T
            if not np.isfinite(block).all():
                self._refuse_infinity(block, rows.start)
                gaps = np.isnan(block)
                empty = gaps.all(axis=1)
                filled[rows] = gaps.any(axis=1) & ~empty
                kept[rows] &= ~empty
                block = np.where(gaps, fill, block)
            if rescales:
                block -= offset
                block /= scale
            scaled[rows] = block

        scratch.each(convert, list(blocks(n_rows, width, max(1 << 18, 2000 * len(self.steps)))))
        positions = _positions(kept, scratch)
        if len(positions) < n_rows:  # Close up, from the front so that no row is overwritten before it has moved.
            for rows in blocks(len(positions), width):
                scaled[rows] = scaled[positions[rows]]
        return Prepared(scaled[: len(positions)], positions, filled)

    def _is_ready(self, column: Column, dtype: type) -> bool:
        """A clean array needs no copy."""
        values = column.values
        if column.kind != "vector" or len(self.steps) > 1 or self.steps[0].missing or values.dtype != dtype:
            return False
        return all(np.isfinite(values[rows]).all() for rows in blocks(*values.shape))

    def _refuse_infinity(self, block: np.ndarray, first_row: int) -> None:
        for row, feature in np.argwhere(np.isinf(block))[:1]:
            raise infinity_error(self.features[feature], first_row + row)

    def to_units(self, scaled: np.ndarray) -> np.ndarray:
        values = scaled * self._joined("scale") + self._joined("offset")
        for feature, shift in self.logged.items():
            values[..., feature] = np.exp(values[..., feature]) - shift
        return values

    @property
    def logged(self) -> dict[int, float]:
        """The shift of each feature that is a logarithm."""
        shifts = [step.log_shift for step in self.steps for _ in step.fill]
        return {feature: shift for feature, shift in enumerate(shifts) if shift is not None}


def _positions(kept: np.ndarray, scratch: Scratch) -> np.ndarray:
    positions, count = scratch.array((int(np.count_nonzero(kept)),), np.intp), 0
    for rows in blocks(len(kept)):
        found = np.flatnonzero(kept[rows]) + rows.start
        positions[count : count + len(found)] = found
        count += len(found)
    return positions


def infinity_error(name: str, row: int) -> ValueError:
    return ValueError(
        f"{name} is infinite in row {row + 1}; mend it, or take it for a gap with {option('missing', 'inf')}"
    )
