"""From bytes in any encoding to blocks of whole lines in UTF-8."""

import codecs
import io
import shutil
from collections.abc import Iterator
from typing import IO

from kentroid.data.store import full_disk_explained, scratch_file
from kentroid.messages import option

MAX_LINE_BYTES = 4 << 20
_EVIDENCE_BYTES = 100_000


def _non_ascii_lines(file: IO[bytes]) -> bytes:
    """The lines that say something about the encoding. NUL counts, since it marks UTF-16."""
    evidence = bytearray()
    while len(evidence) < _EVIDENCE_BYTES and (chunk := file.read(1 << 20) + file.readline(MAX_LINE_BYTES)):
        if not chunk.isascii() or b"\0" in chunk:
            lines = chunk.splitlines(keepends=True)
            evidence += b"".join(line for line in lines if not line.isascii() or b"\0" in line)
    file.seek(0)
    return bytes(evidence)


def find_encoding(file: IO[bytes], name: str, given: str | None) -> str:
    """Python's name for the encoding, which is "ascii" if there was nothing to guess."""
    if given is None and (evidence := _non_ascii_lines(file)):
        import chardet

        era = chardet.EncodingEra.MODERN_WEB
        given = chardet.detect(evidence, encoding_era=era, prefer_superset=True, compat_names=False)["encoding"]
        if given is None:
            raise ValueError(f"{name} is neither text nor any other kind of table that Kentroid reads")
    try:
        "".encode(given or "ascii")
    except LookupError:
        raise ValueError(f"{option('encoding', given)}: there is no such encoding") from None
    return codecs.lookup(given or "ascii").name


def as_utf8(file: IO[bytes], encoding: str) -> IO[bytes]:
    """The file itself or a recoded copy, at the start of its text."""
    if encoding not in ("ascii", "utf-8"):
        source, file = io.TextIOWrapper(file, encoding, newline=""), scratch_file()
        with full_disk_explained():
            shutil.copyfileobj(source, codecs.getwriter("utf-8")(file))
            file.seek(0)
    if file.read(3) != codecs.BOM_UTF8:
        file.seek(0)
    return file


def line_blocks(file: IO[bytes], name: str, size: int = 1 << 20) -> Iterator[bytes]:
    """The rest of the file in blocks of about `size` bytes, each of which ends where a line does."""
    while block := file.read(size):
        while len(block) >= size and not (end := block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1):
            if len(block) > MAX_LINE_BYTES:
                raise ValueError(f"{name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB")
            if not (more := file.read(size)):
                end = len(block)
                break
            block += more
        if len(block) >= size:
            file.seek(end - len(block), io.SEEK_CUR)
            block = block[:end]
        yield block


def lines_of(file: IO[bytes], name: str) -> Iterator[str]:
    """Without their ends."""
    return (line.decode() for block in line_blocks(file, name) for line in block.splitlines())
