"""The seeding state of dense rows. One pass of the tile scores a panel of candidates, enough for several seeds."""

import numpy as np

from kentroid.kernels.error_bounds import WORST
from kentroid.kernels.randomness import draw_rows
from kentroid.kernels.seeding import BLOCK, Potentials, update_gains
from kentroid.kernels.team import run_shared
from kentroid.kernels.tile import PANEL
from kentroid.rows.buffers import NO_WEIGHTS
from kentroid.rows.quantized import ROUND_ROWS, QuantizedCenters, QuantizedRows

_MOST_PARTS = 256
_ROW_BYTES = 12
_SLOTS = np.arange(PANEL)


class DenseSeeding:
    pool_size = PANEL

    def __init__(self, quantized: QuantizedRows, weights: np.ndarray | None) -> None:
        self._quantized, self._packed, n = quantized, QuantizedCenters(quantized, PANEL), len(quantized.X)
        closest, part = np.ones(n), ROUND_ROWS * -(-n // (ROUND_ROWS * _MOST_PARTS))
        weights, gains = (
            NO_WEIGHTS if weights is None else np.divide(weights, weights.max(), dtype=np.float64),
            np.zeros((-(-n // part), PANEL)),
        )
        totals = np.add.reduceat(weights if len(weights) else closest, np.arange(0, n, BLOCK))
        self._state = Potentials(closest, weights, totals, np.empty(n, np.int32), gains, part)
        self._n_seeds = 0
        self._gains: list[float] = []  # Summed over the parts when they are first asked for.

    def draw(self, uniforms: np.ndarray) -> np.ndarray:
        indices = np.empty(len(uniforms), np.int64)
        state = self._state
        draw_rows(state.closest, state.weights, state.block_totals.cumsum(), BLOCK, uniforms, indices)
        return indices

    def distances(self, indices: np.ndarray) -> np.ndarray:
        return self._state.closest.take(indices)

    def offer(self, indices: np.ndarray) -> None:
        quantized, packed, count = self._quantized, self._packed, len(indices)
        self._candidates = quantized.X.take(indices, axis=0).astype(np.float64, copy=False)
        packed.slots[:count], packed.slots[count:] = _SLOTS[:count], -1
        packed.load(self._candidates)
        if not self._n_seeds:
            self._state.closest[:], self._state.helpers[:] = np.inf, -1
            return
        if (
            quantized.bytewise
            and 8 * packed.error_bounds[WORST] > self.distances(indices).mean() ** 0.5 * quantized.rescaling.scale
        ):
            quantized.widen()
            packed.load(self._candidates)
        self._update(-1, 1.0)

    def gain(self, slot: int) -> float:
        self._gains = self._gains or np.add.reduce(self._state.gains).tolist()
        return self._gains[slot]

    def accept(self, slot: int) -> None:
        self._n_seeds += 1
        self._update(slot, 3 / self._n_seeds)

    def _update(self, slot: int, share_of_rows: float) -> None:
        quantized, packed, state = self._quantized, self._packed, self._state
        self._gains = []
        cost = state.part * (0.1 + share_of_rows * (3 + quantized.depth / 4))
        for first, count, codes in quantized.pieces(_ROW_BYTES, state.part):
            run_shared(
                update_gains, -(-count // state.part), cost, quantized.n_threads, quantized.rows, first, count, codes,
                state, packed.panels, packed.error_bounds, quantized.rescaling.scale, self._candidates, slot,
            )  # fmt: skip
