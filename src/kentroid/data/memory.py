"""How much memory there is, and how much a fit may use."""

import re
from numbers import Real

from kentroid.containers import container_headroom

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
