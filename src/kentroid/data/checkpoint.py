"""A file that remembers the cluster statistics of every pass over the data.

A fit follows from its seed and these statistics. So a resumed fit simply starts again, and is answered from the file
until it gets to where it was killed. That holds for every algorithm, and none of them knows about it.

The file is a line of JSON, and then records: a key, k, the statistics as float64, and a CRC-32 of all three.
"""

import hashlib
import json
import struct
import zlib
from typing import Any

import numpy as np

from kentroid.data.fingerprint import fingerprint
from kentroid.data.placement import flat_stats, unflat_stats
from kentroid.files import PathLike, check_output, is_stream, open_output
from kentroid.rows.protocol import Assignment, ClusterStats, Picks, Rows, Sample

FORMAT, VERSION = "kentroid-checkpoint", 2
_HEAD, _TAIL = struct.Struct("<32sQ"), struct.Struct("<I")


class Journal:
    """Statistics by key. `seed` is the one that the file was begun with."""

    def __init__(self, path: PathLike, data: Rows, seed: int) -> None:
        if is_stream(path):
            raise ValueError(f"A checkpoint is read again later, so it must be a file, and {path} is not one.")
        self._path, self._width = check_output(path), data.n_features + 2
        self._places: dict[bytes, int] = {}
        begun = self._path.exists() and self._path.stat().st_size > 0
        header = self._read_header(path) if begun else None
        version = VERSION if header is None else header["version"]
        identity = {"shape": [data.n_rows, data.n_features], "fingerprint": fingerprint(data, version)}
        if header is None:
            header = {"format": FORMAT, "version": VERSION, "data": identity, "seed": seed}
            with open_output(path) as output:
                output.write(json.dumps(header).encode() + b"\n")
        if header["data"] != identity:
            raise ValueError(f"The checkpoint {path} is from other data. Delete it, or name another file.")
        self.seed: int = header["seed"]
        with self._path.open("r+b") as file:
            place = len(file.readline())
            while record := self._read_record(file):
                self._places[record[0]], place = place, file.tell()
            file.truncate(place)  # A kill may have cut the last record short.

    def get(self, key: bytes) -> ClusterStats | None:
        if key not in self._places:
            return None
        with self._path.open("rb") as file:
            file.seek(self._places[key])
            record = self._read_record(file)
        return record[1] if record and record[0] == key else None

    def put(self, key: bytes, stats: ClusterStats) -> None:
        record = _HEAD.pack(key, len(stats.weights)) + flat_stats(stats).astype("<f8").tobytes()
        with self._path.open("ab") as file:
            file.write(record + _TAIL.pack(zlib.crc32(record)))

    def _read_header(self, name: PathLike) -> dict[str, Any]:
        with self._path.open("rb") as file:
            line = file.readline(4096)
        try:
            header = json.loads(line)
            if header["format"] != FORMAT:
                raise KeyError
            if header["version"] <= VERSION:
                return {"version": header["version"], "data": header["data"], "seed": int(header["seed"])}
        except (ValueError, KeyError, TypeError):
            raise ValueError(f"{name} is not a Kentroid checkpoint and is left as it is. Name another file.") from None
        raise ValueError(f"The checkpoint {name} is from a newer Kentroid. Upgrade Kentroid to resume it.")

    def _read_record(self, file: Any) -> tuple[bytes, ClusterStats] | None:
        if len(head := file.read(_HEAD.size)) < _HEAD.size:
            return None
        key, k = _HEAD.unpack(head)
        size = 8 * (k * self._width + 1)
        if size > self._path.stat().st_size:
            return None
        body = file.read(size)
        if file.read(_TAIL.size) != _TAIL.pack(zlib.crc32(body, zlib.crc32(head))):
            return None
        return key, unflat_stats(np.frombuffer(body, "<f8").astype(np.float64), k)


class Checkpointed(Assignment):
    """An assignment whose passes go through a journal. The rows catch up only when something else is asked of them."""

    def __init__(self, inner: Assignment, journal: Journal) -> None:
        super().__init__(inner.rows)
        self._inner, self._journal = inner, journal
        self._trail = b""  # Names the centres before, on which the count of changes depends.
        self._skipped: np.ndarray | None = None  # Those centres, if the rows were never assigned to them.

    def _assign(self) -> ClusterStats:
        digest = hashlib.sha256(self.centers.astype("<f8", copy=False).data).digest()
        key = hashlib.sha256(self._trail + digest).digest()
        stats = self._journal.get(key)
        if stats is None:
            if self._skipped is not None:
                self._inner.resume(self._skipped)
            stats = self._inner.assign(self.centers)
            self._journal.put(key, stats)
            self._skipped = None
        else:
            self._skipped = self.centers
        self._trail = digest
        return stats

    def _renumber(self, order: np.ndarray) -> None:
        self._trail += order.astype("<i8").tobytes()
        if self._skipped is None:
            self._inner.renumber(order)
        else:
            self._skipped = self._skipped[order]

    def _labels(self) -> Any:
        return self._inner.labels(self.centers)

    def _farthest(self, count: int) -> Picks:
        return self._inner.farthest(self.centers, count)

    def _sample(self, base: float, per_error: float, seed: int) -> Sample:
        return self._inner.sample(self.centers, base, per_error, seed)
