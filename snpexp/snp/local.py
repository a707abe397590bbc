"""The local search: one climb at each degree, as a plain optimiser would make."""

import math
from collections.abc import Iterator
from itertools import count

from snpexp.arrays import FloatArray
from snpexp.snp.likelihood import across_lanes
from snpexp.snp.moves import amplitudes, find_roots
from snpexp.snp.newton import VALUE, climb_alone
from snpexp.snp.nodes import Nodes
from snpexp.snp.pool import normal, padded
from snpexp.snp.search import Finalists

NUDGE = 0.01  # the new coefficient at the start; with a zero, the fit below would be stationary
TOLERANCE = 1e-12  # the gain for each point at which a climb stops


def local_search(table: FloatArray) -> Iterator[Finalists]:
    """The one finalist at K = 0, 1, 2, …, for a ``table`` from ``tabulate``."""
    x, weights, n = table[0], table[1], table[2, -1]
    data = across_lanes(x, weights)
    below, floor = normal(0), -math.inf
    for K in count():
        point = below.copy()
        if K > 0:
            point[0, K] = NUDGE
        value = climb_alone(data, point, TOLERANCE * n, exact=False)[VALUE]
        if not value >= floor:
            point, value = below, floor
        roots = find_roots(x, amplitudes(x, point))
        yield Finalists(point, Nodes(table, K, [roots]).fine_data())
        below, floor = padded(point[0]), value
