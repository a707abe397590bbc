"""Distances between an estimate and the true density.

Every integrand here vanishes with the estimate f̂, so the truth's far tails and poles need no
nodes of their own:

    ∫(f̂ − f)² = ∫f̂(f̂ − 2f) + ∫f²
    ∫|f̂ − f| = ∫(f̂ − 2 min(f̂, f)) + ∫f
    ∫(√f̂ − √f)² = ∫(f̂ − 2√(f̂f)) + ∫f
"""

import math
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.densities import Density
from snpexp.errors import InputError
from snpexp.kernel.estimate import KernelDensity, SincEstimate
from snpexp.kernel.rules import ROUGHNESS
from snpexp.quadrature.outline import explore, guarded
from snpexp.quadrature.panels import NEGLIGIBLE, Function, Mesh, integrate_kinked, mesh
from snpexp.snp.fitted import SNPFit

KINK_ERROR = 3e-7  # allowed in one panel, relative to the whole loss
LANDMARK_COUNTS = (16, 512, 16_384)  # sample points from which a user's estimate is explored
ROUNDING = 1e-9  # a dip below zero that is smaller than this, relative to the peak, is noise


class Distances(NamedTuple):
    """The losses of one estimate. One that does not exist is NaN."""

    mse: float  # ∫(f̂ − f)²
    l1: float  # ∫|f̂ − f|
    hellinger: float  # (∫(√f̂ − √f)²)^½
    risk: float  # ∫f̂² − 2∫f̂f, the MSE less ∫f²


class _Comparison(NamedTuple):
    """A mesh on which both densities are smooth, and the estimate at its nodes."""

    grid: Mesh
    heights: FloatArray
    signed: bool = False  # whether the estimate is negative anywhere
    unseen_risk: float = 0.0  # at poles and in spikes that are too narrow for any mesh
    unseen_mass: float = 0.0  # in those spikes

    @property
    def risk(self) -> float:
        return self.grid.risk(self.heights) + self.unseen_risk


def distances(estimate: Any, truth: Density, sample: ArrayLike | None = None) -> Distances:
    """The losses of an SNP fit, a kernel estimate, a callable, or an object with ``pdf``.

    For the last two, ``sample`` shows where the estimate may have narrow peaks.
    """
    if isinstance(estimate, SincEstimate):  # signed, and not absolutely integrable
        risk = estimate.risk(truth) if math.isfinite(truth.m3) else math.nan
        return Distances(_mse(risk, truth), math.nan, math.nan, risk)
    pair = _compare(estimate, truth, sample)
    both = np.stack([pair.heights, pair.grid.truth])
    mass = truth.outline.table.integral() + pair.unseen_mass

    def integral(term: Function) -> float:
        tolerance = KINK_ERROR * abs(pair.grid.integral(term(both)) + mass) + NEGLIGIBLE
        return max(integrate_kinked(term, both, pair.grid.widths, tolerance) + mass, 0.0)

    l1 = integral(partial(_l1_term, signed=pair.signed))
    hellinger = math.nan if pair.signed else math.sqrt(integral(_hellinger_term))
    return Distances(_mse(pair.risk, truth), l1, hellinger, pair.risk)


def mse(estimate: Any, truth: Density) -> float:
    """``distances(estimate, truth).mse`` alone, at a fraction of the cost."""
    if isinstance(estimate, SincEstimate):
        return distances(estimate, truth).mse
    return _mse(_compare(estimate, truth, None).risk, truth)


def _mse(risk: float, truth: Density) -> float:
    total = risk + truth.m3
    return max(total, 0.0) if math.isfinite(total) else math.nan


def _l1_term(both: FloatArray, signed: bool) -> FloatArray:
    common = both.min(axis=0)
    # Unless the estimate is signed, a dip below zero is the interpolation's own.
    return both[0] - 2 * (common if signed else np.maximum(common, 0))


def _hellinger_term(both: FloatArray) -> FloatArray:
    estimate, truth = both
    return estimate - 2 * np.sqrt(np.maximum(estimate * truth, 0))


def _compare(estimate: Any, truth: Density, sample: ArrayLike | None) -> _Comparison:
    if isinstance(estimate, SNPFit):
        grid = _snp_mesh(estimate, truth)
        return _Comparison(grid, estimate.pdf(grid.nodes))
    if isinstance(estimate, KernelDensity):
        grid, heights = estimate.compare(truth)
        unseen = 1 - grid.integral(heights)  # around lone points at which h is below rounding
        lone_risk = ROUGHNESS / (estimate.x.size * estimate.bandwidth)
        return _Comparison(grid, heights, unseen_risk=unseen * lone_risk, unseen_mass=unseen)
    pdf = getattr(estimate, "pdf", estimate)
    if not callable(pdf):
        raise InputError(
            f"an estimate must be a function or have a pdf method, not be a {type(pdf).__name__}"
        )
    x = np.sort(truth.rvs(1024, 0) if sample is None else as_sample(sample))
    ranks = (np.linspace(0, x.size - 1, count).astype(int) for count in LANDMARK_COUNTS)
    found = explore(guarded(pdf, x), (x[chosen] for chosen in ranks))
    table = found.table
    grid = mesh(truth.outline.table, table.edges)
    signed = table.values.min() < -ROUNDING * table.values.max()
    pole_risk = found.lost_product(found) - 2 * found.lost_product(truth.outline)
    return _Comparison(grid, table(grid.nodes), signed, pole_risk)


def _snp_mesh(fit: SNPFit, truth: Density) -> Mesh:
    """Panels that resolve the fit, rounded to a lattice so that similar fits share one mesh."""
    # A squared Hermite function turns into its tail at this z, which is also its top frequency.
    turning = 2 * math.sqrt(fit.K + 0.5)
    reach = (turning + 9 * turning**-0.2) * fit.sigma  # beyond it, f̂ is below 1e-20
    three_waves = 20 * fit.sigma / (turning + 4)  # the normal factor widens the band by about 4
    width = 2 ** (math.floor(2 * math.log2(three_waves)) / 2)
    first, last = (fit.mu - reach) / width, (fit.mu + reach) / width
    return _lattice_mesh(truth, width, 2 * math.floor(first / 2), 2 * math.ceil(last / 2))


@lru_cache(maxsize=128)
def _lattice_mesh(truth: Density, width: float, first: int, last: int) -> Mesh:
    return mesh(truth.outline.table, np.arange(first, last + 1, dtype=float) * width)
