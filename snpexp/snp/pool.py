"""The best distinct local maxima known at one degree, and the starts that look for better."""

import math
from collections.abc import Sequence

import numpy as np

from snpexp.arrays import FloatArray, IntArray
from snpexp.compiled import entry
from snpexp.snp.hermite import EPSILON
from snpexp.snp.lanes import WIDEST
from snpexp.snp.moves import Stream, amplitudes, propose
from snpexp.snp.newton import VALUE, climb, ripple
from snpexp.snp.nodes import Nodes
from snpexp.snp.signs import project

# Amounts of log-likelihood:
TOLERANCE = 0.03  # a climb stops when it promises less
MARGIN = 2.0  # or when it cannot come this close to the best
PROGRESS = 0.1  # maxima nearer than this count as equally high
SENIORITY = 0.02  # a known maximum keeps its place against a repeat that is this little higher
CROWDING_PENALTY = 3.0  # for each step of roughness; see `best_distinct`
UNJUDGED = -1e300  # the value of a point from which no climb has succeeded

# Distances in (μ, σ), in ripples:
SAME_PLACE = 0.5  # equally high maxima this near are one
NEIGHBOURHOOD = 3.0  # maxima this near are mostly variants of one, with a root in another gap

SIZE = 8  # larger pools spread the starts over parents that do not deserve them
LEADERS = 4  # the nodes are refined around the roots of this many maxima
MAX_REFINEMENTS = 4  # of the nodes, after one round of climbs
ITERATIONS = 20  # nearly every climb that wins takes fewer
FRESH_SHARE = 0.15  # of mutations, that owe nothing to a parent
EXTRA_RUNS = 20  # of signs, beyond the K changes that P can have; with half, misses doubled
FLIPS = 4  # of stretches of those runs; more found no better maxima


@entry
def best_distinct(points: FloatArray, values: FloatArray, size: int, penalty: float) -> IntArray:
    """The rows of at most ``size`` of the highest maxima, best first, without repeats.

    A maximum counts as lower by ``penalty`` for each better one in its neighbourhood, so that
    variants of one maximum do not crowd out all others.
    """
    K, merits = points.shape[1] - 3, np.empty(values.size)
    for row in range(values.size):
        merits[row] = values[row]
    shift_unit, stretch_unit = ripple(K)
    rows = np.empty(size, np.int64)
    for count in range(size):
        best, top = -1, -math.inf
        for row in range(values.size):
            if merits[row] > top:
                best, top = row, merits[row]
        if best < 0:
            return rows[:count]
        rows[count], mu, sigma = best, points[best, K + 1], points[best, K + 2]
        for row in range(values.size):
            shift, stretch = (points[row, K + 1] - mu) / sigma, points[row, K + 2] / sigma - 1
            distance = abs(shift) / shift_unit + abs(stretch) / stretch_unit
            if distance < SAME_PLACE and abs(values[row] - values[best]) < PROGRESS:
                merits[row] = -math.inf
            elif distance < NEIGHBOURHOOD:
                merits[row] -= penalty
    return rows


def normal(K: int) -> FloatArray:
    """The standard normal density as a point of degree ``K``, in one row."""
    point = np.zeros((1, K + 3))
    point[0, 0], point[0, -1] = math.sqrt(1 - EPSILON), 1.0
    return point


def padded(point: FloatArray) -> FloatArray:
    """The same density as a point of the next degree, in one row."""
    return np.concatenate((point[:-2], [0.0], point[-2:]))[np.newaxis]


