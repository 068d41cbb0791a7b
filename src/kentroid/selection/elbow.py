"""The elbow of an SSE curve."""

from collections.abc import Sequence

import numpy as np


def elbow(ks: Sequence[int] | np.ndarray, sse: Sequence[float] | np.ndarray) -> int:
    """The k whose point lies farthest below the straight line between the curve's ends."""
    below = np.interp(ks, [ks[0], ks[-1]], [sse[0], sse[-1]]) - np.asarray(sse)
    return int(ks[int(below.argmax())])
