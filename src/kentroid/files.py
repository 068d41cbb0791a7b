"""Writing files whole or not at all, and never over an input."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]
_STANDARD_STREAMS = (1, 2)


def user_path(path: PathLike) -> Path:
    """`~` is the home folder. Unlike `Path.expanduser`, this leaves a name such as `~$book.xlsx` alone."""
    return Path(os.path.expanduser(path))


def standard_stream(path: PathLike) -> int | None:
    """The descriptor of standard output or standard error, if the path leads there by any name."""
    if os.fspath(path) == "-":
        return 1
    for descriptor in _STANDARD_STREAMS:
        try:
            if os.path.samestat(user_path(path).stat(), os.fstat(descriptor)):
                return descriptor
        except OSError:  # There is no such file yet, or the stream is closed.
            continue
    return None


def is_stream(path: PathLike) -> bool:
    """Whether the path is a pipe, a device or an open descriptor, which is written to and never replaced."""
    given = user_path(path)
    names_descriptor = given.parent.name == "fd" and given.parts[1:2] in (("dev",), ("proc",))
    return standard_stream(path) is not None or names_descriptor or given.is_fifo() or given.is_char_device()


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a destination that cannot be written or is one of `inputs`. Call it before long work."""
    target = Path(os.path.realpath("/dev/stdout" if os.fspath(path) == "-" else user_path(path)))
    for source in inputs:
        if target.is_file() and os.path.exists(source) and target.samefile(source):
            raise ValueError(f"{path} is an input and is never overwritten; choose another name")
        if os.path.isdir(source) and Path(os.path.realpath(source)) in target.parents:
            raise ValueError(f"{path} would become part of the input folder; write it elsewhere")
    if is_stream(path):
        return target
    if target.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise ValueError(f"cannot write {path}: permission denied")
    try:
        if target.exists():
            target.open("r+b").close()  # On Windows a program can hold a file that the permissions allow.
    except PermissionError:
        raise ValueError(
            f"cannot write {path}: it is open in another program; close it, or choose another name"
        ) from None
    return target


@contextmanager
def open_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[BinaryIO]:
    """A file that becomes `path` only if the block succeeds. A stream is written to as the block goes."""
    target = check_output(path, inputs)
    try:
        with _opened_stream(path) if is_stream(path) else _opened_draft(target) as file:
            yield file
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error  # The draft's name would mean nothing.


def _opened_stream(path: PathLike) -> BinaryIO:
    descriptor = standard_stream(path)
    if descriptor is None:
        return user_path(path).open("ab")
    sys.stdout.flush()
    return open(descriptor, "wb", closefd=False)  # Opening it again by name would lose its place in a file.


@contextmanager
def _opened_draft(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".kentroid-{secrets.token_hex(6)}")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)  # A private file stays private.
            yield file
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
