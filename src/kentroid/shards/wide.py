"""Labels for dense rows with many features and clusters."""

import numpy as np

from kentroid.kernels.exact import as_rows, labelled_distances
from kentroid.kernels.panels import SPAN, Groups, assign_panels
from kentroid.kernels.threads import run_ranges
from kentroid.kernels.tile import PANEL
from kentroid.shards.buffers import NO_ORDER, aligned_zeros, per_row, relabel
from kentroid.shards.coded import CodedRows

_LONGEST_DRIFT = 1e12  # In the frame. After a longer move the bounds start afresh.


def group_nearby(centers: np.ndarray, size: int) -> np.ndarray:
    """An order of the centres in which each run of `size` lies close together: halve along the widest direction."""
    points = centers - centers.mean(axis=0)
    points = (points / (np.abs(points).max() or 1)).astype(np.float32)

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


class WideAssigner:
    """Keeps bounds for each row and group of centres. Without `keep` it serves one assignment in little memory."""

    order = NO_ORDER

    def __init__(self, coded: CodedRows, k: int, *, keep: bool) -> None:
        self._coded, self._keep, n = coded, keep, len(coded.X)
        self._slot_bits = PANEL.bit_length() - 1
        while -(-k >> self._slot_bits) * 4 > (coded.spare_bytes if keep else 256):
            self._slot_bits += 1
        self._n_groups = -(-k >> self._slot_bits)
        self._slots = np.full(k + -k % PANEL, -1, np.int32)
        self._group_of = np.empty(k, np.int32)
        self._block = min(coded.block, n + -n % SPAN)
        self._bounds: np.ndarray | None = None
        self._centers: np.ndarray | None = None
        self._busy_share = 1.0
        self.labels = per_row(n, np.int32, np.zeros)

    def update(self, centers: np.ndarray) -> None:
        coded, n = self._coded, len(self.labels)
        groups = self._follow(centers)
        coded.store(4 * self._n_groups)
        panels, slack = coded.pack(centers, self._slots, self._slot_bits)

        def assign(start: int, stop: int) -> tuple[int, int]:
            ranked = rechecked = 0
            for first, last, codes, first_code in coded.pieces(start, stop):
                bounds = (
                    self._fresh_bounds(last - first) if self._bounds is None else self._bounds[first // self._block :]
                )
                counts = assign_panels(
                    coded.rows, first, codes, first_code, centers, panels, slack, groups,
                    coded.frame.scale, self._block, bounds.reshape(-1), self.labels[first:last],
                )  # fmt: skip
                ranked, rechecked = ranked + counts[0], rechecked + counts[1]
            return ranked, rechecked

        group_cost = len(self._slots) / self._n_groups / PANEL * (6 + coded.depth / 4)
        cost = 3 + self._n_groups * group_cost * max(self._busy_share, 0.1)
        counts = run_ranges(assign, n, cost, coded.n_threads, self._block)
        ranked, rechecked = map(sum, zip(*counts, strict=True))
        self._busy_share = ranked / (n * self._n_groups)
        self.stats = ranked / n, rechecked / n
        # A recheck reads a whole row and centre, and costs about as much as three bytewise panels.
        if coded.bytewise and 3 * rechecked * (6 + coded.depth / 4) > ranked * group_cost + n * coded.depth:
            coded.widen()

    def renumber(self, order: np.ndarray) -> None:
        assert self._centers is not None
        new_labels = np.argsort(order)
        self._centers, self._group_of = self._centers[order], self._group_of[order]
        self._slots[: len(order)] = new_labels[self._slots[: len(order)]]
        relabel(self.labels, new_labels, self._coded.n_threads)

    def labels_by_row(self) -> np.ndarray:
        return self.labels

    def _follow(self, centers: np.ndarray) -> Groups:
        """Work out how far the centres moved. If there is no trail to follow, group them and reset the bounds."""
        k, size = len(centers), 1 << self._slot_bits
        drift = np.zeros(k)
        if self._centers is not None:
            rows, numbers, last = as_rows(centers), np.arange(k, dtype=np.int32), self._centers
            run_ranges(
                lambda a, b: labelled_distances(rows, a, numbers[a:b], last, drift[a:b]),
                k, centers.shape[1] / 2, self._coded.n_threads,
            )  # fmt: skip
            drift = np.sqrt(drift) * (self._coded.frame.scale * (1 + 2.0**-20))
        if self._centers is None or drift.max() > _LONGEST_DRIFT:
            self._slots[:k] = group_nearby(centers, size) if self._keep and k > size else np.arange(k)
            self._group_of[self._slots[:k]] = np.arange(k) >> self._slot_bits
            self._bounds = self._fresh_bounds(len(self.labels)) if self._keep else None
            drift[:] = 0
        self._centers, rounded = centers, drift.astype(np.float32)
        group_drift = np.maximum.reduceat(rounded[self._slots[:k]], np.arange(0, k, size))
        return Groups(self._slot_bits, self._group_of, rounded, group_drift)

    def _fresh_bounds(self, count: int) -> np.ndarray:
        shape = -(-count // self._block), self._n_groups + 1, self._block
        bounds = per_row(shape, np.float32, aligned_zeros) if self._keep else aligned_zeros(shape, np.float32)
        bounds[:, 0] = np.inf
        return bounds
