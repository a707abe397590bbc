"""From a poor start to a model that overlaps the data.

Bounded conditions are flat where the draws miss the data, so this first stage matches location,
spread and quantiles instead. Those point the way from any distance.
"""

from functools import partial

import numpy as np
from scipy.special import ndtr

from snpexp.arrays import FloatArray
from snpexp.emm.descent import Descent, descend
from snpexp.emm.secants import Residuals, Secants, along_parameters
from snpexp.emm.simulator import NoDraws, Simulator

DRAWS = 8000
EDGES = ndtr(np.linspace(-2.5, 2.5, 21))  # of the blocks of sorted values whose means are compared
FIRST_STEP = 0.1  # as a share of the start, or by itself where that is zero


class Profile:
    """A sample's location, spread and standardised quantiles. None depends on its extremes."""

    def __init__(self, sample: FloatArray) -> None:
        ordered = np.sort(sample)
        low, high = ordered.size // 50, -1 - ordered.size // 50
        inner = np.clip(ordered, ordered[low], ordered[high])
        self.location = inner.mean()
        self.spread = np.abs(inner - self.location).mean()
        sums = np.append(0, np.arcsinh((ordered - self.location) / self.spread).cumsum())
        at_edges = np.interp(EDGES * ordered.size, np.arange(sums.size), sums) / ordered.size
        self.shape = np.diff(at_edges) / np.sqrt(np.diff(EDGES))

    def minus(self, other: "Profile") -> FloatArray:
        shift = (self.location - other.location) / np.hypot(self.spread, other.spread)
        stretch = np.log(self.spread / other.spread)
        return np.concatenate([[np.arcsinh(shift), stretch], self.shape - other.shape])


class Approach:
    """Brings the model near the sample ``x``, from any number of starts."""

    def __init__(self, x: FloatArray, simulator: Simulator) -> None:
        self.simulator = simulator
        self.data = Profile(x)
        self.known: dict[bytes, FloatArray] = {}
        self.residuals = Residuals(self._difference, count=2, draws=DRAWS)

    def __call__(self, start: FloatArray) -> Descent:
        measure = partial(along_parameters, self.residuals)
        return descend(self.residuals, measure, start, self.secants(start).axes, floor=DRAWS**-0.5)

    def secants(self, start: FloatArray) -> Secants:
        """Steps in each parameter that have a like effect, whatever its units."""
        guess = np.diag(FIRST_STEP * np.where(start == 0, 1, np.abs(start)))
        return along_parameters(self.residuals, start, guess)

    def _difference(self, point: FloatArray, draws: int) -> FloatArray:
        if (key := point.tobytes()) not in self.known:
            with np.errstate(all="ignore"):
                self.known[key] = Profile(self.simulator.draw(point, draws)).minus(self.data)
        if not np.isfinite(self.known[key]).all():
            raise NoDraws(
                f"the draws have no usable spread at {self.simulator.describe(point)}. "
                "Choose another start."
            )
        return self.known[key]
