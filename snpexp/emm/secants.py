"""Slopes of simulated residuals, from steps that are long enough to stand out from their noise.

Common random numbers do not make a simulator smooth: a mixture's draws jump between components, and
rejection sampling shifts every later random number. Such a simulator has no useful derivative, so
each step here is sized by its effect on the residuals. That also frees it of the parameters' units.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.emm.simulator import NoDraws

SIGNAL = 14  # a step should change the residuals by this over √draws: a slope is then good to 5%
MAX_CHANGE = 0.5  # beyond this the residuals are far from linear
MAX_GROWTH = 30  # of an axis in one pass
MAX_PASSES = 6  # over the principal axes; one or two are usual
MAX_RESCALINGS = 12  # of one parameter's step, which can so grow by 17 powers of ten
# Lengths tried for a step that is too long. It takes many to cross a plateau and stop short of an
# edge, as from 10,000 degrees of freedom down to 10.
MAX_TRIALS = 18
BAND = 1.5  # the factor by which a step's effect may miss its target


@dataclass(frozen=True)
class Residuals:
    """A vector whose squared length is to be least, and the draws that it is simulated from.

    Each of its ``count`` independent elements has a noise of about 1/√``draws``.
    """

    function: Callable[[FloatArray, int], FloatArray]
    count: int
    draws: int

    def __call__(self, point: FloatArray) -> FloatArray:
        return self.function(point, self.draws)

    def at(self, point: FloatArray) -> FloatArray:
        """The residuals, which are infinite where the simulator fails."""
        try:
            return self(point)
        except NoDraws:
            return np.array([math.inf])

    def cost(self, point: FloatArray) -> float:
        return float(np.square(self.at(point)).sum())

    def distance(self, point: FloatArray, other: FloatArray) -> float:
        """How far the residuals at ``other`` lie from those at ``point``, where they exist."""
        return float(np.linalg.norm(self.at(other) - self(point)))

    @property
    def target(self) -> float:
        """The change that a step should make."""
        return SIGNAL / math.sqrt(self.draws)

    @property
    def noise(self) -> float:
        """A distance that chance seldom exceeds, between two simulations of one distribution."""
        return (math.sqrt(self.count) + 2.5) * math.sqrt(2 / self.draws)


class Secants(NamedTuple):
    """The linear model: a move by ``axes @ u`` changes the residuals by ``changes @ u``."""

    axes: FloatArray
    changes: FloatArray

    @property
    def extents(self) -> FloatArray:
        """How far the axes reach in each parameter."""
        return np.linalg.norm(self.axes, axis=1)

    def split(self, floor: float) -> tuple["Secants", "Secants"]:
        """The directions whose change exceeds ``floor``, and the rest."""
        _, sizes, directions = np.linalg.svd(self.changes, full_matrices=False)
        return self.within(directions[sizes > floor].T), self.within(directions[sizes <= floor].T)

    def within(self, directions: FloatArray) -> "Secants":
        return Secants(self.axes @ directions, self.changes @ directions)


def along_parameters(residuals: Residuals, point: FloatArray, axes: FloatArray) -> Secants:
    """Secants that move one parameter each. A parameter without effect gets a change of zero."""
    found = Secants(axes.copy(), np.zeros((residuals(point).size, point.size)))
    for j, axis in enumerate(axes.T):
        for _ in range(MAX_RESCALINGS):
            step, change, limited = _secant(residuals, point, axis)
            size = float(np.linalg.norm(change))
            if limited or size > residuals.target / BAND:
                found.axes[:, j], found.changes[:, j] = step, change
                break
            axis = step * residuals.target / max(size, residuals.target / MAX_GROWTH)
    return found


def along_principal_axes(residuals: Residuals, point: FloatArray, axes: FloatArray) -> Secants:
    """Secants whose changes are orthogonal and of the target's size, as far as the model allows.

    Parameters that nearly offset each other then move together, and by enough to show what is left.
    """
    target, passes = residuals.target, []
    for _ in range(MAX_PASSES):
        steps, changes, limited = zip(*(_secant(residuals, point, a) for a in axes.T), strict=True)
        found = Secants(np.column_stack(steps), np.column_stack(changes))
        triangle = np.linalg.qr(found.changes).R
        own = np.abs(np.diag(triangle))  # the part of each change that earlier axes cannot make
        shared = np.linalg.norm(np.triu(triangle, 1), axis=0)
        sized = ((own > target / BAND) | np.array(limited)) & (own < target * BAND)
        if sized.all() and (shared < target).all():
            return found
        passes.append((min(float(np.linalg.norm(triangle, -2)), target / BAND), found))
        axes = orthogonal_axes(found, target)
    # The axes have not settled, so take the latest of those whose weakest direction is clearest.
    return max(reversed(passes), key=lambda scored: scored[0])[1]


def orthogonal_axes(secants: Secants, target: float) -> FloatArray:
    """The axes whose changes the linear model expects to be orthogonal, and of size ``target``."""
    ridge = np.eye(secants.axes.shape[1]) * target / MAX_GROWTH
    triangle = np.linalg.qr(np.vstack([secants.changes, ridge])).R
    return target * np.linalg.solve(triangle.T, secants.axes.T).T


def _secant(
    residuals: Residuals, point: FloatArray, axis: FloatArray
) -> tuple[FloatArray, FloatArray, bool]:
    """Half a chord through ``point``, half the change along it, and whether it can be no longer."""
    ahead, behind = _reach(residuals, point, axis), _reach(residuals, point, -axis)
    ends = point + ahead * axis, point - behind * axis
    felt = [residuals.distance(point, end) > residuals.target for end in ends]
    if felt[behind < ahead]:  # the shorter side tells, so match it and let the curvature cancel
        ahead = behind = min(ahead, behind)
    elif any(felt) and ahead != behind:
        # The longer side must not run far out on a plateau, which would flatten the chord.
        side = ahead * axis if felt[0] else -behind * axis
        whole, part = (residuals.distance(point, point + share * side) for share in (1, 1 / 8))
        if whole / 2 + residuals.noise / 2 < part < math.inf:
            return _secant(residuals, point, side / 8)
    change = residuals.at(point + ahead * axis) - residuals.at(point - behind * axis)
    if ahead + behind == 0 or not np.isfinite(change).all():
        return axis, np.zeros_like(residuals(point)), True
    return axis * (ahead + behind) / 2, change / 2, max(ahead, behind) < 1


def _reach(residuals: Residuals, point: FloatArray, axis: FloatArray) -> float:
    """A share of ``axis`` that stays inside the model and changes it by ``MAX_CHANGE`` at most."""
    usable, unusable, share = 0.0, 1.0, 1.0
    for _ in range(MAX_TRIALS):
        change = residuals.distance(point, point + share * axis)
        if change > MAX_CHANGE:
            unusable = share
        elif share == 1 or change > 2 * residuals.target:
            return share
        else:
            usable = share
        # Bisect the logarithm; until a usable share is known, shrink by ever larger factors.
        share = math.sqrt(usable * unusable) if usable else unusable * min(max(unusable, 1e-3), 0.5)
    return usable
