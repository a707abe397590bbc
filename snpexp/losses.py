"""Distances between an estimate and the true density.

Every integrand here vanishes with the estimate f̂, so the truth's far tails and poles need no
nodes of their own:

    ∫(f̂ − f)² = ∫f̂(f̂ − 2f) + ∫f²
    ∫|f̂ − f| = ∫(2(f̂ − f)₊ − f̂) + ∫f
    ∫(√f̂ − √f)² = ∫(f̂ − 2√(f̂f)) + ∫f
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.densities import Density
from snpexp.densities.outline import explore, guarded
from snpexp.densities.quadrature import NEGLIGIBLE, Mesh, integrate_kinked, mesh
from snpexp.errors import InputError
from snpexp.kernel.estimate import KernelDensity, SincEstimate
from snpexp.snp.fitted import SNPFit

KINK_ERROR = 3e-7  # allowed in one panel, relative to the whole loss
ROUNDING = 1e-9  # a dip below zero that is smaller than this, relative to the peak, is noise


class Distances(NamedTuple):
    """The losses of one estimate. One that does not exist is NaN."""

    mse: float  # ∫(f̂ − f)²
    l1: float  # ∫|f̂ − f|
    hellinger: float  # (∫(√f̂ − √f)²)^½
    risk: float  # ∫f̂² − 2∫f̂f, the MSE less ∫f²


def distances(estimate: Any, truth: Density, sample: ArrayLike | None = None) -> Distances:
    """The losses of an SNP fit, a kernel estimate, a callable, or an object with ``pdf``.

    For the last two, ``sample`` shows where the estimate may have narrow peaks.
    """
    if isinstance(estimate, SincEstimate):  # signed, and not absolutely integrable
        risk = estimate.risk(truth) if math.isfinite(truth.m3) else math.nan
        return Distances(_mse(risk, truth), math.nan, math.nan, risk)
    grid, heights, risk = _compare(estimate, truth, sample)
    mass = truth.outline.table.integral()

    def integral(integrand: Any) -> float:
        size = grid.integral(integrand((heights, grid.truth))) + mass
        tolerance = KINK_ERROR * abs(size) + NEGLIGIBLE
        both = np.stack([heights, grid.truth])
        return max(integrate_kinked(integrand, both, grid.widths, tolerance) + mass, 0.0)

    signed = heights.min() < -ROUNDING * heights.max()
    hellinger = math.nan if signed else math.sqrt(integral(_hellinger_term))
    return Distances(_mse(risk, truth), integral(_l1_term), hellinger, risk)


def mse(estimate: Any, truth: Density) -> float:
    """``distances(estimate, truth).mse`` alone, at a fraction of the cost."""
    if isinstance(estimate, SincEstimate):
        return distances(estimate, truth).mse
    return _mse(_compare(estimate, truth, None)[2], truth)


def _mse(risk: float, truth: Density) -> float:
    total = risk + truth.m3
    return max(total, 0.0) if math.isfinite(total) else math.nan


def _l1_term(both: FloatArray) -> FloatArray:
    estimate, truth = both
    return np.maximum(estimate - 2 * truth, -estimate)


def _hellinger_term(both: FloatArray) -> FloatArray:
    estimate, truth = both
    return estimate - 2 * np.sqrt(np.maximum(estimate * truth, 0))


def _compare(
    estimate: Any, truth: Density, sample: ArrayLike | None
) -> tuple[Mesh, FloatArray, float]:
    """A mesh on which both densities are smooth, the estimate at its nodes, and the risk."""
    if isinstance(estimate, SNPFit):
        grid = _snp_mesh(estimate, truth)
        heights = estimate.pdf(grid.nodes)
        return grid, heights, grid.risk(heights)
    if isinstance(estimate, KernelDensity):
        grid, heights = estimate.compare(truth)
        return grid, heights, grid.risk(heights)
    pdf = getattr(estimate, "pdf", estimate)
    if not callable(pdf):
        raise InputError(
            f"an estimate must be a function or have a pdf method, not be a {type(pdf).__name__}"
        )
    draws = truth.rvs(1024, 0) if sample is None else as_sample(sample)
    found = explore(guarded(pdf, draws), draws)
    grid = mesh(truth.outline.table, found.table.edges)
    heights = found.table(grid.nodes)
    return grid, heights, grid.risk(heights) + sum(pole.variation for pole in found.poles)


def _snp_mesh(fit: SNPFit, truth: Density) -> Mesh:
    """Panels that resolve the fit, rounded to a lattice so that similar fits share one mesh."""
    # A squared Hermite function turns into its tail at this z, which is also its top frequency.
    turning = 2 * math.sqrt(fit.K + 0.5)
    reach = (turning + 9 * turning**-0.2) * fit.sigma
    level = math.floor(2 * math.log2(20 * fit.sigma / (turning + 4)))
    stride = 2 * 2 ** (level / 2)
    first, last = math.floor((fit.mu - reach) / stride), math.ceil((fit.mu + reach) / stride)
    return _lattice_mesh(truth, level, 2 * first, 2 * last)


@lru_cache(maxsize=256)
def _lattice_mesh(truth: Density, level: int, first: int, last: int) -> Mesh:
    return mesh(truth.outline.table, np.arange(first, last + 1) * 2 ** (level / 2))
