"""Writing files whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
    """Refuse a destination that cannot be written or is one of `inputs`. Call it before long work."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    for source in inputs:
        if target.exists() and os.path.exists(source) and target.samefile(source):
            raise ValueError(f"{path} is an input and is never overwritten; choose another name")
    if target.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is not a regular file")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {Path(path).parent} does not exist")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise ValueError(f"cannot write {path}: permission denied")
    return target


@contextmanager
def atomic_write(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` only if the block succeeds."""
    target = check_output(path, inputs)
    draft = target.with_name(f".kentroid-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)  # A private file stays private.
        yield draft
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)
