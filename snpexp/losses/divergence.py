"""The Kullback–Leibler loss ∫f log(f/f̂), which is infinite if f̂ has a hole or too light a tail."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermeroots

from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.losses.expectation import SLOWEST_DECAY, expectation, rays
from snpexp.quadrature.outline import GROWTH
from snpexp.quadrature.potential import log_potential
from snpexp.quadrature.underflow import BELOW_FLOATS
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import FLOOR, NORMS

ROUNDING_ULPS = 1e3  # two supports whose ends are this close are the same
NEAREST_TO_ZERO = 1e-250  # any closer to a pole at 0, and its formula may overflow
# An end of the support is probed this many floats away, where a distance still has seven digits,
# or else at this share of the interquartile range.
END_ULPS, END_SHARE = 1e7, 1e-60
SMALLEST_COEFFICIENT = 1e-13  # a smaller leading one would spoil the other roots


def density_divergence(estimate: Density, truth: Density) -> float:
    """The loss of an estimate that is nowhere negative."""
    if _ends_too_soon(estimate, truth) or _vanishes_too_fast(estimate, truth):
        return math.inf

    def log_ratio(x: FloatArray, log_truth: FloatArray) -> FloatArray:
        ratios = log_truth - estimate.logpdf(x)
        # A lone zero or pole of the estimate has no area, and nor has the rounding of an end.
        odd = np.flatnonzero(~np.isfinite(ratios))
        if odd.size:
            ratios[odd] = np.where(_in_hole(estimate, truth, x[odd]), np.inf, 0.0)
        return ratios

    return expectation(truth, log_ratio, estimate.outline.table.edges)


def _in_hole(estimate: Density, truth: Density, x: FloatArray) -> np.ndarray:
    """Whether the estimate is zero, and the truth is not, to both sides of each ``x``."""
    aside = ROUNDING_ULPS * np.spacing(np.abs(x))
    around = x + np.array([[-1], [1]]) * aside
    return np.all((estimate.logpdf(around) == -np.inf) & (truth.logpdf(around) > -np.inf), axis=0)


def _ends_too_soon(estimate: Density, truth: Density) -> bool:
    """Whether the estimate's support ends before the truth's, in a tail or beside a pole."""
    for ray in rays(truth):
        logs = estimate.logpdf(ray.x)
        # A logarithm that has first fallen below all floats has only overflowed.
        sound = np.cumsum(np.isfinite(logs) & (logs < BELOW_FLOATS)) == 0
        if _in_hole(
            estimate, truth, ray.x[(logs == -np.inf) & (ray.log_truth > BELOW_FLOATS)]
        ).any():
            return True
        if logs[-1] == -np.inf and sound[-1] and ray.log_truth[-1] > -np.inf:
            return True
    for pole in truth.outline.poles:
        distance = max(4 * ROUNDING_ULPS * math.ulp(pole.at), NEAREST_TO_ZERO)
        if estimate.logpdf(pole.at + math.copysign(distance, pole.reach)) == -np.inf:
            return True
    return False


def _vanishes_too_fast(estimate: Density, truth: Density) -> bool:
    """Whether −log f̂ grows towards an end of the support as fast as the truth's mass there falls.

    The inverse Gaussian's does at 0, like 1/x, so its loss on the exponential is infinite.
    """
    for x in _beside_ends(truth):
        log_estimate, log_truth = estimate.logpdf(x), truth.logpdf(x)
        if np.all((-np.inf < log_estimate) & (log_estimate < BELOW_FLOATS) & (log_truth > -np.inf)):
            near, far = log_truth + np.log(-log_estimate)
            if 1 + (far - near) / math.log(GROWTH) <= SLOWEST_DECAY:
                return True
    return False


@lru_cache(maxsize=128)
def _beside_ends(truth: Density) -> list[FloatArray]:
    """Two points just inside each finite end of the support, the second GROWTH times as far."""
    low, lower, upper, high = truth.ppf(np.array([0, 0.25, 0.75, 1])).tolist()
    least = END_SHARE * (upper - lower)
    return [
        end + inward * max(END_ULPS * math.ulp(end), least) * np.array([1, GROWTH])
        for end, inward in ((low, 1), (high, -1))
        if math.isfinite(end)
    ]


def snp_divergence(fit: SNPFit, truth: Density) -> float:
    """The loss of an SNP fit, from the roots of its polynomial and three moments of the truth.

    log f̂ is log(P² + FLOOR) − z²/2 − log σ. The first term has a narrow dip at each root of P.
    But it is a constant plus 2 Σ log|z − r| over the roots r of P − i√FLOOR, and each of those
    logarithms has an exact integral against the truth's table.
    """
    moments = _moments(truth)
    if moments.sd == math.inf:
        return math.inf
    degree = np.flatnonzero(np.abs(fit.theta) > SMALLEST_COEFFICIENT)[-1]
    series = (fit.theta[: degree + 1] * NORMS[: degree + 1]).astype(complex)
    series[0] -= 1j * math.sqrt(FLOOR)
    roots = hermeroots(series).astype(complex)
    log_root = math.log(abs(series[-1])) + log_potential(
        truth.outline.table, fit.mu, fit.sigma, roots
    )
    mean_square = (moments.sd / fit.sigma) ** 2 + ((moments.mean - fit.mu) / fit.sigma) ** 2
    return moments.mean_log - 2 * log_root + mean_square / 2 + math.log(fit.sigma)


class _Moments(NamedTuple):
    mean: float
    sd: float
    mean_log: float  # ∫f log f


@lru_cache(maxsize=128)
def _moments(truth: Density) -> _Moments:
    lower, median, upper = truth.outline.ppf(np.array([0.001, 0.5, 0.999])).tolist()
    scale = upper - lower
    square = expectation(truth, lambda x, _: (1e3 * (x - median) / scale) ** 2) / 1e6
    if square == math.inf:
        return _Moments(math.nan, math.inf, math.nan)
    shift = expectation(truth, lambda x, _: (x - median) / scale)
    mean_log = expectation(truth, lambda _, log_truth: log_truth + math.log(scale))
    sd = scale * math.sqrt(square - shift**2)
    return _Moments(median + scale * shift, sd, mean_log - math.log(scale))
