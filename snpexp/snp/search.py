"""The search for the highest maximum at each degree, on a standardised sample."""

import math
from collections.abc import Iterator
from itertools import count, cycle, islice
from typing import NamedTuple

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.snp.lanes import WIDTH
from snpexp.snp.moves import new_stream
from snpexp.snp.newton import MAX_ITERATIONS, climb
from snpexp.snp.nodes import Nodes
from snpexp.snp.pool import Pool, best_distinct, normal, padded

REMEMBERED_DEGREES = 4  # a degree's nodes are fine around the roots found at so many below it


class Round(NamedTuple):
    """Batches of starts: mutations of the maxima above, below and at a degree, and slides."""

    above: int = 0
    below: int = 0
    own: int = 0
    slides: int = 0


OPENING = 4  # batches from the degree below, with which a degree begins
FRESH_OPENING = 8  # batches more for rounded data, whose best maxima resemble none below them
HANDING_DOWN = Round(above=2)
FIRST_SETTLING = Round(above=2, own=2, slides=1)
LATER_SETTLING = Round(above=2, below=1, own=2, slides=2)

# Nearly all misses are at degrees whose best maximum few independent starts have reached.
CONFIRMED = 10  # with so many, a degree is settled by one round without progress
BEYOND_DOUBT = 20  # and with so many, by none
PATIENCE = 3  # otherwise it is settled by so many rounds in a row without progress
MAX_ROUNDS = 15

# Where the likelihood is rough, a new kind of maximum looks poor until several rounds have moved
# its roots to good gaps. Challengers, each a pool of its own, get that time apart from the best.
CHALLENGERS_PER_ROOT_N = 0.06  # for roots have more gaps to choose from as n grows
MAX_CHALLENGERS = 20
CHALLENGERS_PARENTS = (1, -1, 2, 0)  # the degrees, from K, whose maxima they begin with in turn
CHALLENGERS_PATIENCE, CLOSE_BEHIND = 2, 3.0  # idle rounds, if it is this close; otherwise one
ENOUGH_TIES = 2  # challengers that end at the best maximum, after which no more are tried
TIE = 0.2  # about the error of a log-likelihood on the nodes
NEAR_MISS = 1.0  # a challenger this far behind on its own nodes may yet win on the pool's

# Amounts of log-likelihood, for the ranking:
RIVAL_MARGIN = 3.5  # leaving out one point seldom makes a lower maximum than this the best
FINE_TOLERANCE = 1e-5
FLOOR_MARGIN = 0.5  # the fit below is a finalist if the pool's best leads it by less


class Finalists(NamedTuple):
    """The best maxima of one degree, best first, with the nodes that they were ranked on."""

    points: FloatArray
    data: FloatArray


def search(table: FloatArray, effort: int) -> Iterator[Finalists]:
    """The finalists at K = 0, 1, 2, …, for a ``table`` from ``tabulate``.

    Degree K is settled once K + 2 has been opened, and never later, so the highest degree that is
    asked for plays no part. ``effort`` multiplies the starts, and each effort draws different ones.
    """
    pools = [Pool(Nodes(table, 0, []), new_stream(effort, 0))]
    finalists, value = rank(pools[0].nodes, normal(0))
    yield finalists
    pools.append(open_degree(pools, effort))
    pools.append(open_degree(pools, effort))
    explore(pools, 1, HANDING_DOWN, effort)
    for K in count(1):
        pools.append(open_degree(pools, effort))
        explore(pools, K + 1, HANDING_DOWN, effort)
        pool = pools[K]
        settle(pools, K, effort)
        if pool.nodes.roughness > 1:
            challenge(pools, K, effort)
        contenders = pool.points[pool.values >= pool.values[0] - RIVAL_MARGIN]
        if value > pool.values[0] - FLOOR_MARGIN:
            contenders = np.concatenate((contenders, padded(finalists.points[0])))
        finalists, value = rank(pool.nodes, contenders)
        yield finalists


