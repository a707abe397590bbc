"""The search for the parameters at which a model's draws meet the conditions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri

from snpexp.arrays import FloatArray
from snpexp.emm.approach import Approach
from snpexp.emm.conditions import Conditions
from snpexp.emm.descent import Descent, descend
from snpexp.emm.secants import Residuals, Secants, along_principal_axes, orthogonal_axes
from snpexp.emm.signs import restore_signs
from snpexp.emm.simulator import NoDraws, Simulator

MIN_PILOT = 10_000  # the fewest draws behind a slope or a weight
PILOT_SHARE = 0.1  # of the draws are enough until the last steps
# The weight comes from a mix of the model and the data. The data's alone would bias the estimates,
# and the model's alone is infinite wherever a wrong model has no mass.
DATA_SHARE = 0.2
ROUNDS = 2  # of weighting by the model
OVERLAP = 1.0  # the pilot's cost up to which a start needs no approach
DOUBT = 0.01  # a first solution with a smaller p-value may be a local minimum
RESTARTS = 8
AGREEMENTS = 4  # restarts that fit as well as the best make more of them needless
SCATTER = 5  # of a restart about the first solution, in axes
CLEARLY_BETTER = 4.0  # the fall in J for which a restart displaces the user's own start


class Solution(NamedTuple):
    """A finished descent, with the conditions as it weighted them."""

    descent: Descent
    residuals: Residuals
    root: FloatArray  # of the covariance that weights the conditions
    table: FloatArray  # the conditions over that root, whose means the residuals compare
    masses: Callable[[FloatArray], FloatArray]  # of the model's draws, at the table's nodes

    @property
    def point(self) -> FloatArray:
        """The estimate: the descent's end, with a last step whose gain noise may hide."""
        end, _, step, outcome = self.descent
        if outcome != "converged":
            return end
        allowed = np.linalg.norm(self.residuals(end)) + self.residuals.noise
        return end + step if self.residuals.cost(end + step) < allowed**2 else end

    @property
    def unidentified(self) -> Secants:
        """The directions in which the conditions change by no more than noise."""
        return self.descent.secants.split(flat(self.residuals))[1]


class Search:
    """One estimation's simulations, each run once, and the stages that use them."""

    def __init__(self, x: FloatArray, conditions: Conditions, simulator: Simulator) -> None:
        self.conditions, self.simulator = conditions, simulator
        self.approach = Approach(x, simulator)
        self.known: dict[tuple[bytes, int], FloatArray] = {}

    def run(self, start: FloatArray, draws: int) -> Solution:
        """A pilot with few draws and the data's weight, and then rounds with the model's."""
        found = self._best_pilot(start, max(MIN_PILOT, round(PILOT_SHARE * draws)))
        for _ in range(ROUNDS):
            secants = found.descent.secants
            point, signs = restore_signs(self.simulator, found.point, secants.extents, start)
            model = self._masses(point, max(draws, MIN_PILOT))
            mixed = (1 - DATA_SHARE) * model + DATA_SHARE * self.conditions.observed
            target = for_slopes(replace(found.residuals, draws=draws)).target
            flips = np.where(point * found.point < 0, -1, 1)
            axes = flips[:, None] * orthogonal_axes(secants, target)
            found = self._solve(self.conditions.root(mixed), draws, signs, point, axes)
            if found.unidentified.axes.size:
                break
        return found

    def _best_pilot(self, start: FloatArray, draws: int) -> Solution:
        """The solution nearest ``start``, unless one from elsewhere is clearly better."""
        variance = 1 / self.conditions.n + 1 / draws
        limit = chdtri(max(self.conditions.count - start.size, 1), DOUBT)

        def misfit(solution: Solution) -> float:
            penalty = 2 * CLEARLY_BETTER if solution.unidentified.axes.size else 0
            return solution.residuals.cost(solution.point) / variance + penalty

        near = self.approach(start)
        best = self._pilot(near.point, near.secants, start, draws)
        if best.residuals.cost(start) < OVERLAP:
            # The approach sees little of the tails, and may have left a good start for a worse fit.
            direct = self._pilot(start, self.approach.secants(start), start, draws)
            if misfit(direct) < misfit(best) + CLEARLY_BETTER:
                best = direct

        rng, agreements = np.random.default_rng(self.simulator.entropy), 0
        for restart in range(RESTARTS):
            sound = misfit(best) < limit and not best.unidentified.axes.size
            if sound or agreements == AGREEMENTS:
                break
            shifts = rng.normal(size=start.size)
            if restart % 2:
                other = start * np.exp(shifts)
            else:
                other = near.point + SCATTER * near.secants.extents * shifts
            try:
                point, secants, _, _ = self.approach(other)
                rival = self._pilot(point, secants, start, draws)
            except NoDraws:
                continue
            if misfit(rival) < misfit(best) - CLEARLY_BETTER:
                best, agreements = rival, 0
            elif misfit(rival) < misfit(best) + CLEARLY_BETTER:
                agreements += 1
        return best

    def _pilot(
        self, point: FloatArray, secants: Secants, start: FloatArray, draws: int
    ) -> Solution:
        point, signs = restore_signs(self.simulator, point, secants.extents, start)
        return self._solve(np.eye(self.conditions.count), draws, signs, point, secants.axes)

    def _solve(
        self, root: FloatArray, draws: int, signs: FloatArray, point: FloatArray, axes: FloatArray
    ) -> Solution:
        """Descend from ``point``, weighting by the covariance that has this ``root``."""

        def measure(point: FloatArray, axes: FloatArray) -> Secants:
            return along_principal_axes(for_slopes(residuals), point, axes)

        table = self.conditions.table @ np.linalg.inv(root)
        residuals = self._residuals(table, draws, signs)
        descent = descend(residuals, measure, point, axes, floor=flat(residuals))
        return Solution(descent, residuals, root, table, partial(self._masses, draws=draws))

    def _residuals(self, table: FloatArray, draws: int, signs: FloatArray) -> Residuals:
        """The means of ``table``'s functions over the model, less those over the data."""

        def function(point: FloatArray, draws: int) -> FloatArray:
            if (point * signs < 0).any():
                raise NoDraws("it repeats with the opposite sign")
            return (self._masses(point, draws) - self.conditions.observed) @ table

        return Residuals(function, table.shape[1], draws)

    def _masses(self, point: FloatArray, draws: int) -> FloatArray:
        if (key := (point.tobytes(), draws)) not in self.known:
            self.known[key] = self.conditions.masses(self.simulator.batches(point, draws))
        return self.known[key]


def flat(residuals: Residuals) -> float:
    """The change along an axis, which is half a chord, that noise alone can give."""
    return for_slopes(residuals).noise / 2


def for_slopes(residuals: Residuals) -> Residuals:
    return replace(residuals, draws=max(residuals.draws, MIN_PILOT))
