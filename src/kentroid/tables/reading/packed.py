"""Streams, compressed files and archives, as plain scratch files."""

import bz2
import gzip
import lzma
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow as pa

from kentroid.data.store import full_disk_explained, scratch_file
from kentroid.tables.names import listing

MAX_PACKING_RATIO = 250  # Tables pack by 3 to 30 times.
_ALWAYS_UNPACKED = 64 << 20
_CHUNK = 1 << 22


def spool(stream: IO[bytes]) -> IO[bytes]:
    """Keep a stream in a file, because it is read more than once."""
    with full_disk_explained():
        shutil.copyfileobj(stream, copy := scratch_file(), _CHUNK)
        copy.seek(0)
    return copy


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    hidden = re.compile(r"(^|/)(\.|__MACOSX/)|/$").search
    members = [member for member in archive.namelist() if not hidden(member)]
    if len(members) != 1:
        raise ValueError(f"it is an archive of {len(members)} files; unpack it and name one: {listing(members, 5)}")
    return archive.open(members[0])


_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": lambda file: pa.CompressedInputStream(file, "zstd"),
    rb"PK\x03\x04": _only_member,
}
_DAMAGE = ValueError, EOFError, OSError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


def unpacked(file: IO[bytes], start: bytes, name: str) -> IO[bytes] | None:
    """What a packed file holds, or None if its first bytes show that it is not packed."""
    unpacker = next((unpacker for magic, unpacker in _UNPACKERS.items() if re.match(magic, start)), None)
    if unpacker is None:
        return None

    def chunks() -> Iterator[bytes]:
        try:
            with unpacker(file) as source:
                while chunk := source.read(_CHUNK):
                    yield chunk
        except _DAMAGE as error:
            raise ValueError(f"cannot unpack {name}: {error}") from error

    with full_disk_explained():
        copy = scratch_file()
        for chunk in chunks():
            copy.write(chunk)
            if copy.tell() > max(_ALWAYS_UNPACKED, MAX_PACKING_RATIO * file.tell()):
                raise ValueError(f"{name} unpacks past the limit of {MAX_PACKING_RATIO} times its size")
        copy.seek(0)
    return copy
