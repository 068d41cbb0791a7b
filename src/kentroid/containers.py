"""The limits that Linux's control groups put on this process. Version 1 and version 2 name their files differently."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path


def _groups(controller: str, root: Path) -> Iterator[tuple[Path, bool]]:
    """The folder of each group around this process, and whether it is of version 1."""
    with contextlib.suppress(OSError):  # Only Linux has them.
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                # A container may see its own group at the top, and a limit may sit on any group above.
                for group in (Path(name), *Path(name).parents):
                    yield root / "sys/fs/cgroup" / controllers / group.relative_to("/"), bool(controllers)


def container_headroom(root: Path = Path("/")) -> Iterator[int]:
    """The bytes that each group has left."""
    for folder, is_first_version in _groups("memory", root):
        with contextlib.suppress(OSError, ValueError):  # No such group, or no limit.
            limit = int((folder / ("memory.limit_in_bytes" if is_first_version else "memory.max")).read_text())
            used = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
            kinds = ("total_rss", "total_shmem") if is_first_version else ("anon", "shmem")
            yield limit - sum(int(used.get(kind, 0)) for kind in kinds)


def container_cores(root: Path = Path("/")) -> Iterator[int]:
    """The cores that each group's quota of CPU time amounts to, as `docker --cpus` sets it."""
    for folder, is_first_version in _groups("cpu", root):
        with contextlib.suppress(OSError, ValueError):
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if is_first_version else ["cpu.max"]
            quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
            if quota > 0:
                yield math.ceil(quota / period)
