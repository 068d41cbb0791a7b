"""Where dense rows lie, and the refusal of values that no arithmetic can cluster."""

import math

import numpy as np

from kentroid.kernels.lanes import Frame

LIMIT = 1e140  # Squares of values past this, or of spreads below its inverse, leave float64's range once summed.
_SAMPLE = 127


def refuse_unusable(values: np.ndarray, name: str = "X") -> None:
    peak = float(max(values.max(initial=0), -values.min(initial=0)))
    if math.isnan(peak):
        raise ValueError(f"Input {name} contains NaN. Fill or drop the missing values first.")
    if math.isinf(peak):
        raise ValueError(f"Input {name} contains infinity.")
    if peak > LIMIT:
        raise ValueError(f"Input {name} contains {peak:.3g}, whose square is too large to sum. Rescale the data.")


def spread_sample(X: np.ndarray, count: int) -> np.ndarray:
    return X[:: len(X) // count + 1]


def frame_of(X: np.ndarray) -> Frame:
    """A frame from a few rows. It affects only speed: rows that fall outside it are handled in float64."""
    sample = spread_sample(X, min(_SAMPLE, 8 + len(X) // 64)).astype(np.float64)
    origin = np.sort(sample, axis=0)[len(sample) // 2]  # The median, which outliers cannot drag away.
    with np.errstate(all="ignore"):
        reach = float(np.abs(sample - origin).max())
    if not reach < LIMIT or not np.abs(origin).max() < LIMIT:
        refuse_unusable(sample)
    if reach < 1 / LIMIT:
        # Repeated values can hide the spread from a sample.
        refuse_unusable(X)
        reach = float(max((X.max(axis=0) - origin).max(), (origin - X.min(axis=0)).max()))
        if 0 < reach < 1 / LIMIT:
            raise ValueError(f"The rows differ by {reach:.3g} at most, whose square vanishes. Rescale the data.")
    return Frame(origin, math.ldexp(1, -math.frexp(reach)[1]))
