"""Keep a crowded map readable: badges that do not cover each other, and neighbours in different colours."""

import numpy as np

from kentroid.report.look import cluster_colours

_CLEARLY_DIFFERENT = 10  # The first colours, which need no arranging.
_PALETTE = 20
_CELLS = 16  # Clusters touch if they have dots in the same cells of a grid this wide.
_ROUNDS = 5


def spread_badges(centres: np.ndarray, field: tuple[int, int], badge: tuple[int, int]) -> np.ndarray:
    """For each centre, the nearest place where a badge covers no earlier one.

    Positions are percentages. `field` and `badge` are a width and a height in pixels; on a larger field the badges
    only move further apart.
    """
    size = 100 * np.array(badge) / field
    across, down = (np.linspace(side / 2, 100 - side / 2, 100) for side in size)
    free = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
    # Scattered badges waste room. If they might not all fit, they go on a lattice, which holds the most.
    if len(centres) * size.prod() > 0.4 * 100 * 100:
        across, down = (np.arange(side / 2, 100 - side / 2, side * 1.001) for side in size)
        free = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)

    places = centres.astype(float)
    for index, centre in enumerate(centres):
        if not len(free):
            break
        places[index] = free[np.square((free - centre) * field).sum(axis=1).argmin()]
        free = free[(np.abs(free - places[index]) >= size).any(axis=1)]
    return places.round(2)


def map_colours(dots: np.ndarray, labels: np.ndarray, k: int) -> list[str]:
    """A colour for each cluster. Among many, two may share one, but those that touch on the map look least alike."""
    if k <= _CLEARLY_DIFFERENT:
        return cluster_colours(k)
    palette = cluster_colours(_PALETTE)
    likeness = np.exp(-np.square(colour_distances(palette) / 130))
    # Every pair counts as touching a little, which spreads the clusters over the whole palette.
    touching = _touching(dots, labels, k) + 0.002
    np.fill_diagonal(touching, 0)
    chosen = np.arange(k) % _PALETTE
    for _ in range(_ROUNDS):
        for cluster in range(k):
            chosen[cluster] = (likeness[:, chosen] @ touching[cluster]).argmin()
    return [palette[index] for index in chosen]


def colour_distances(colours: list[str]) -> np.ndarray:
    """Between each pair, in RGB weighted as the eye weighs it. Black and white are 765 apart."""
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours], float)
    return np.sqrt(np.square(rgb[:, None] - rgb) @ [3, 4, 2])


def _touching(dots: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """(k, k) from 0 for clusters that lie apart to 1 for those that cover the same ground."""
    counts = np.zeros((k, _CELLS + 1, _CELLS + 1))
    cells = (dots * (_CELLS - 1) / 100).astype(int).clip(0, _CELLS - 1)
    # Each dot marks a block of four cells, so that dots on either side of a cell's edge still meet.
    for right, down in ((0, 0), (0, 1), (1, 0), (1, 1)):
        np.add.at(counts, (labels, cells[:, 0] + right, cells[:, 1] + down), 1)
    ground = np.sqrt(counts.reshape(k, -1) / counts.sum(axis=(1, 2)).clip(1)[:, None])
    return ground @ ground.T
