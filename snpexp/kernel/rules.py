"""Bandwidth rules. Each takes a checked sample, and gives h or says why there is none."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from snpexp.arrays import FloatArray
from snpexp.densities.base import Density, number
from snpexp.errors import InputError
from snpexp.kernel.characteristic import NoCrossing, band_sum, first_crossing
from snpexp.kernel.estimate import KernelDensity
from snpexp.kernel.pairs import PairSums, normal_derivative

CHIU_CONSTANT = 3.0
ROOT2 = math.sqrt(2)
PEAK = 1 / math.sqrt(2 * math.pi)  # of the Gaussian kernel
ROUGHNESS = PEAK / ROOT2  # R(K), the integral of its square
STEPS = 16  # an octave, in a scan for roots; a pair's term takes about an octave to change
BEST_STEPS = 3  # an octave, in the scan of the true error, where only the lowest basin matters
PAIR_BOUND = 0.65  # one pair moves either slope below by at most this · exp(−d²/8h²) / (n − 1)

Sums = Callable[[Any, int], Any]


class NoBandwidth(InputError):
    """A rule has no answer for this sample."""


def lscv(x: FloatArray) -> float:
    """Least-squares cross-validation: the lowest of the criterion's local minima."""
    n, pairs = x.size, PairSums(x)

    def scaled(sums: Sums, h: Any, order: int) -> Any:
        return sums(ROOT2 * h, order) / (ROOT2 * n) - 2 * sums(h, order) / (n - 1)

    minima = _local_minima("lscv", pairs, lambda sums, h: scaled(sums, h, 2) - ROUGHNESS)
    return min(minima, key=lambda h: (ROUGHNESS + scaled(pairs, h, 0)) / h)


def bcv(x: FloatArray) -> float:
    """Biased cross-validation: the local minimum with the smallest h."""

    def slope(sums: Sums, h: Any) -> Any:
        return (sums(ROOT2 * h, 4) + sums(ROOT2 * h, 6) / 4) / (ROOT2**5 * x.size) - ROUGHNESS

    return _local_minima("bcv", PairSums(x), slope)[0]


def sheather_jones(x: FloatArray) -> float:
    """Sheather and Jones's plug-in rule, in its solve-the-equation form."""
    n, pairs, scale = x.size, PairSums(x), _robust_scale("sheather_jones", x, 1.349)

    def psi(g: Any, order: int) -> Any:
        """n g^(order + 1) ψ(g)."""
        return (pairs(g, order) + n * normal_derivative(0.0, order)) / (n - 1)

    a, b = 1.24 * n ** (-1 / 7), 1.23 * n ** (-1 / 9)
    gamma = 1.357 * (-psi(a * scale, 4) / psi(b * scale, 6) * b**7 / a**5) ** (1 / 7)
    return _plug_in(pairs, lambda g: psi(g, 4), lambda g: scale * (g / scale / gamma) ** (7 / 5))


def park_marron(x: FloatArray) -> float:
    """Park and Marron's plug-in rule."""
    pairs, sd = PairSums(x), x.std(ddof=1)
    pilot = ROOT2 * (189 / (640 * ROOT2)) ** (1 / 13) * sd
    return _plug_in(pairs, lambda g: pairs(g, 4) / x.size, lambda g: sd * (g / pilot) ** (13 / 10))


def silverman(x: FloatArray) -> float:
    """Silverman's rule of thumb."""
    return 0.9 * _robust_scale("silverman", x, 1.34) * x.size**-0.2


def scott(x: FloatArray) -> float:
    """Scott's normal reference rule."""
    return 1.06 * _robust_scale("scott", x, 1.34) * x.size**-0.2


def davis(x: FloatArray) -> float:
    """Davis's rule for the sinc kernel."""
    return 1 / _cutoff("davis", x, 2 / (x.size + 1))


def chiu(x: FloatArray, constant: float = CHIU_CONSTANT) -> tuple[float, float]:
    """Chiu's bandwidth, and Λ, the first t at which |φₙ(t)|² falls to ``constant``/n."""
    n = x.size
    if number("chiu_constant", constant, 1, 1e6) >= n:
        raise NoBandwidth(f"chiu has no bandwidth: it needs more than {constant:g} points")
    cutoff = _cutoff("chiu", x, constant / n)
    curvature = (band_sum(cutoff * (x - np.median(x)), 4) - n / 5) / (math.pi * n**2)  # C / Λ⁵
    return (ROUGHNESS / (n * curvature)) ** 0.2 / cutoff, cutoff


