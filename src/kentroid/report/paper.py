"""Paper cannot scroll, so a wide table is printed as several, each with a few of its columns."""

import unicodedata
from collections.abc import Sequence

_PAGE_WIDTH = 112  # Characters across an A4 page, in the type of a printed table.
_PADDING = 2
_WRAPS_AT = 30  # Longer text takes several lines.


def column_width(heading: str, cells: Sequence[str]) -> int:
    """In characters. A heading wraps between its words."""
    widest = max(map(_width, [*heading.split(), *cells]), default=0)
    return min(widest, _WRAPS_AT) + _PADDING


def column_groups(widths: list[int], repeated: int) -> list[list[int]]:
    """Runs of columns that fit the page beside the labels, which are `repeated` characters wide and start each run."""
    groups: list[list[int]] = [[]]
    used = repeated
    for column, width in enumerate(widths):
        if groups[-1] and used + width > _PAGE_WIDTH:
            groups.append([])
            used = repeated
        groups[-1].append(column)
        used += width
    return groups


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in text[:_WRAPS_AT])
