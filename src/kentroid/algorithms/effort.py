"""How hard a refined fit searches. The figures come from `benchmarks/default_fit.py`."""

from typing import NamedTuple


class Effort(NamedTuple):
    breathing: float  # Times the usual budget and patience.
    neighbour_steps: int
    n_neighbours: int
    breathes_many: bool  # Whether breathing follows the search for many clusters.
    least_gain: float  # Times `tol`: a large fit ends when a step saves less than that share of the SSE.


EFFORTS = {
    "quick": Effort(breathing=0.3, neighbour_steps=3, n_neighbours=32, breathes_many=False, least_gain=200.0),
    "normal": Effort(breathing=1.0, neighbour_steps=16, n_neighbours=64, breathes_many=False, least_gain=10.0),
    "thorough": Effort(breathing=3.0, neighbour_steps=24, n_neighbours=64, breathes_many=True, least_gain=0.0),
}
