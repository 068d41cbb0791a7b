"""The cheapest assignment within size limits: a minimum-cost flow, by shortest paths between clusters.

Each cluster has a price, and each row stays in a cluster whose cost plus price is least. A cluster with more rows than
its quota passes one along the cheapest chain of moves to a cluster with too few, and prices rise to make those moves
ties. Quotas vary within the limits by passing a unit through one more node, the sink, whose number is k.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import float64, int32

from kentroid.kernels.exact import STEP, RowBytes, read
from kentroid.kernels.jit import F64, I32, I64, F64Table, I32Table, inline, kernel
from kentroid.kernels.reductions import smallest
from kentroid.kernels.simd import fma, lane_numbers, load, maximum, minimum, splat, where

_LEFT, _RIGHT, _ROW = range(3)
_EMPTY = -1  # A heap that was never used is 0, so that a large table of them costs no memory.


class Market(NamedTuple):
    prices: F64  # (k + 1,), like `excess`.
    excess: I64  # What each node takes in, less what it passes on.
    quotas: I64
    least: int
    most: int


class Offers(NamedTuple):
    """The rows near a boundary, and for each pair of clusters a skew heap of their moves, by added cost."""

    costs: F64Table
    labels: I32
    limits: F64  # For each row, the highest cost plus opening price at which a cluster is worth listing.
    opening_prices: F64
    heaps: I32Table  # (k, k)
    targets: I32Table  # For each cluster, those that it has a heap for. The last column counts them.
    nodes: I32Table  # (nodes, 3). Node 0 is scratch space, and its row counts the nodes in use.
    keys: F64


class Search(NamedTuple):
    distances: F64  # Infinite between searches.
    previous: I32
    reached: I32  # Settled nodes come first.


@kernel
def rank_clusters(distances: RowBytes, start: int, weights: F64, prices: F64, labels: I32, margins: F64) -> None:
    """Each row's cheapest cluster, and how much more its second costs. `prices` are padded with infinity."""
    k = distances.n_features
    for i in range(len(labels)):
        best = second = splat(np.inf, float64, STEP)
        leaders = splat(0, int32, STEP)
        for j in range(0, k, STEP):
            distance = read(distances, (start + i) * k + j, float64, STEP, k - j)
            cost = fma(distance * distance, weights[i], load(prices, j, STEP))
            leaders = where(cost < best, lane_numbers(STEP) + j, leaders)
            second, best = minimum(maximum(cost, best), second), minimum(cost, best)
        least = smallest(best)
        labels[i] = label = smallest(where(best == least, leaders, k))
        margins[i] = smallest(where(lane_numbers(STEP) == label % STEP, second, best)) - least


@inline
def _merged(offers: Any, a: int, b: int) -> int:
    nodes, tail = offers.nodes, 0
    while a > 0 and b > 0:
        if offers.keys[b] < offers.keys[a]:
            a, b = b, a
        nodes[tail, _LEFT], tail, a = a, a, nodes[a, _RIGHT]
        nodes[tail, _RIGHT] = nodes[tail, _LEFT]
    nodes[tail, _LEFT] = max(a, b, _EMPTY)
    return nodes[0, _LEFT]


@inline
def _list_moves(offers: Any, row: int) -> None:
    nodes, home, k = offers.nodes, offers.labels[row], offers.costs.shape[1]
    for j in range(k):
        if j != home and offers.costs[row, j] + offers.opening_prices[j] <= offers.limits[row]:
            if offers.heaps[home, j] == 0:
                offers.targets[home, offers.targets[home, k]] = j
                offers.targets[home, k] += 1
            nodes[0, _ROW] = node = nodes[0, _ROW] + 1
            nodes[node, _LEFT], nodes[node, _RIGHT], nodes[node, _ROW] = _EMPTY, _EMPTY, row
            offers.keys[node] = offers.costs[row, j] - offers.costs[row, home]
            offers.heaps[home, j] = _merged(offers, offers.heaps[home, j], node)


@kernel
def list_moves(offers: Offers, start: int, stop: int) -> None:
    for row in range(start, stop):
        _list_moves(offers, row)


@inline
def _cheapest_move(offers: Any, home: int, target: int) -> int:
    """The top of a heap, once the rows that have left `home` are dropped from it."""
    nodes, top = offers.nodes, offers.heaps[home, target]
    while top > 0 and offers.labels[nodes[top, _ROW]] != home:
        top = offers.heaps[home, target] = _merged(offers, nodes[top, _LEFT], nodes[top, _RIGHT])
    return top


@inline
def _relax(market: Any, search: Any, count: int, node: int, other: int, cost: float) -> int:
    distance = search.distances[node] + max(0.0, cost + market.prices[other] - market.prices[node])
    if distance < search.distances[other]:
        if search.distances[other] == np.inf:
            search.reached[count] = other
            count += 1
        search.distances[other], search.previous[other] = distance, node
    return count


@inline
def _nearest_shortage(market: Any, offers: Any, search: Any, source: int, reach: float) -> int:
    """Dijkstra's search, and the rise in prices. Returns -1 if a price would end over `reach` above its opening."""
    k, distances, reached = len(market.quotas), search.distances, search.reached
    distances[source], reached[0], count, settled, room, found = 0, source, 1, 0, np.inf, -1
    while settled < count:
        pick = settled
        for at in range(settled + 1, count):
            if distances[reached[at]] < distances[reached[pick]]:
                pick = at
        node = reached[pick]
        if distances[node] > room:
            break
        if market.excess[node] < 0:
            found = node
            break
        reached[pick], reached[settled] = reached[settled], node
        settled += 1
        if node == k:
            for j in range(k):
                if market.quotas[j] > market.least:
                    count = _relax(market, search, count, k, j, 0.0)
            continue
        room = min(room, distances[node] + max(0.0, reach + offers.opening_prices[node] - market.prices[node]))
        if market.quotas[node] < market.most:
            count = _relax(market, search, count, node, k, 0.0)
        for at in range(offers.targets[node, k]):
            top = _cheapest_move(offers, node, offers.targets[node, at])
            if top > 0:
                count = _relax(market, search, count, node, offers.targets[node, at], offers.keys[top])
    for at in range(settled if found >= 0 else 0):
        market.prices[reached[at]] += distances[found] - distances[reached[at]]
    for at in range(count):
        distances[reached[at]] = np.inf
    return found


@kernel
def pass_on(market: Market, offers: Offers, search: Search, source: int, reach: float, most_rows: int) -> int:
    """Pass up to `most_rows` of a node's excess on, as far as `reach` and the spare nodes allow. Returns how many."""
    k = len(market.quotas)
    for passed in range(most_rows):
        if market.excess[source] <= 0 or offers.nodes[0, _ROW] + k * min(k, len(offers.labels)) >= len(offers.keys):
            return passed
        node = _nearest_shortage(market, offers, search, source, reach)
        if node < 0:
            return passed
        market.excess[source] -= 1
        market.excess[node] += 1
        while node != source:
            giver = search.previous[node]
            if node == k:
                market.quotas[giver] += 1
            elif giver == k:
                market.quotas[node] -= 1
            else:
                row = offers.nodes[offers.heaps[giver, node], _ROW]
                offers.labels[row] = node
                _list_moves(offers, row)
            node = giver
    return most_rows
