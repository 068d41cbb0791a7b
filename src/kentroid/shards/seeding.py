"""The seeding state of dense rows. One pass of the tile scores a panel of candidates, enough for several seeds."""

import numpy as np

from kentroid.kernels.seeding import BLOCK, Potentials, draw_rows, update_gains
from kentroid.kernels.threads import run_tasks, threads_worth
from kentroid.kernels.tile import PANEL
from kentroid.shards.buffers import NO_WEIGHTS
from kentroid.shards.coded import CodedRows

_PART = 16 * BLOCK  # Gains are summed over fixed parts, so the seeds do not depend on the thread count.
_MOST_PARTS = 256
_SLOTS = np.arange(PANEL, dtype=np.int32)


class DenseSeeding:
    pool_size = PANEL

    def __init__(self, coded: CodedRows, weights: np.ndarray | None) -> None:
        self._coded, n = coded, len(coded.X)
        totals = np.add.reduceat(np.ones(n) if weights is None else weights, np.arange(0, n, BLOCK))
        self._state = Potentials(np.ones(n), NO_WEIGHTS if weights is None else weights, totals, np.empty(n, np.int32))
        self._part = _PART * max(1, 256 // (coded.depth + 16), -(-n // (_PART * _MOST_PARTS)))
        self._gains = np.zeros((-(-n // self._part), PANEL))
        self._n_seeds = 0

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        indices = np.empty(len(uniforms), np.int32)
        draw_rows(self._state, self._state.block_totals.cumsum(), uniforms, indices)
        return indices

    def distances(self, indices: np.ndarray) -> np.ndarray:
        return self._state.closest[indices]

    def offer(self, indices: np.ndarray) -> None:
        coded = self._coded
        self._candidates = coded.X[indices].astype(np.float64)
        slots = np.where(len(indices) > _SLOTS, _SLOTS, np.int32(-1))
        self._panels = coded.pack(self._candidates, slots)
        if not self._n_seeds:
            self._state.closest[:] = np.inf
        elif coded.bytewise:
            typical = np.median(self.distances(indices)) ** 0.5 * coded.frame.scale
            if self._panels[1].worst > typical / 8:
                coded.widen()
                self._panels = coded.pack(self._candidates, slots)
        coded.store(12)
        self._update(-1, 1.0)

    def gains(self) -> np.ndarray:
        return self._gains.sum(axis=0)

    def accept(self, slot: int) -> None:
        self._n_seeds += 1
        self._update(slot, 3 / self._n_seeds)

    def _update(self, slot: int, share_of_rows: float) -> None:
        coded, n, seed = self._coded, len(self._coded.X), self._candidates[slot]

        def update(part: int) -> None:
            gains = self._gains[part]
            if slot < 0:
                gains[:] = 0
            for start, stop, codes, first_code in coded.pieces(part * self._part, min(n, (part + 1) * self._part)):
                update_gains(
                    coded.rows, self._state, codes, first_code, *self._panels,
                    coded.frame.scale, slot, seed, start, stop, gains,
                )  # fmt: skip

        cost = n * (0.1 + share_of_rows * (5 + coded.depth / 4))
        run_tasks(update, len(self._gains), threads_worth(cost, coded.n_threads))
