"""Naming columns, finding the ones that a user names, and listing them in a sentence."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from kentroid.messages import option

# A name with one of these is of something that is counted or paid.
AMOUNT_WORDS = {"price", "cost", "fee", "salary", "wage", "income", "revenue", "sales", "amount", "budget", "assets"}
AMOUNT_WORDS |= {"quantity", "qty", "units", "count", "number", "visits", "population", "gdp", "total"}


def unused_name(wanted: str, taken: Iterable[str]) -> str:
    """`wanted`, or else `wanted_2` and so on. Case is ignored, as Parquet readers and spreadsheets ignore it."""
    folded = {name.casefold() for name in taken}
    name, number = wanted, 1
    while name.casefold() in folded:
        number += 1
        name = f"{wanted}_{number}"
    return name


def name_by_position(position: int) -> str:
    """For a column without a heading. Positions count from 0, and names from 1."""
    return f"column{position + 1}"


def column_names(header: Sequence[str]) -> list[str]:
    """Distinct one-line names. A blank heading is named after its position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = " ".join(unicodedata.normalize("NFC", cell).strip("\ufeff\u200b").split()) or name_by_position(position)
        names[unused_name(name, names) if name in names else name] = None
    return list(names)


def plain_name(name: str) -> str:
    """With ordinary letters, digits and brackets in place of wide ones."""
    return unicodedata.normalize("NFKC", name)


def name_words(name: str) -> list[str]:
    """CustomerID gives customer, id."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain_name(name)).lower())


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The column of that name, forgiving spaces and case if only one column then matches."""
    if wanted in names:
        return wanted
    folded = plain_name(column_names([wanted])[0]).casefold() if wanted.strip() else None
    alike = [name for name in names if plain_name(name).casefold() == folded]
    return alike[0] if len(alike) == 1 else None


def resolve(items: Sequence[str], names: Sequence[str], keyword: str) -> list[str]:
    """The columns that an option names. A comma separates names unless it is part of one."""
    found = []
    for item in items:
        pieces = item.split(",")
        while pieces:
            for end in range(len(pieces), 0, -1):
                if name := find_name(",".join(pieces[:end]), names):
                    found.append(name)
                    break
            else:
                if piece := pieces[0].strip():
                    found += _several(piece, names) or [_by_position(piece, names, keyword)]
            pieces = pieces[end:]
    return list(dict.fromkeys(found))


def _position(piece: str, names: Sequence[str]) -> int | None:
    if name := find_name(piece, names):
        return names.index(name)
    return int(piece) - 1 if piece.isdecimal() and 1 <= int(piece) <= len(names) else None


def _several(piece: str, names: Sequence[str]) -> list[str]:
    """The columns of a range such as 3-7 or age:income, or of a pattern such as q*."""
    for mark in re.finditer(r":|\.\.|-", piece):
        first, last = _position(piece[: mark.start()].strip(), names), _position(piece[mark.end() :].strip(), names)
        if first is not None and last is not None:
            return list(names[min(first, last) : max(first, last) + 1])
    pattern = re.escape(piece).replace(r"\*", ".*").replace(r"\?", ".")
    return [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)] if set(piece) & set("*?") else []


def _by_position(piece: str, names: Sequence[str], keyword: str) -> str:
    if (position := _position(piece, names)) is not None:
        return names[position]
    close = get_close_matches(piece, names, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"the columns are {listing(names, 30)}"
    raise ValueError(f"there is no column {piece!r} for {option(keyword)}; {hint}")


def shorten(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def listing(items: Iterable[object], most: int = 20) -> str:
    texts = [shorten(str(item)) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def number_text(value: float, digits: int = 4, thousands: str = "") -> str:
    """A number for people: a few significant digits, and no exponent at everyday sizes."""
    whole = 10 ** (digits - 1) <= abs(value) < (1e12 if thousands else 1e15)
    return f"{value:{thousands}.0f}" if whole else f"{value + 0.0:{thousands}.{digits}g}"


def amount(value: float, column: str, digits: int = 4) -> str:
    """A value of the named column, with thousands separators unless it is a year."""
    is_year = 1000 <= value < 3000 and bool({"year", "yr", "born", "birth"} & set(name_words(column)))
    return number_text(value, digits, "" if is_year else ",")
