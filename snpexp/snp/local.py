"""The local search: one climb at each degree, as a plain optimiser would make."""

import math
from collections.abc import Iterator
from itertools import count

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.snp.compress import compress
from snpexp.snp.hermite import EPSILON
from snpexp.snp.likelihood import across_lanes, in_every_lane
from snpexp.snp.moves import amplitudes, find_roots
from snpexp.snp.newton import VALUE, climb
from snpexp.snp.pool import padded
from snpexp.snp.search import FINE_ERROR, Finalists

NUDGE = 0.01  # the new coefficient at the start; with a zero, the fit below would be stationary
TOLERANCE = 1e-12  # the gain for each point at which a climb stops


def local_search(table: FloatArray) -> Iterator[Finalists]:
    """The one finalist at K = 0, 1, 2, …, for a ``table`` from ``tabulate``."""
    x, weights, n = table[0], table[1], table[2, -1]
    data = across_lanes(x, weights)
    below, floor = np.array([[math.sqrt(1 - EPSILON), 0.0, 1.0]]), -math.inf
    for K in count():
        point = below.copy()
        if K > 0:
            point[0, K] = NUDGE
        value = climb(data, True, point, TOLERANCE * n, math.inf, 0.0)[0, VALUE]
        if not value >= floor:
            point, value = below, floor
        roots = np.r_[-np.inf, x[0], find_roots(x, amplitudes(x, point)), x[-1], np.inf]
        nodes = compress(table, (x[-1] - x[0]) / (K + 4), roots, FINE_ERROR)
        yield Finalists(point, in_every_lane(nodes))
        below, floor = padded(point[0]), value
