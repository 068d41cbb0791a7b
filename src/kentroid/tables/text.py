"""From a stream, a compressed file or any encoding to a plain UTF-8 file."""

import codecs
import gzip
import re
import shutil
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np

from kentroid.tables.scratch import Scratch

MAX_LINE_BYTES = 4 << 20
MAX_GZIP_RATIO = 250  # Tables pack by 3 to 30 times.
_CHUNK = MAX_LINE_BYTES
_EVIDENCE_BYTES = 100_000


def spool(stream: BinaryIO, scratch: Scratch) -> Path:
    """Keep a stream in a file, because it is read more than once."""
    path = scratch.path()
    with path.open("wb") as copy:
        shutil.copyfileobj(stream, copy, _CHUNK)
    return path


def unpack(path: Path, name: str, scratch: Scratch) -> Path:
    target = scratch.path()
    try:
        with path.open("rb") as packed, gzip.open(packed) as source, target.open("wb") as copy:
            while chunk := source.read(_CHUNK):
                copy.write(chunk)
                if copy.tell() > max(64 << 20, MAX_GZIP_RATIO * packed.tell()):
                    raise ValueError(f"{name} unpacks past the limit of {MAX_GZIP_RATIO} times its size")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is a damaged gzip file: {error}") from error
    return target


def _non_ascii_lines(path: Path, name: str) -> bytes:
    """The lines that say something about the encoding. NUL counts, since it marks UTF-16."""
    evidence = bytearray()
    with path.open("rb") as file:
        while len(evidence) < _EVIDENCE_BYTES and (chunk := file.read(_CHUNK) + file.readline(_CHUNK)):
            if len(chunk) > MAX_LINE_BYTES and not re.search(b"[\r\n]", chunk[-MAX_LINE_BYTES:]):
                raise ValueError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB")
            if not chunk.isascii() or b"\0" in chunk:
                lines = chunk.splitlines(keepends=True)
                evidence += b"".join(line for line in lines if not line.isascii() or b"\0" in line)
    return bytes(evidence)


def as_utf8(path: Path, name: str, encoding: str | None, scratch: Scratch) -> tuple[Path, str]:
    """The file in UTF-8 and the encoding that it had, which is "ascii" if there was nothing to guess."""
    evidence = _non_ascii_lines(path, name)
    if encoding is None and not evidence:
        return path, "ascii"
    if encoding is None:
        import chardet

        era = chardet.EncodingEra.MODERN_WEB
        encoding = chardet.detect(evidence, encoding_era=era, prefer_superset=True, compat_names=False)["encoding"]
        if encoding is None:
            raise ValueError(f"{name} is not a table that can be read: it is neither text, Parquet, .xlsx nor .npy")
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding: {encoding!r} is not a known encoding") from None
    encoding = codecs.lookup(encoding).name
    if encoding == "utf-8":
        return path, encoding
    target = scratch.path()
    try:
        recode(path, encoding, target, "utf-8")
    except UnicodeError as error:
        raise wrong_encoding(name, encoding) from error
    return target, encoding


def count_lines(path: Path) -> int:
    """Not counting blank lines at the end."""
    count, end = 0, b""
    with path.open("rb") as file:
        while chunk := file.read(1 << 18):
            count += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == 10))
            end = end[-100:] + chunk[-100:]
    return count + 1 - end[len(end.rstrip(b"\r\n")) :].count(b"\n")


def wrong_encoding(name: str, encoding: str) -> ValueError:
    return ValueError(f"{name} is not valid {encoding} text; name its encoding with --encoding")


def recode(source: Path, old: str, target: Path, new: str) -> None:
    with source.open(encoding=old, newline="") as reader, target.open("w", encoding=new, newline="") as writer:
        shutil.copyfileobj(reader, writer, _CHUNK)
