"""Reading every cell of a column of text.

Cells that differ only in their digits have one shape, such as $9,999.99. A column has few shapes, so Python judges each
shape once, and the digits are then poured into the shape's plain form for Arrow to convert.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kentroid.data.scratch import Scratch, blocks
from kentroid.tables import arrow
from kentroid.tables.cells import DATE, GAP, NARROW, WIDE, Style, read_number

IS_GAP, IS_WORD, IS_DATE = range(3)  # Each further code stands for a style of number.
_N_CODES = 256
_MAY_BE_NUMBER = r"^[^0-9]{0,12}[0-9][-+0-9.,'’eE\s\p{Zs}\x{200b}]*[^0-9]{0,20}$|(?i)^\s*[-+]?inf(inity)?\s*$"
_ZERO, _NINE = b"09"


def chunks_of(cells: pa.ChunkedArray) -> Iterator[tuple[slice, pa.Array]]:
    start = 0
    for chunk in cells.iterchunks():
        yield slice(start, start + len(chunk)), chunk
        start += len(chunk)


def distinct_cells(cells: pa.ChunkedArray, most: int, rows: Callable[[slice], np.ndarray]) -> set[str] | None:
    """The different cells of the chosen rows, or None if there are more than `most`."""
    found: set[str] = set()
    for part, chunk in chunks_of(cells):
        own = chunk.filter(arrow.from_numpy(rows(part))).unique().drop_null()
        if len(own) > most or len(found := found | {cell.strip() for cell in own.to_pylist()}) > most:
            return None
    return found


def _is_digit(data: np.ndarray) -> np.ndarray:
    return data - _ZERO < 10  # Bytes wrap around.


def _shapes(text: pa.Array) -> pa.Array:
    """Every digit as 9, apart from a leading zero: 0,125 cannot be 125."""
    data, offsets = arrow.text_bytes(text)
    digits = _is_digit(data)
    within = np.zeros(len(data) + 1, bool)
    within[1:] = digits | (data == ord(".")) | (data == ord(","))
    within[offsets] = False
    changed = digits & (within[:-1] | (data != _ZERO))
    return arrow.with_bytes(text, data + changed * (_NINE - data))


def _narrowed(text: pa.Array) -> pa.Array:
    if b"\xef\xbc" in arrow.text_bytes(text)[0].tobytes():  # How UTF-8 begins every wide character.
        for wide, narrow in zip(WIDE, NARROW, strict=True):
            text = pc.replace_substring(text, wide, narrow)
    return text


class Census:
    """A code for each cell, and the value of each number. A mark that may be either is taken for a decimal mark."""

    def __init__(self, cells: pa.ChunkedArray, scratch: Scratch) -> None:
        self.cells, self._scratch = cells, scratch
        self.codes = scratch.temporary(len(cells), np.uint8)
        self.counts = np.zeros(_N_CODES, int)
        self.styles: dict[Style, int] = {}  # With their codes.
        for rows, chunk in chunks_of(cells):
            self._read(rows, _narrowed(chunk))

    @cached_property
    def values(self) -> np.ndarray:
        """A column of words never needs these."""
        values = self._scratch.array((len(self.cells),))
        values[:] = np.nan
        return values

    def _read(self, rows: slice, text: pa.Array) -> None:
        encoded = _shapes(text).dictionary_encode()
        shapes = encoded.dictionary
        shape_codes = np.where(arrow.matches(shapes, DATE), IS_DATE, IS_WORD).astype(np.uint8)
        shape_codes[arrow.matches(shapes, GAP)] = IS_GAP
        plain, unchanged = [""] * len(shapes), True
        candidates = arrow.matches(shapes, _MAY_BE_NUMBER)
        for place, shape in zip(
            np.flatnonzero(candidates), shapes.filter(arrow.from_numpy(candidates)).to_pylist(), strict=True
        ):
            number = read_number(shape)
            if number and (number.style in self.styles or len(self.styles) < _N_CODES - 3):
                shape_codes[place] = self.styles.setdefault(number.style, 3 + len(self.styles))
                plain[place] = number.plain
                unchanged &= number.plain == shape.replace(",", ".")
        places = arrow.to_numpy(encoded.indices, np.int32, len(shapes))
        self.codes[rows] = codes = np.append(shape_codes, np.uint8(IS_GAP)).take(places)
        self.counts += np.bincount(codes, minlength=_N_CODES)
        if (numeric := codes > IS_DATE).any():
            chosen = arrow.from_numpy(numeric)
            numbers = text if numeric.all() else text.filter(chosen)
            if unchanged:
                numbers = arrow.translated(numbers, b",", b".")
            else:
                numbers = _poured(numbers, arrow.text_array(plain).take(encoded.indices.filter(chosen)))
            self.values[rows][numeric] = arrow.to_numpy(numbers, np.float64)

    def chosen(self, test: Callable[[Style], object]) -> np.ndarray:
        """For each code, whether it stands for a style that passes the test."""
        table = np.zeros(_N_CODES, bool)
        table[[code for style, code in self.styles.items() if test(style)]] = True
        return table

    def count(self, chosen: np.ndarray) -> int:
        return int(self.counts[chosen].sum())

    def example(self, chosen: np.ndarray) -> str:
        """The first cell with a chosen code, if any."""
        for rows in blocks(len(self.codes)) if self.count(chosen) else ():
            if (found := chosen[self.codes[rows]]).any():
                return self.cells[rows.start + int(found.argmax())].as_py().strip()
        return ""

    def has_distinct(
        self, least: int, chosen: np.ndarray, test: Callable[[np.ndarray], np.ndarray] = np.isfinite
    ) -> bool:
        """Whether the cells with a chosen code have so many different values that pass the test."""
        found = np.empty(0)
        for rows in blocks(len(self.codes)) if self.count(chosen) >= least else ():
            values = self.values[rows][chosen[self.codes[rows]]]
            if len(found := np.union1d(found, values[test(values)])) >= least:
                return True
        return False


def _poured(cells: pa.Array, forms: pa.Array) -> pa.Array:
    """Each form with the digits of its cell."""
    source, target = arrow.text_bytes(cells)[0], arrow.text_bytes(forms)[0].copy()
    target[_is_digit(target)] = source[_is_digit(source)]
    return arrow.with_bytes(forms, target)
