"""The one file format for everything saved: JSON with a version and a checksum. Loading runs no code."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import kentroid
from kentroid.files import PathLike, open_output, user_path

FORMAT = "kentroid-model"
VERSION = 2


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def write_envelope(path: PathLike, content: dict[str, Any], inputs: Iterable[PathLike] = ()) -> None:
    head = {"format": FORMAT, "version": VERSION, "written_by": kentroid.__version__, "sha256": _checksum(content)}
    with open_output(path, inputs) as file:
        file.write(json.dumps(head | {"model": content}, allow_nan=False).encode() + b"\n")


@contextmanager
def damage_reported(path: PathLike) -> Iterator[None]:
    """Whatever goes wrong in making sense of a model is the file's fault."""
    try:
        yield
    except (ValueError, KeyError, TypeError, IndexError, AttributeError, RecursionError) as error:
        raise ValueError(f"the model {path} is damaged; fit and save it again") from error


def read_envelope(path: PathLike) -> dict[str, Any]:
    file = user_path(path)
    if not file.is_file():
        raise ValueError(f"there is no model file {path}")
    with file.open("rb") as stream:
        if FORMAT.encode() not in (start := stream.read(4096)) and not start.lstrip().startswith(b"{"):
            raise ValueError(f"{path} is not a Kentroid model, or it is damaged")
    with damage_reported(path):
        stored = json.loads(file.read_bytes())
        known, newer = stored["format"] == FORMAT, stored["version"] > VERSION
    if known and newer:
        raise ValueError(
            f"the model {path} is from a newer Kentroid (format version {stored['version']}, "
            f"and this one reads up to {VERSION}); upgrade Kentroid"
        )
    with damage_reported(path):
        if not known or stored["sha256"] != _checksum(stored["model"]):
            raise ValueError("the checksum differs")
        return dict(stored["model"])
