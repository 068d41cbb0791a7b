"""How far a workbook's cells reach. Calamine holds a sheet's whole rectangle, so one far cell could fill the memory."""

import re
import struct
import zipfile
from collections.abc import Iterator
from typing import IO
from xml.parsers import expat

MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 25_000_000
_CHUNK = 1 << 22


def check_size(file: IO[bytes], name: str) -> None:
    if not zipfile.is_zipfile(file):  # An .xls sheet is too small to matter.
        return
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"{name} unpacks past the limit of {MAX_UNPACKED_BYTES >> 30} GB; save it as CSV")
        measures = {
            r"xl/worksheets/[^/]+\.xml": _xlsx_spans,
            r"xl/worksheets/[^/]+\.bin": _xlsb_spans,
            r"content\.xml": _ods_spans,
        }
        for pattern, spans in measures.items():
            for member in filter(re.compile(pattern).fullmatch, archive.namelist()):
                with archive.open(member) as sheet:
                    if any(span > MAX_CELLS for span in spans(sheet)):
                        raise ValueError(f"a sheet of {name} spans more than the limit of {MAX_CELLS:,} cells")


def _xlsx_spans(sheet: IO[bytes]) -> Iterator[int]:
    height, width, rest = 0, 0, b""
    while chunk := sheet.read(_CHUNK):
        if found := re.findall(rb' r=["\']([A-Z]{1,3})(\d+)["\'][^<>/]*>', rest + chunk):
            letters = max({letters for letters, _ in found}, key=lambda text: (len(text), text))
            width = max(width, sum((code - 64) * 26**place for place, code in enumerate(letters[::-1])))
            height = max(height, *(int(row) for _, row in found))
        rest = chunk[-100:]
        yield height * width


def _xlsb_spans(sheet: IO[bytes]) -> Iterator[int]:
    """A record is its type and its length, both in 7-bit groups. Type 0 starts a row, and types 2 to 11 are values."""

    def number() -> int:
        value, shift = 0, 0
        while (byte := sheet.read(1)) and byte[0] >= 128 and shift < 28:
            value, shift = value | (byte[0] & 127) << shift, shift + 7
        return value | byte[0] << shift if byte else -1

    row = height = width = 0
    while (kind := number()) >= 0:
        (place,) = struct.unpack("<I", sheet.read(max(number(), 0))[:4].ljust(4, b"\0"))
        if kind == 0:
            row = place
        elif 2 <= kind <= 11:
            height, width = max(height, row + 1), max(width, place + 1)
            yield height * width


def _ods_spans(content: IO[bytes]) -> Iterator[int]:
    """Rows and cells have no addresses here, but say how often they repeat. All sheets are loaded, so they add up."""
    earlier = row = column = height = width = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal earlier, row, column, height, width
        if tag == "table:table":
            earlier, row, height, width = earlier + height * width, 0, 0, 0
        elif tag == "table:table-row":
            row, column = row + _count(attributes, "table:number-rows-repeated"), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            column += _count(attributes, "table:number-columns-repeated")
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                height, width = row, max(width, column)

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    while chunk := content.read(_CHUNK):
        parser.Parse(chunk)
        yield earlier + height * width


def _count(attributes: dict[str, str], key: str) -> int:
    return int(text) if (text := attributes.get(key, "")).isdecimal() else 1
