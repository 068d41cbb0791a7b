"""Where dense rows lie, and the refusal of values that no arithmetic can cluster."""

import math

import numpy as np

from kentroid.kernels.lanes import Rescaling

LIMIT = 1e140  # Squares of values past this, or of spreads below its inverse, leave float64's range once summed.
_SAMPLE = 255
_FEW_CELLS = 4096  # Up to here one product is a quicker test than two reductions, and wakes no threads.


def refuse_unusable(values: np.ndarray, name: str = "X") -> None:
    if values.size < _FEW_CELLS and float(np.vdot(values, values)) < LIMIT * LIMIT:
        return
    peak = float(max(values.max(initial=0), -values.min(initial=0)))
    if math.isnan(peak):
        raise ValueError(f"Input {name} contains NaN. Fill or drop the missing values first.")
    if math.isinf(peak):
        raise ValueError(f"Input {name} contains infinity.")
    if peak > LIMIT:
        raise ValueError(f"Input {name} contains {peak:.3g}, whose square is too large to sum. Rescale the data.")


def spread_sample(X: np.ndarray, count: int) -> np.ndarray:
    return X[:: len(X) // count + 1]


def rescaling_of(X: np.ndarray) -> Rescaling:
    """A rescaling from a few rows. It affects only speed: rows that fall outside it are handled in float64."""
    sample = np.array(spread_sample(X, min(_SAMPLE, 8 + len(X) // 128)).T, np.float64, order="C")
    sample.sort()
    lows, highs, cut = sample[:, 0], sample[:, -1], sample.shape[1] // 6
    if not -LIMIT <= lows.min() <= highs.max() <= LIMIT:
        refuse_unusable(sample)
    # A trimmed mean, which outliers cannot drag away. The rows' own type must hold it.
    middle = sample[:, cut : sample.shape[1] - cut]
    origin = (np.add.reduce(middle, axis=1) / middle.shape[1]).astype(X.dtype).astype(np.float64, copy=False)
    reach = (highs - lows).max()
    if reach < 1 / LIMIT:
        # Repeated values can hide the spread from a sample.
        refuse_unusable(X)
        reach = np.subtract(X.max(axis=0), X.min(axis=0), dtype=np.float64).max()
        if 0 < reach < 1 / LIMIT:
            raise ValueError(f"The rows differ by {reach:.3g} at most, whose square vanishes. Rescale the data.")
    exponent = -math.frexp(reach)[1]
    return Rescaling(origin, math.ldexp(1, exponent if X.itemsize == 8 else max(-120, min(120, exponent))))
