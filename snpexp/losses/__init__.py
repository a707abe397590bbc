"""The losses of an estimate against the true density, and the registry of the optional ones."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.densities.base import number
from snpexp.errors import InputError
from snpexp.estimates import OWN_KINDS, Estimate, adopt
from snpexp.kernel.estimate import KernelDensity, SincEstimate
from snpexp.kernel.rules import ROUGHNESS
from snpexp.losses.divergence import density_divergence, snp_divergence
from snpexp.quadrature.panels import NEGLIGIBLE, Function, Mesh, integrate_kinked, mesh
from snpexp.snp.fitted import SNPFit

__all__ = ["LOSSES", "Distances", "distances", "kl", "mse", "quantile"]

KINK_ERROR = 3e-7  # allowed in one panel, relative to the whole loss
KL_ROUNDING = 1e-9  # a divergence that is negative by less than this is zero


class Distances(NamedTuple):
    """The losses of one estimate. One that does not exist is NaN.

    Attributes
    ----------
    mse
        ∫(f̂ − f)²
    l1
        ∫|f̂ − f|
    hellinger
        (∫(√f̂ − √f)²)^½
    risk
        ∫f̂² − 2∫f̂f, the MSE less ∫f²
    """

    mse: float
    l1: float
    hellinger: float
    risk: float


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
    """The MSE, the L1 and Hellinger distances and the risk of ``estimate`` against ``truth``.

    Parameters
    ----------
    estimate
        An SNP fit, a kernel estimate or a ``Density``; or a function, an object with ``pdf``, or a
        fitted scikit-learn model with ``score_samples``.
    truth
        The true density, from ``snpexp.density`` or ``as_density``.
    sample
        Where an estimate of your own may have narrow peaks: by default, draws from ``truth``.

    Examples
    --------
    >>> truth = snpexp.density("sv")
    >>> distances(snpexp.fit(truth.rvs(400, 1), K=4), truth).hellinger
    """
    estimate = _known(estimate, truth, sample)
    if isinstance(estimate, SincEstimate):  # signed, and not absolutely integrable
        risk = estimate.risk(truth) if math.isfinite(truth.m3) else math.nan
        return Distances(_mse(risk, truth), math.nan, math.nan, risk)
    # Each integrand vanishes with the estimate f̂, so the truth's far tails and poles need no nodes:
    #   ∫(f̂ − f)² = ∫f̂(f̂ − 2f) + ∫f²
    #   ∫|f̂ − f| = ∫(f̂ − 2 min(f̂, f)) + ∫f
    #   ∫(√f̂ − √f)² = ∫(f̂ − 2√(f̂f)) + ∫f
    pair = _compare(estimate, truth)
    both = np.stack([pair.heights, pair.grid.truth])
    mass = truth.outline.table.integral() + pair.unseen_mass

    def integral(term: Function) -> float:
        tolerance = KINK_ERROR * abs(pair.grid.integral(term(both)) + mass) + NEGLIGIBLE
        return max(integrate_kinked(term, both, pair.grid.widths, tolerance) + mass, 0.0)

    l1 = integral(partial(_l1_term, signed=pair.signed))
    hellinger = math.nan if pair.signed else math.sqrt(integral(_hellinger_term))
    return Distances(_mse(pair.risk, truth), l1, hellinger, pair.risk)


def mse(estimate: Any, truth: Density) -> float:
    """``distances(estimate, truth).mse`` alone, at a fraction of the cost.

    Parameters
    ----------
    estimate
        As for ``distances``.
    truth
        The true density.

    Examples
    --------
    >>> mse(snpexp.fit(x, K=4), snpexp.density("sv"))
    """
    estimate = _known(estimate, truth)
    if isinstance(estimate, SincEstimate):
        return distances(estimate, truth).mse
    return _mse(_compare(estimate, truth).risk, truth)


def kl(estimate: Any, truth: Density) -> float:
    """The Kullback–Leibler loss ∫f log(f/f̂): +inf if it diverges, and NaN for a signed estimate.

    Parameters
    ----------
    estimate
        As for ``distances``.
    truth
        The true density.

    Examples
    --------
    >>> kl(snpexp.fit(x, K=4), snpexp.density("sv"))
    """
    estimate = _known(estimate, truth)
    if _is_signed(estimate):
        return math.nan
    divergence = snp_divergence if isinstance(estimate, SNPFit) else density_divergence
    loss = float(divergence(estimate, truth))
    return 0.0 if -KL_ROUNDING < loss < 0 else loss


def quantile(estimate: Any, truth: Density, p: float) -> float:
    """The absolute error of the ``p``-quantile. It is NaN for a signed estimate.

    Parameters
    ----------
    estimate
        As for ``distances``.
    truth
        The true density.
    p
        The level, between 0 and 1.

    Examples
    --------
    >>> quantile(snpexp.fit(x, K=4), snpexp.density("sv"), p=0.01)
    """
    p = number("p", p)
    if not 0 < p < 1:
        raise InputError(f"p must lie between 0 and 1, such as 0.01, not be {p:g}")
    estimate = _known(estimate, truth)
    if _is_signed(estimate):
        return math.nan
    return abs(float(estimate.ppf(p)) - _true_quantile(truth, p))


# A loss takes an estimate and the truth. Its further parameters are its settings.
LOSSES: dict[str, Callable[..., float]] = {"kl": kl, "quantile": quantile}


def for_user(density: Any) -> Any:
    """An estimate or a truth as a user's loss gets it, with ``pdf``, ``logpdf``, ``cdf``, ``ppf``.

    Each of ``OWN_KINDS`` has all four, so it passes as it is and keeps its other attributes.
    """
    if isinstance(density, Estimate) and isinstance(density.source, OWN_KINDS):
        return density.source
    return density


def _known(estimate: Any, truth: Density, sample: ArrayLike | None = None) -> Any:
    """The estimate as one of ``OWN_KINDS``, which know their own shape."""
    if isinstance(estimate, OWN_KINDS):
        return for_user(estimate)
    return adopt(estimate, truth.rvs(1024, 0) if sample is None else sample)


def _is_signed(estimate: Any) -> bool:
    if isinstance(estimate, SNPFit | KernelDensity):
        return False
    return isinstance(estimate, SincEstimate) or estimate.outline.signed


@lru_cache(maxsize=1024)
def _true_quantile(truth: Density, p: float) -> float:
    return float(truth.ppf(p))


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


def _compare(estimate: Any, truth: Density) -> _Comparison:
    if isinstance(estimate, SNPFit):
        grid = _snp_mesh(estimate, truth)
        return _Comparison(grid, estimate.pdf(grid.nodes))
    if isinstance(estimate, KernelDensity):
        grid, heights = estimate.compare(truth)
        unseen = 1 - grid.integral(heights)  # around lone points at which h is below rounding
        lone_risk = ROUGHNESS / (estimate.x.size * estimate.bandwidth)
        return _Comparison(grid, heights, unseen_risk=unseen * lone_risk, unseen_mass=unseen)
    found = estimate.outline
    table = found.table
    grid = mesh(truth.outline.table, table.edges)
    pole_risk = found.lost_product(found) - 2 * found.lost_product(truth.outline)
    return _Comparison(grid, table(grid.nodes), found.signed, pole_risk)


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
