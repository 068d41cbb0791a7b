"""How much memory there is, and how much a fit may use."""

import contextlib
import re
from collections.abc import Iterator
from numbers import Real
from pathlib import Path

LEAST_LIMIT = 10**6
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i)?)?b?", re.IGNORECASE)


def parse_size(size: float | str) -> int:
    """Bytes, from a number or from text such as "500MB", "1.5 GB" or "2GiB"."""
    count: float = size if isinstance(size, Real) else -1
    if isinstance(size, str) and (found := _SIZE.fullmatch(size.strip())):
        count = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index((found[2] or " ").lower())
    if not LEAST_LIMIT <= count < 2**63:
        raise ValueError(f"A memory limit is a size of at least 1MB, such as 500MB or 4GB; got {size!r}.")
    return int(count)


def available_memory() -> int:
    """What the machine and the container can still give, counting the page cache as free."""
    import psutil

    return max(LEAST_LIMIT, min([psutil.virtual_memory().available, *container_headroom()]))


def container_headroom(root: Path = Path("/")) -> Iterator[int]:
    """What each control group around this process has left. Version 1 and version 2 name their files differently."""
    with contextlib.suppress(OSError):  # Only Linux has them.
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            # A container may see its own group at the top, and a limit may sit on any group above.
            for group in (Path(name), *Path(name).parents):
                folder = root / "sys/fs/cgroup" / controllers / group.relative_to("/")
                with contextlib.suppress(OSError, ValueError):  # No such group, or no limit.
                    limit = int((folder / ("memory.limit_in_bytes" if controllers else "memory.max")).read_text())
                    used = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                    kinds = ("total_rss", "total_shmem") if controllers else ("anon", "shmem")
                    yield limit - sum(int(used.get(kind, 0)) for kind in kinds)
