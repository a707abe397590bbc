"""Confidence intervals that follow the model's curvature, as those of a likelihood ratio do.

An estimate ± 1.96 standard errors covers too seldom where a parameter acts unevenly, as degrees of
freedom do. Here each end is the value at which the simulated model, with its other parameters
adjusted, lies 1.96 standard errors from the fitted one.
"""

import math

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.emm.result import QUANTILE
from snpexp.emm.search import Solution
from snpexp.emm.simulator import NoDraws

MAX_TRIALS = 12  # for one end; one is enough where the model is nearly linear
CLOSE = 1.15  # a distance within this factor of the wanted one is only rescaled
ADJUSTED = 0.5  # the others' misfit, as a share of the wanted distance, at which a trial counts
MAX_STRETCH = 3.0  # of the step from one trial to the next
UNBOUNDED = 50  # an end beyond this many of the linear model's half-widths is infinite
# With this share of the tested model in the variance, and the rest the fitted model's, a distance
# matches the likelihood ratio's to second order.
TESTED_SHARE = 2 / 3


def stretches(solution: Solution, variance: float) -> FloatArray:
    """The lower and upper margins of the 95% intervals, over 1.96 standard errors.

    The shape is (2, parameters). An end that could not be found is NaN.
    """
    surface = _Surface(solution, QUANTILE * math.sqrt(variance))
    count = solution.point.size
    return np.array([[surface.stretch(j, side) for j in range(count)] for side in (-1, 1)])


class _Surface:
    """The fitted part of the residuals about the estimate, in units of the ``wanted`` distance."""

    def __init__(self, solution: Solution, wanted: float) -> None:
        end, (axes, changes), _, _ = solution.descent
        self.solution, self.estimate, self.wanted = solution, solution.point, wanted
        self.tangents, triangle = np.linalg.qr(changes)
        self.moves = wanted * axes @ np.linalg.inv(triangle)  # for a unit along each tangent
        self.centre = solution.residuals(end) + changes @ np.linalg.solve(axes, self.estimate - end)

    def stretch(self, j: int, side: int) -> float:
        margin = np.linalg.norm(self.moves[j])
        direction = side * self.moves[j] / margin
        offset = self.moves @ direction
        last, inside, outside = np.zeros(offset.size), 0.0, math.inf
        for _ in range(MAX_TRIALS):
            try:
                distance, misfit = self._measure(offset, direction)
            except NoDraws:
                offset = (offset + last) / 2
                continue
            last, stretch = offset, abs(offset[j]) / margin
            offset = offset - self.moves @ misfit  # which leaves parameter j as it is
            if np.linalg.norm(misfit) > ADJUSTED:
                continue
            if 1 / CLOSE < distance < CLOSE:
                return float(stretch / distance)
            if distance > 1:
                outside = stretch
            elif (inside := stretch) > UNBOUNDED:
                return math.inf
            # The next trial takes the distance to be stretch / (1 + c · stretch), for some c.
            distance = max(distance, 1 / MAX_STRETCH)
            guess = 1 / max(1 + 1 / stretch - 1 / distance, 1 / (MAX_STRETCH * stretch))
            if not inside < guess < outside:
                guess = (inside + min(outside, MAX_STRETCH * stretch)) / 2
            offset = offset / distance
            offset[j] = side * margin * guess
        if outside < math.inf:
            return outside
        return inside if inside > 1 else math.nan

    def _measure(self, offset: FloatArray, direction: FloatArray) -> tuple[float, FloatArray]:
        """How far the model at ``offset`` lies along ``direction``, and how far to its side."""
        point = self.estimate + offset
        position = (self.solution.residuals(point) - self.centre) @ self.tangents / self.wanted
        along = position @ direction
        values = self.solution.table @ (self.tangents @ direction)
        masses = self.solution.masses(point)
        tested = masses @ (values - masses @ values) ** 2
        spread = math.sqrt(TESTED_SHARE * tested + 1 - TESTED_SHARE)
        return float(along / spread), position - along * direction
