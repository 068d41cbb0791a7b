"""The colours and the way of writing numbers that all pictures and pages share."""

import colorsys
import re
from collections import defaultdict
from collections.abc import Sequence

from kentroid.tables.names import number_text, shorten

INK = "#1f2933"
MUTED = "#616e7c"
RULE = "#e4e7eb"
UNLABELLED = "#aab2bd"
ACCENT = "#d9480f"

_UNSHOWABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# Ordered so that the first few differ most, for colour-blind readers too.
_FIRST_COLOURS = [
    *("#2f6fce", "#ee8a1d", "#14a085", "#d6456b", "#8560d0"),
    *("#86b02c", "#3cb4e0", "#96603a", "#e584cb", "#3d4f73"),
]


def cluster_colours(k: int) -> list[str]:
    """One colour for each of k clusters. A cluster's colour does not depend on k."""
    colours = _FIRST_COLOURS[:k]
    for extra in range(k - len(colours)):
        # Steps of the golden angle never land on the same hue twice.
        rgb = colorsys.hls_to_rgb((0.135 + extra * 0.381966) % 1, (0.45, 0.33, 0.62)[extra % 3], 0.62)
        colours.append("#" + bytes(round(255 * channel) for channel in rgb).hex())
    return colours


def one_line(text: str, limit: int) -> str:
    """At most `limit` characters, with none that breaks the line, reverses it or cannot be encoded."""
    return shorten(" ".join(_UNSHOWABLE.sub(" ", text[: 4 * limit]).split()), limit)


def distinct(names: Sequence[str], limit: int = 120) -> list[str]:
    """Each name on one line. Names that would be cut to the same text keep the part in which they differ."""
    alike = defaultdict(list)
    for name in names:
        alike[one_line(name, limit)].append(name)
    shared = {short: _shared_start(group) for short, group in alike.items() if len(set(group)) > 1}

    labels = []
    for name in names:
        short = one_line(name, limit)
        if short in shared and len(name) > limit:
            head = limit // 3
            room = limit - head - 1
            resume = max(head, min(shared[short] - room // 4, len(name) - room))
            short = one_line(f"{name[:head]}…{name[resume:]}", limit)
        labels.append(short)
    return labels


def _shared_start(names: list[str]) -> int:
    """How many letters the names have in common before they differ."""
    differing = (place for place, letters in enumerate(zip(*names, strict=False)) if len(set(letters)) > 1)
    return next(differing, min(map(len, names)))


def number(value: float, digits: int = 4) -> str:
    return number_text(value, digits, thousands=",")


def percent(share: float) -> str:
    """A whole percentage that never rounds a few to none, or most to all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"
