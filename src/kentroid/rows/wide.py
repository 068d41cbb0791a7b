"""Labels for dense rows with many features and clusters."""

import numpy as np

from kentroid.kernels.candidates import LARGEST_BLOCK, SPAN
from kentroid.kernels.exact import BATCH, as_bytes
from kentroid.kernels.team import run_shared
from kentroid.kernels.tile import PANEL
from kentroid.kernels.yinyang import (
    MOST_GROUPS,
    NO_TRAIL,
    RANKED_BITS,
    Groups,
    assign_panels,
    measure_drift,
)
from kentroid.rows.assigner import Assigner
from kentroid.rows.buffers import aligned_zeros, per_row
from kentroid.rows.quantized import QuantizedCenters, QuantizedRows

_CACHED_BYTES = 400_000  # A block's codes should stay in a core's own cache.
_GROUPING_FEATURES = 96
_WORTH_GROUPING = 6_000  # Rows


def group_nearby(centers: np.ndarray, size: int) -> np.ndarray:
    """An order of the centres in which each run of `size` lies close together: halve along the widest direction."""
    points = centers - centers.mean(axis=0)
    points = points[:, np.argsort(np.einsum("ij,ij->j", points, points))[-_GROUPING_FEATURES:]]
    points = (points / (np.abs(points).max() or 1)).astype(np.float32, order="C")

    def split(members: np.ndarray) -> list[np.ndarray]:
        if len(members) <= size:
            return [members]
        # einsum, because BLAS threads would go on spinning on the cores that the kernels need.
        cloud = points[members] - points[members].mean(axis=0)
        positions = np.einsum("ij,j->i", cloud, cloud[np.einsum("ij,ij->i", cloud, cloud).argmax()])
        for _ in range(2):
            positions = np.einsum("ij,j->i", cloud, np.einsum("ij,i->j", cloud, np.sign(positions)))
        members, half = members[np.argsort(positions)], -(-len(members) // size) // 2 * size
        return split(members[:half]) + split(members[half:])

    return np.concatenate(split(np.arange(len(centers))))


class WideAssigner(Assigner):
    """Keeps bounds for each row and group of centres. Without `keep` it serves one assignment in little memory."""

    def __init__(self, quantized: QuantizedRows, k: int, *, keep: bool) -> None:
        super().__init__(quantized.X, quantized.n_threads)
        self._quantized, self._keep, (n, d) = quantized, keep, quantized.X.shape
        slot_bits = PANEL.bit_length() - 1
        # For one assignment, groups only narrow down the rechecks, which are rare unless the codes are bytes.
        most_groups = quantized.spare_bytes // 4 if keep else 8 if quantized.bytewise else -(-k // 512)
        while -(-k >> slot_bits) > min(most_groups, MOST_GROUPS):
            slot_bits += 1
        self._groups = Groups(slot_bits, -(-k >> slot_bits), np.empty(k, np.int32), np.empty(k, np.float32))
        self._packed = QuantizedCenters(quantized, k, slot_bits)
        self._block = LARGEST_BLOCK  # Long blocks fill the tile, but each thread needs several.
        while self._block > SPAN and (
            n < 4 * quantized.n_threads * self._block or self._block > max(256, _CACHED_BYTES / d)
        ):
            self._block //= 2
        self._bounds: np.ndarray | None = None
        self._centers: np.ndarray | None = None
        self._busy_share, self._waste = 1.0, 0.0

    def update(self, centers: np.ndarray) -> None:
        quantized, packed, groups, n, block = self._quantized, self._packed, self._groups, len(self.labels), self._block
        self._follow(centers)
        packed.load(centers)
        panels_in_group = len(packed.slots) / groups.total / PANEL
        cost = block * (3 + groups.total * panels_in_group * (4 + quantized.depth / 4) * max(self._busy_share, 0.15))
        ranked = rechecked = 0
        for first, count, codes in quantized.pieces(4 * groups.total):
            bounds, labels = self._bounds_from(first, count), self.labels[first : first + count]
            work = run_shared(
                assign_panels, -(-count // block), cost, quantized.n_threads, quantized.rows, first, codes, centers,
                packed.panels, packed.error_bounds, groups, quantized.rescaling.scale, block, bounds, labels,
            )  # fmt: skip
            rechecked, ranked = rechecked + (work >> RANKED_BITS), ranked + (work & ~(-1 << RANKED_BITS))
        self._busy_share = ranked / (n * groups.total)
        if quantized.bytewise:
            # Nanoseconds a row: the rechecks that 16 bits would have spared, less what its panels would have added.
            d = centers.shape[1]
            self._waste = max(0, self._waste + (rechecked * (30 + d / 10) - ranked * panels_in_group * d / 16) / n)
            if self._waste > 3 * (10 + d / 6):  # Three times the cost of coding the rows again.
                quantized.widen()

    def renumber(self, order: np.ndarray) -> None:
        assert self._centers is not None
        new_labels, slots = np.argsort(order), self._packed.slots[: len(order)]
        self._centers, self._groups.of_center[:] = self._centers[order], self._groups.of_center[order]
        slots[:] = new_labels[slots]
        super().renumber(order)

    def _follow(self, centers: np.ndarray) -> None:
        """Work out how far the centres moved. If there is no trail to follow, group them afresh."""
        (k, d), groups, last, self._centers = centers.shape, self._groups, self._centers, centers
        if last is None or run_shared(
            measure_drift, -(-k // BATCH), BATCH * (3 + d / 8), self.n_threads,
            as_bytes(centers), last, self._quantized.rescaling.scale, groups.drift,
        ):  # fmt: skip
            grouped = self._keep and groups.total > 1 and len(self.labels) >= _WORTH_GROUPING
            self._packed.slots[:k] = slots = group_nearby(centers, 1 << groups.slot_bits) if grouped else np.arange(k)
            groups.of_center[slots], groups.drift[:] = np.arange(k) >> groups.slot_bits, NO_TRAIL

    def _bounds_from(self, first: int, count: int) -> np.ndarray:
        """Without `keep`, each piece of rows reuses the first one's space."""
        width = self._groups.total + 1
        if self._bounds is None:
            rows = len(self.labels) if self._keep else count
            shape = ((rows + -rows % self._block) * width,)
            self._bounds = per_row(shape, np.float32, aligned_zeros) if self._keep else aligned_zeros(shape, np.float32)
        return self._bounds[first * width * self._keep :]