def best(x: FloatArray, truth: Density) -> float:
    """The h with the least ∫f̂² − 2∫f̂f, and so with the least ∫(f̂ − f)² where that is finite."""
    x = np.sort(x)
    guess = (_iqr(x) or np.ptp(x)) * x.size**-0.2 / 2
    norm = math.sqrt(truth.outline.table.integral(2))

    def h_at(step: float) -> float:
        return guess * 2 ** (step / BEST_STEPS)

    def score(step: float) -> tuple[float, float]:
        """The risk, and ‖f̂‖."""
        grid, heights = KernelDensity(x, h_at(step)).compare(truth)
        return grid.risk(heights), math.sqrt(grid.integral(heights**2))

    risks: dict[int, float] = {}
    for start, direction in ((0, -1), (1, 1)):
        for step in itertools.count(start, direction):
            risks[step], size = score(step)
            least = min(risks.values())
            # ‖f̂‖ falls as h grows, and the risk is at least ‖f̂‖² − 2‖f̂‖‖f‖.
            hopeless = direction * (norm - size) > 0 and size * (size - 2 * norm) > least
            # Under a pole ‖f‖ is too large for that bound to end the scan.
            too_flat = direction > 0 and -2 * PEAK / h_at(step) > least
            too_spiky = direction < 0 and risks[step] > max(least, 0)
            if hopeless or too_flat or too_spiky:
                break
    dips = [j for j in sorted(risks)[1:-1] if risks[j - 1] >= risks[j] <= risks[j + 1]]
    polished = (
        minimize_scalar(lambda step: score(step)[0], bounds=(j - 1, j + 1), options={"xatol": 1e-5})
        for j in dips
    )
    return float(h_at(min(polished, key=lambda found: found.fun).x))


def _local_minima(rule: str, pairs: PairSums, slope: Callable[[Sums, Any], Any]) -> list[float]:
    """Every local minimum of a criterion, by rising h. ``slope`` is n h² times its derivative.

    Above twice the width of the sample's core, the core's pairs fix the slope's sign. Downward,
    the scan ends where too few distinct points are close enough to move it from its limit at 0.
    """
    limit = slope(pairs.tied, 0.0)
    top = bottom = 2 * pairs.width
    while bottom > pairs.least_gap / 16:
        neighbours = (pairs(2 * bottom, 0) - pairs.tied(0, 0)) / PEAK
        if PAIR_BOUND * neighbours / (pairs.n - 1) < abs(limit):
            break
        bottom /= 2
    grid = np.geomspace(bottom, top, 2 + round(STEPS * math.log2(top / bottom)))
    minima = _rising_roots(lambda h: slope(pairs, h), grid)
    if not minima:
        cause = "ties make it fall without bound as h → 0" if limit > 0 else "it falls as h grows"
        raise NoBandwidth(f"{rule} has no bandwidth: its criterion has no local minimum; {cause}")
    return minima


def _plug_in(pairs: PairSums, curvature: Callable, bandwidth: Callable) -> float:
    """The largest root of h⁵ = R(K)/(nC), with h = ``bandwidth(g)`` and ng⁵C = ``curvature(g)``."""

    def excess(g: Any) -> Any:
        return (bandwidth(g) / g) ** 5 * curvature(g) - ROUGHNESS

    top = 2 * pairs.width  # the excess rises from here on; as g → 0 it tends to −R(K)
    while excess(top) <= 0:
        top *= 2
    while not (roots := _rising_roots(excess, np.geomspace(top / 4, top, 2 * STEPS + 1))):
        top /= 4
    return float(bandwidth(roots[-1]))


def _rising_roots(function: Callable, grid: FloatArray) -> list[float]:
    positive = function(grid) > 0
    return [
        brentq(function, grid[j], grid[j + 1], xtol=1e-12 * grid[j])
        for j in np.flatnonzero(~positive[:-1] & positive[1:])
    ]


def _iqr(x: FloatArray) -> float:
    return float(np.subtract(*np.quantile(x, [0.75, 0.25])))


def _robust_scale(rule: str, x: FloatArray, normal_iqr: float) -> float:
    if (iqr := _iqr(x)) == 0:
        raise NoBandwidth(f"{rule} has no bandwidth: ties make the interquartile range 0")
    return float(min(x.std(ddof=1), iqr / normal_iqr))


def _cutoff(rule: str, x: FloatArray, level: float) -> float:
    """The first t at which |φₙ(t)|² falls to ``level``."""
    try:
        return float(first_crossing(x, math.sqrt(level)))
    except NoCrossing as error:
        raise NoBandwidth(
            f"{rule} has no bandwidth: there is no crossing of |φₙ(t)|² = {level:.3g} {error}"
        ) from None
