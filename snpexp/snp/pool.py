"""The best distinct local maxima known at one degree, on nodes that adapt to them."""

import math

import numpy as np

from snpexp.arrays import FloatArray, IntArray
from snpexp.compiled import entry
from snpexp.snp.compress import compress
from snpexp.snp.lanes import WIDTH
from snpexp.snp.likelihood import in_every_lane
from snpexp.snp.moves import amplitudes, find_roots, pilot_amplitude, propose
from snpexp.snp.newton import VALUE, climb, ripple
from snpexp.snp.signs import project

# Amounts of log-likelihood, for scouting:
CELL_ERROR = 2.0  # the bound that `compress` is given; a cell's real error is mostly far below it
TOLERANCE = 0.01  # a climb stops when it promises less
MARGIN = 3.0  # or when it cannot come this close to the best
PROGRESS = 0.1  # maxima nearer than this count as equally high

SIZE = 12  # larger pools spread the starts over parents that do not deserve them
LEADERS = 6  # the nodes are refined around the roots of this many maxima
FRESH_SHARE = 0.15  # of starts, that owe nothing to a parent
MAX_REFINEMENTS = 4
MAX_ROUGHNESS = 4  # a rough likelihood gets up to this many times the starts, and longer climbs


@entry
def best_distinct(points: FloatArray, values: FloatArray, size: int) -> IntArray:
    """The rows of at most ``size`` of the highest maxima, best first, without repeats."""
    K, left = points.shape[1] - 3, values.copy()
    shift_unit, stretch_unit = ripple(K)
    rows = np.empty(size, np.int64)
    for count in range(size):
        best, top = -1, -math.inf
        for row in range(left.size):
            if left[row] > top:
                best, top = row, left[row]
        if best < 0:
            return rows[:count]
        rows[count], mu, sigma = best, points[best, K + 1], points[best, K + 2]
        for row in range(left.size):
            shift, stretch = (points[row, K + 1] - mu) / sigma, points[row, K + 2] / sigma - 1
            near = abs(shift) / shift_unit + abs(stretch) / stretch_unit < 0.5
            if near and left[row] > top - PROGRESS:
                left[row] = -math.inf
    return rows


def padded(point: FloatArray) -> FloatArray:
    """The same density as a point of the next degree, in one row."""
    return np.concatenate((point[:-2], [0.0], point[-2:]))[np.newaxis]


class Pool:
    """``points`` holds the maxima, best first, and ``values`` their log-likelihoods."""

    def __init__(self, table: FloatArray, start: FloatArray, roots: FloatArray, seed: int) -> None:
        """Begin with the one row of ``start``, on nodes that are refined around ``roots``."""
        self.table, self.K = table, start.shape[1] - 3
        self.smooth = (table[0, -1] - table[0, 0]) / (self.K + 4)  # about the finest ripple of P
        self.stream = np.array([seed * 1000 + self.K], np.uint64)
        # Roots are also likely at the edges of the data, and of any cluster in them.
        x = table[0]
        gaps = np.flatnonzero(x[1:] - x[:-1] > self.smooth / 2)
        edges = np.concatenate(([-np.inf, x[0], x[-1], np.inf], x[gaps], x[gaps + 1]))
        self.likely_roots, self.roots = np.concatenate((edges, roots)), np.empty(0)
        self._use(self.nodes(CELL_ERROR))
        self.points, self.values = start[:0], np.empty(0)
        self._keep(start, MARGIN)

    def nodes(self, error: float) -> FloatArray:
        roots = np.sort(np.concatenate((self.likely_roots, self.roots)))
        return compress(self.table, self.smooth, roots, error)

    def explore(self, parents: "Pool", batches: int, fresh_share: float = FRESH_SHARE) -> bool:
        """Climb from mutations of the maxima of ``parents``; say whether the best rose."""
        runs = min(self.x.size, 20 + self.K)  # a few more than P can have changes of sign
        return self._try(parents, batches, False, fresh_share, runs)

    def slide(self, batches: int) -> bool:
        """Climb from this pool's maxima, each with a root moved; say whether the best rose."""
        return self.roots.size > 0 and self._try(self, batches, True, 0.0, 1)

    def _use(self, nodes: FloatArray) -> None:
        self.x, self.data = nodes[0], in_every_lane(nodes)
        self.pilot = pilot_amplitude(nodes, self.smooth / 5)
        self.roughness = min(1 + max(self._crowding(), self._ties()), MAX_ROUGHNESS)

    def _crowding(self) -> int:
        """Many more nodes than usual mean roots among dense data, with many gaps to choose from."""
        return self.x.size // (60 + 4 * self.K)

    def _ties(self) -> int:
        """P can ripple in step with a few much repeated values, at high and narrow maxima."""
        distinct, n = self.table.shape[1], self.table[2, -1]
        return int(n / distinct) // 15 if distinct < 20 + 3 * self.K else 0

    def _try(self, source: "Pool", batches: int, slide: bool, fresh: float, runs: int) -> bool:
        starts, known = np.zeros((self.roughness * batches * WIDTH, self.K + 3)), self.points
        parents = amplitudes(self.x, source.points)
        targets = propose(
            self.stream, self.x, self.pilot, parents, source.points, slide, fresh, starts
        )
        project(self.data, targets, runs, starts)
        before = self.values[0]
        self._keep(starts, MARGIN * self.roughness**3)
        # Nodes flatter a root that falls inside a cell, so such cells are split and all re-judged.
        for _ in range(MAX_REFINEMENTS):
            roots = find_roots(self.x, amplitudes(self.x, self.points[:LEADERS]))
            self.roots = np.concatenate((self.roots, roots))
            nodes = self.nodes(CELL_ERROR)
            if nodes.shape[1] == self.x.size:
                break
            self._use(nodes)
            contenders = np.concatenate((known[: WIDTH // 2], self.points))
            self.points, self.values = self.points[:0], self.values[:0]
            before = self._keep(contenders, math.inf)[0]
        return bool(self.values[0] > before + PROGRESS)

    def _keep(self, starts: FloatArray, margin: float) -> FloatArray:
        """Climb from ``starts``, keep the best of old and new, and return the values reached."""
        best = self.values[0] if self.values.size else -math.inf
        reached = climb(self.data, False, starts, TOLERANCE, margin, best)[:, VALUE]
        points, values = (
            np.concatenate((self.points, starts)),
            np.concatenate((self.values, reached)),
        )
        rows = best_distinct(points, values, SIZE)
        self.points, self.values = points[rows], values[rows]
        return reached