class Pool:
    """``points`` holds the maxima, best first, and ``values`` their log-likelihoods.

    ``roots`` lists where the leading maxima have had roots among the data. ``confirmations`` counts
    the independent starts that have reached the best.
    """

    def __init__(self, nodes: Nodes, stream: Stream) -> None:
        """Hold the normal density until a climb has found a maximum."""
        self.nodes, self.K, self.stream = nodes, nodes.K, stream
        self.points, self.values = normal(self.K), np.array([UNJUDGED])
        self.roots: list[FloatArray] = []
        self.confirmations = 0

    def mutations(
        self, parents: "Pool", batches: int, fresh_share: float = FRESH_SHARE
    ) -> FloatArray:
        """Starts at this degree, made from the maxima of ``parents`` at any degree."""
        return self._starts(parents, batches, False, fresh_share)

    def slides(self, batches: int) -> FloatArray:
        """Starts made from this pool's maxima, each with one root moved."""
        return self._starts(self, batches if self.roots else 0, True, 0.0)

    def climb_from(self, independent: Sequence[FloatArray], own: Sequence[FloatArray] = ()) -> bool:
        """Climb from all these starts, and say whether the best maximum rose.

        The ``own`` starts descend from this pool, so they confirm nothing by returning to it.
        """
        before, known = self.values[0], self.points[:LEADERS]
        reached, new_leaders = self._admit(np.concatenate((*independent, *own)), MARGIN)
        # Nodes flatter a root that falls inside a cell, so such cells are split and all re-judged.
        for _ in range(MAX_REFINEMENTS):
            if not self._refine_around(new_leaders):
                break
            judged, new_leaders = self._judge_again(known)
            before = judged[0]
        rose = bool(self.values[0] > before + PROGRESS)
        if rose:
            self.confirmations = 0
        shortfalls = abs(self.values[0] - reached[: sum(map(len, independent))])
        self.confirmations += int(np.count_nonzero(shortfalls < PROGRESS))
        return rose

    def adopt(self, points: FloatArray) -> bool:
        """Take in maxima that were found on other nodes, and say whether the best rose."""
        before = self.values[0]
        self._refine_around(points)
        self._judge_again(points)
        return bool(self.values[0] > before + PROGRESS)

    def _starts(self, parents: "Pool", batches: int, slide: bool, fresh_share: float) -> FloatArray:
        x, pilot = self.nodes.x, self.nodes.pilot
        starts = np.zeros((self.nodes.roughness * batches * WIDEST, self.K + 3))
        if batches:
            shapes = amplitudes(x, parents.points)
            targets = propose(
                self.stream, x, pilot, shapes, parents.points, slide, fresh_share, starts
            )
            runs, flips = (1, 0) if slide else (min(x.size, self.K + EXTRA_RUNS), FLIPS)
            project(self.nodes.data, targets, runs, flips, starts)
        return starts

    def _admit(self, starts: FloatArray, margin: float) -> tuple[FloatArray, FloatArray]:
        """Climb, keep the best of old and new, and return the values reached and new leaders."""
        known = self.values
        outcomes = climb(
            self.nodes.data, starts, TOLERANCE, margin, known[0], ITERATIONS, False, False
        )
        points, reached = np.concatenate((self.points, starts)), outcomes[:, VALUE]
        penalty = CROWDING_PENALTY * (self.nodes.roughness - 1)
        rows = best_distinct(points, np.concatenate((known + SENIORITY, reached)), SIZE, penalty)
        self.points, self.values = points[rows], np.concatenate((known, reached))[rows]
        leaders = rows[:LEADERS]
        return reached, points[leaders[leaders >= known.size]]

    def _judge_again(self, others: FloatArray) -> tuple[FloatArray, FloatArray]:
        """``_admit`` for ``others`` and then the pool's own maxima, whose values are outdated."""
        contenders = np.concatenate((others, self.points))
        self.points, self.values = self.points[:1], np.array([UNJUDGED])
        return self._admit(contenders, math.inf)

    def _refine_around(self, points: FloatArray) -> bool:
        """Note the roots of ``points``, and say whether that changed the nodes."""
        if not points.size:
            return False
        roots = self.nodes.find_roots(points)
        if not roots.size:
            return False
        self.roots.append(roots)
        return self.nodes.refine(roots)
