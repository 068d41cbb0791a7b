"""All preprocessing, from parsed columns to the matrix that k-means sees. Fitting and predicting both run it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from kentroid.data.scratch import Scratch, blocks
from kentroid.messages import option
from kentroid.tables.features.categories import level_key
from kentroid.tables.features.columns import ARRAY, Column
from kentroid.tables.features.places import EARTH_RADIUS, to_degrees, to_sphere
from kentroid.tables.names import listing


@dataclass
class Step:
    """How one column becomes features. `fill`, `offset` and `scale` hold a number for each feature."""

    name: str
    kind: str  # number, category, ordinal or vector.
    fill: list[float]
    offset: list[float]
    scale: list[float]
    decimal: str | None = None  # None if the fit's file did not settle it.
    unit: str | None = None  # None in a model of format 1.
    missing: list[float] = field(default_factory=list)  # Codes that stand for a gap.
    log_shift: float | None = None  # If set, the feature is log(x + log_shift), with x at least log_floor.
    log_floor: float = 0.0
    levels: list[str] = field(default_factory=list)  # An ordinal's feature is its level's rank, from 1.
    middle: float = 0.0  # The median and the mean distance from it in the file's units, to notice a change of units.
    deviation: float = 0.0

    @property
    def features(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={level}" for level in self.levels]
        if self.kind != "vector":
            return [self.name]
        pattern = "{}{}" if self.name == ARRAY else "{}[{}]"
        return [pattern.format(self.name, position + 1) for position in range(len(self.fill))]

    def places_of(self, levels: Sequence[str]) -> np.ndarray:
        """Where each of another column's levels stands among the step's, or NaN."""
        exact = {level: place for place, level in enumerate(self.levels)}
        alike = {level_key(level): place for level, place in reversed(exact.items())}
        return np.array([exact.get(level, alike.get(level_key(level), np.nan)) for level in levels], float)

    def encode(self, column: Column, rows: slice | np.ndarray) -> np.ndarray:
        """(rows, features) before filling and scaling, with NaN for gaps."""
        values = column.values[rows]
        if self.levels:
            places = np.append(self.places_of(column.levels), np.nan)[:, None]  # The last is for a gap.
            ones = np.where(np.isnan(places), np.nan, places == np.arange(len(self.levels)))
            by_level = places + 1 if self.kind == "ordinal" else ones
            return by_level.take(np.where(np.isnan(values), -1, values).astype(int), axis=0)
        if self.missing:
            values = np.where(np.isin(values, self.missing), np.nan, values)
        return self.logged(values).reshape(len(values), len(self.fill))

    def logged(self, values: np.ndarray) -> np.ndarray:
        if self.log_shift is None:
            return values
        return np.log(np.where(values + self.log_shift <= 0, self.log_floor, values) + self.log_shift)


@dataclass(frozen=True)
class Prepared:
    scaled: np.ndarray  # (m, d), of the rows that have a measurement.
    rows: np.ndarray  # (m,) which rows those are.
    filled: np.ndarray  # (n,) whether the row has a gap.


@dataclass(frozen=True)
class Recipe:
    steps: list[Step]
    gaps: list[str] = field(default_factory=list)  # The user's own words for a gap.
    single: bool = False  # The features are float32.
    skips_gaps: bool = False  # Gaps stay NaN, and count in no distance.
    by_rows: bool = False  # Each row is standardised by its own mean and deviation.
    place_scale: float | None = None  # If set, the last two features are a position on a sphere of this radius.
    on_globe: bool = False  # The position is all there is, and distances are in kilometres.

    @property
    def features(self) -> list[str]:
        return [name for step in self.steps for name in step.features]

    @property
    def flat_steps(self) -> list[Step]:
        """Those that are no part of a position."""
        return self.steps[:-2] if self.place_scale else self.steps

    @property
    def feature_slices(self) -> list[slice]:
        """Each step's features."""
        return [slice(*ends) for ends in pairwise(accumulate((len(step.fill) for step in self.steps), initial=0))]

    @property
    def scaled_names(self) -> list[str]:
        names = [name for step in self.flat_steps for name in step.features]
        return names + [f"position {axis}" for axis in "xyz" if self.place_scale]

    def _joined(self, attribute: str) -> np.ndarray:
        return np.concatenate([getattr(step, attribute) for step in self.steps])

    def prepare(self, columns: Sequence[Column], scratch: Scratch, without: Sequence[int] = ()) -> Prepared:
        """Scale block by block. Rows that are all gaps, and the rows `without`, are passed over."""
        n_rows, width = len(columns[0].values), len(self.scaled_names)
        dtype = np.float32 if self.single else np.float64
        fill, offset, scale = self._joined("fill"), self._joined("offset"), self._joined("scale")
        filled, kept = scratch.array((n_rows,), bool), scratch.array((n_rows,), bool)
        kept[:] = True
        kept[list(without)] = False
        changes = offset.any() or (scale != 1).any() or self.by_rows
        if not changes and kept.all() and self._is_ready(columns[0], dtype):
            return Prepared(columns[0].values, _positions(kept, scratch), filled)
        scaled = scratch.array((n_rows, width), dtype)

        def convert(rows: slice) -> None:
            parts = [step.encode(column, rows).T for step, column in zip(self.steps, columns, strict=True)]
            block = np.concatenate(parts, dtype=np.float64).T
            if not np.isfinite(block).all():
                self._refuse_infinity(block, rows.start)
                gaps = np.isnan(block)
                if self.place_scale:  # Half a position is none.
                    gaps[:, -2:] = gaps[:, -2:].any(axis=1, keepdims=True)
                empty = gaps.all(axis=1)
                filled[rows] = gaps.any(axis=1) & ~empty
                kept[rows] &= ~empty
                block = np.where(gaps, np.nan if self.skips_gaps else fill, block)
            scaled[rows] = self._scaled(block, offset, scale)

        scratch.each(convert, blocks(n_rows, width, max(1 << 18, 2000 * len(self.steps))))
        positions = _positions(kept, scratch)
        if len(positions) < n_rows:  # Close up, from the front so that no row is overwritten before it has moved.
            for rows in blocks(len(positions), width):
                scaled[rows] = scaled[positions[rows]]
        return Prepared(scaled[: len(positions)], positions, filled)

    def _scaled(self, block: np.ndarray, offset: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """`block` is overwritten."""
        block -= offset
        block /= scale
        if self.by_rows:
            block = _standardised_rows(block)
        if self.place_scale:
            block = np.c_[block[:, :-2], self.place_scale * to_sphere(block[:, -2:])]
        return block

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
        """A row that was standardised by itself stays so."""
        if self.place_scale:
            scaled = np.concatenate([scaled[..., :-3], to_degrees(scaled[..., -3:])], axis=-1)
        values = scaled * self._joined("scale") + self._joined("offset")
        for feature, shift in self.logged.items():
            values[..., feature] = np.exp(values[..., feature]) - shift
        return values

    def from_units(self, centers: Any) -> np.ndarray:
        """Centres that a user gave."""
        values = np.array(centers, np.float64)
        if values.shape[1:] != (len(self.features),) or not np.isfinite(values).all():
            raise ValueError(
                f"{option('init')} needs a number for each feature of each centre: {listing(self.features)}"
            )
        for step, own in zip(self.steps, self.feature_slices, strict=True):
            values[:, own] = step.logged(values[:, own])
        return self._scaled(values, self._joined("offset"), self._joined("scale"))

    def to_distances(self, squared: np.ndarray) -> np.ndarray:
        """From squared distances between scaled rows, which are overwritten."""
        distances = np.sqrt(squared, out=squared)
        if self.on_globe:  # From the chord to the great circle.
            for rows in blocks(len(distances)):
                distances[rows] = 2 * EARTH_RADIUS * np.arcsin(np.minimum(distances[rows] / 2, 1))
        return distances

    def most_distant_columns(self, scaled: np.ndarray, centers: np.ndarray) -> list[str]:
        """For each row, the column that adds most to its distance from the centre beside it."""
        squares = np.nan_to_num(np.square(scaled - centers))
        if len(self.steps) == 1:
            return [
                self.features[at] if self.steps[0].name == ARRAY else self.steps[0].name for at in squares.argmax(1)
            ]
        n_flat = len(self.flat_steps)
        names = [step.name for step in self.flat_steps] + [" and ".join(step.name for step in self.steps[n_flat:])]
        starts = [own.start for own in self.feature_slices[: n_flat + 1]]
        return [names[at] for at in np.add.reduceat(squares, starts, axis=1).argmax(axis=1)]

    @property
    def logged(self) -> dict[int, float]:
        """The shift of each feature that is a logarithm."""
        shifts = [step.log_shift for step in self.steps for _ in step.fill]
        return {feature: shift for feature, shift in enumerate(shifts) if shift is not None}


def _standardised_rows(block: np.ndarray) -> np.ndarray:
    """By each row's measured cells. A flat row becomes zeros."""
    counts = np.maximum(np.count_nonzero(block == block, axis=1, keepdims=True), 1)
    block = block - np.fmax.reduce(block, axis=1, keepdims=True)  # So that a flat row is exactly flat.
    block -= np.nansum(block, axis=1, keepdims=True) / counts
    deviations = np.sqrt(np.nansum(block**2, axis=1, keepdims=True) / counts)
    return block / np.where(deviations > 0, deviations, 1)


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
