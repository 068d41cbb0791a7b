"""Which k to fit: those asked for, or ever more until the answer lies well inside them."""

import math
from collections.abc import Callable

from kentroid.algorithms.solver import solve
from kentroid.kernels.randomness import Stream
from kentroid.rows.protocol import Assignment, MemoryRows
from kentroid.selection.merge_path import QUICK, ROUGH, Fits, make_falling, merge_path
from kentroid.selection.resolution import resolution_of
from kentroid.selection.valleys import Valleys
from kentroid.selection.verdict import ROWS_PER_CLUSTER, STRIDE, Verdict, judge

Progress = Callable[[int, int], None]

LEAST_RANGE = 12
_FIRST_RANGE = 40
_MOST_RANGE = 512
_MOST_CELLS = 1 << 27  # In the centres of all fits together, which are dense however sparse the rows are.
_SCOUTS = (1.4, 2, 3, 4)  # Times the range.
_AMPLE = 1.3  # A scout with this many times the centres saves the search a seeding.
_WIDE = 1024  # Among more features centres are dear, and groups stand out even when there are too few centres.
_FAINT = 1.5  # A valley of this depth proves nothing, but is a reason to look further.


class Search:
    """Both methods return the k to report. `fits` and `verdict` then hold what was found, for those k and others."""

    fits: Fits
    verdict: Verdict

    def __init__(self, rows: MemoryRows, data: Assignment, stream: Stream, progress: Progress | None) -> None:
        """`data` is an assignment of `rows`."""
        self._rows, self._data, self._stream, self._progress = rows, data, stream, progress
        self._resolution = resolution_of(rows, data, stream)
        self._scouts: Fits = {}

    def among(self, ks: list[int]) -> list[int]:
        # A bend shows only with a fit on either side.
        beside = {ks[-1] + 2, *(k - 1 for k in ks), *(k + 1 for k in ks)}
        self._fit({*ks, *(k for k in beside if 1 <= k <= self._resolution.n_rows)})
        return ks

    def widely(self) -> list[int]:
        n_rows = self._resolution.n_rows
        limit = min(max(min(LEAST_RANGE, n_rows), n_rows // 4), _MOST_RANGE)
        limit = min(limit, max(LEAST_RANGE, math.isqrt(2 * _MOST_CELLS // self._rows.n_features)))
        top, suspected = 0, _FIRST_RANGE
        while top < min(suspected, limit):
            top = min(max(suspected, top * 3 // 2), limit)
            suspected = int(STRIDE * self._scout(top))
            if suspected <= top or top == limit:
                self.among(list(range(1, top + 1)))
                suspected = int(STRIDE * self.verdict.groups)
        # The long flat end of the curve would only hide its shape.
        shown = self.verdict.shown_at * 3 // 2 + 2 if self.verdict.groups > 1 else 0
        return list(range(1, min(max(LEAST_RANGE, shown), top) + 1))

    def _fit(self, ks: set[int]) -> None:
        self.fits = {}
        ample = [k for k in self._scouts if k >= _AMPLE * max(ks)]
        start = self._scouts[min(ample)] if ample else None
        for k, fit in merge_path(self._data, ks, QUICK, self._stream, start):
            self.fits[k] = fit
            if self._progress:
                self._progress(len(self.fits), len(ks))
        make_falling(self._data, self.fits, QUICK, self._stream)
        self.verdict = judge(self._rows, self.fits, self._resolution)

    def _scout(self, top: int) -> int:
        """The most groups that a few fits beyond `top` hint at. Many groups look like one cloud at a small k."""
        most = self._resolution.n_rows / ROWS_PER_CLUSTER
        factors = _SCOUTS if self._rows.n_features <= _WIDE else _SCOUTS[:1]
        ks = {k for factor in factors if (k := int(min(factor * top, most, _MOST_RANGE))) > top}
        if not ks:
            return 0
        seeded = solve(self._data, max(ks), None, ROUGH, self._stream)
        self._scouts = dict(merge_path(self._data, ks, ROUGH, self._stream, seeded))
        return max(Valleys(self._rows, fit, self._resolution).groups(_FAINT) for fit in self._scouts.values())
