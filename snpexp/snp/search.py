"""The search for the highest maximum at each degree, on a standardised sample."""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.snp.hermite import EPSILON
from snpexp.snp.lanes import WIDTH
from snpexp.snp.likelihood import in_every_lane
from snpexp.snp.newton import climb
from snpexp.snp.pool import MARGIN, Pool, best_distinct, padded

LOOK_AHEAD = 2  # degrees explored above one before it is settled; fixed, so max_K plays no part
UP, DOWN, OWN, SLIDES = 14, 8, 8, 6  # batches of starts in a round of each kind
FRESH = 32  # and in the extra round for rounded data
MAX_ROUNDS = 8  # a degree is settled by the first round without progress, or by this one
FINE_ERROR = 0.02  # the bound for `compress` when the finalists are ranked
FINE_TOLERANCE = 1e-5


class Finalists(NamedTuple):
    """The best maxima of one degree, best first, with the nodes that they were ranked on."""

    points: FloatArray
    data: FloatArray


def search(table: FloatArray, effort: int) -> Iterator[Finalists]:
    """The finalists at K = 0, 1, 2, …, for a ``table`` from ``tabulate``.

    ``effort`` multiplies the number of starts, and each effort draws different ones.
    """
    normal = np.array([[math.sqrt(1 - EPSILON), 0.0, 1.0]])
    pools = [Pool(table, normal, np.empty(0), effort)]
    finalists = rank(pools[0], normal)
    yield finalists
    rounded = table.shape[1] < table[2, -1] / 2  # most values are ties
    for top in count(1):
        below = pools[-1]
        pools.append(Pool(table, padded(below.points[0]), below.roots, effort))
        pools[top].explore(below, effort * UP)
        if rounded:
            pools[top].explore(below, effort * FRESH, fresh_share=1.0)
        K = top - LOOK_AHEAD
        for lower in range(top - 1, max(K - 1, 0), -1):
            pools[lower].explore(pools[lower + 1], effort * DOWN)
        if K > 0:
            pool = pools[K]
            for _ in range(MAX_ROUNDS):
                if not pool.explore(pool, effort * OWN) | pool.slide(effort * SLIDES):
                    break
            finalists = rank(pool, padded(finalists.points[0]))
            yield finalists


def rank(pool: Pool, floor: FloatArray) -> Finalists:
    """Climb from the pool's maxima and from ``floor`` on nodes fine enough to tell them apart."""
    data = in_every_lane(pool.nodes(FINE_ERROR))
    points = np.concatenate((pool.points, floor))
    values, gains, _ = climb(data, False, points, FINE_TOLERANCE, MARGIN, -math.inf).T.copy()
    values[(gains > FINE_TOLERANCE) & (values < values.max())] = -math.inf  # given up on the way
    return Finalists(points[best_distinct(points, values, WIDTH)], data)