def open_degree(pools: list[Pool], effort: int) -> Pool:
    """The pool of the next degree, after its first climbs from the one below."""
    below, table = pools[-1], pools[-1].nodes.table
    roots = [found for pool in pools[-REMEMBERED_DEGREES:] for found in pool.roots]
    pool = Pool(Nodes(table, len(pools), roots), new_stream(effort, len(pools)))
    starts = [padded(below.points[0]), pool.mutations(below, effort * OPENING)]
    if table.shape[1] < pool.nodes.n / 2:  # most values are ties
        starts.append(pool.mutations(below, effort * FRESH_OPENING, fresh_share=1.0))
    pool.climb_from(starts)
    return pool


def explore(pools: list[Pool], K: int, batches: Round, effort: int) -> bool:
    """One round of climbs at degree ``K``; say whether its best maximum rose."""
    pool = pools[K]
    from_above = pool.mutations(pools[K + 1], effort * batches.above)
    from_below = pool.mutations(pools[K - 1], effort * batches.below)
    own = pool.mutations(pool, effort * batches.own), pool.slides(effort * batches.slides)
    return pool.climb_from((from_above, from_below), own)


def settle(pools: list[Pool], K: int, effort: int) -> None:
    """Explore degree ``K`` until its best maximum is confirmed, or no longer rises."""
    pool, idle_rounds = pools[K], 0
    for number in range(MAX_ROUNDS):
        enough = effort * pool.nodes.roughness * (CONFIRMED if idle_rounds else BEYOND_DOUBT)
        if pool.confirmations >= enough or idle_rounds == PATIENCE:
            return
        rose = explore(pools, K, LATER_SETTLING if number else FIRST_SETTLING, effort)
        idle_rounds = 0 if rose else idle_rounds + 1


def challenge(pools: list[Pool], K: int, effort: int) -> None:
    """Let independent pools at degree ``K`` evolve, and take over any better maximum from them."""
    pool, ties = pools[K], 0
    challengers = min(int(CHALLENGERS_PER_ROOT_N * math.sqrt(pool.nodes.n)), MAX_CHALLENGERS)
    for offset in islice(cycle(CHALLENGERS_PARENTS), effort * challengers):
        challenger = evolve(pool, pools[K + offset])
        shortfall = pool.values[0] - challenger.values[0]
        if shortfall < NEAR_MISS and pool.adopt(challenger.points[:1]):
            ties = 0
        elif shortfall < TIE:
            ties += 1
        if ties == effort * ENOUGH_TIES:
            return


def evolve(pool: Pool, parents: Pool) -> Pool:
    """A challenger to ``pool``: mutations of ``parents``, improved until they no longer rise."""
    nodes = Nodes(pool.nodes.table, pool.K, [parents.nodes.find_roots(parents.points)])
    challenger, idle_rounds = Pool(nodes, pool.stream), 0
    challenger.climb_from([challenger.mutations(parents, 1)])
    for _ in range(MAX_ROUNDS):
        rose = challenger.climb_from(
            [], [challenger.mutations(challenger, 1), challenger.slides(1)]
        )
        idle_rounds = 0 if rose else idle_rounds + 1
        close = challenger.values[0] > pool.values[0] - CLOSE_BEHIND
        if idle_rounds >= (CHALLENGERS_PATIENCE if close else 1):
            break
    return challenger


def rank(nodes: Nodes, points: FloatArray) -> tuple[Finalists, float]:
    """Climb from ``points`` in double precision on fine nodes; also return the highest value."""
    data = nodes.fine_data()
    outcomes = climb(
        data, points, FINE_TOLERANCE, RIVAL_MARGIN, -math.inf, MAX_ITERATIONS, False, False
    )
    values, gains, _ = outcomes.T.copy()
    highest = values.max()
    values[(gains > FINE_TOLERANCE) & (values < highest)] = -math.inf  # given up on the way
    return Finalists(points[best_distinct(points, values, WIDTH, 0.0)], data), highest
