"""Exact mean integrated squared errors, to set beside simulated ones."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from snpexp.arrays import FloatArray
from snpexp.densities import Density, NormalMixture, as_density
from snpexp.densities.base import number
from snpexp.errors import InputError, whole_number
from snpexp.kernel.rules import ROUGHNESS
from snpexp.quadrature.panels import Piecewise, tabulate

MAX_N = 10**12
TAIL_SHARE = 1e-9  # an integral over t ends at the first octave that adds less than this
MAX_TAIL = 1e-2  # the most that may be missing where one of these two limits ends it sooner
MAX_OCTAVES = 100
MAX_PANELS = 128  # in one octave; two jumps in a density make |φ| oscillate for ever


def mise(mixture: NormalMixture, n: int, h: float) -> float:
    """E∫(f̂ − f)² of the Gaussian kernel estimate from ``n`` draws (Marron and Wand, 1992).

    Parameters
    ----------
    mixture
        A normal mixture, such as Marron and Wand's or ``sv``.
    n
        The size of the sample.
    h
        The bandwidth: the kernel's standard deviation, in the units of the data.

    Examples
    --------
    >>> mise(snpexp.density("claw"), n=500, h=0.06)
    """
    if not isinstance(mixture, NormalMixture):
        raise InputError(f"the exact MISE needs a normal mixture, not {mixture!r}")
    n, h = whole_number("n", n, 1, MAX_N), number("h", h, 1e-150)
    smoothed = (1 - 1 / n) * mixture.overlap(2 * h**2) - 2 * mixture.overlap(h**2)
    return ROUGHNESS / (n * h) + smoothed + mixture.m3


def mise_bandwidth(mixture: NormalMixture, n: int) -> float:
    """The h at the global minimum of ``mise``.

    Parameters
    ----------
    mixture
        A normal mixture, such as Marron and Wand's or ``sv``.
    n
        The size of the sample.

    Examples
    --------
    >>> mise_bandwidth(snpexp.density("claw"), n=500)
    """
    # Below this h the variance alone, at least R(K)/(nh) − ∫f², exceeds the MISE of h = ∞.
    least = ROUGHNESS / (whole_number("n", n, 1, MAX_N) * 2 * as_density(mixture).m3)
    most = 4 * np.ptp(mixture.outline.table.edges)
    grid = np.geomspace(least, most, round(8 * math.log2(most / least)))
    j = np.argmin([mise(mixture, n, h) for h in grid])
    return float(minimize_scalar(lambda h: mise(mixture, n, h), tuple(grid[j - 1 : j + 2])).x)


class WatsonLeadbetter:
    """The kernel, bandwidth included, with the least MISE for ``n`` draws from ``truth``.

    Parameters
    ----------
    truth
        The true density.
    n
        The size of the sample.

    Examples
    --------
    >>> WatsonLeadbetter(snpexp.density("gaussian"), n=100).mise
    """

    def __init__(self, truth: Density, n: int) -> None:
        self.truth, self.n = as_density(truth), whole_number("n", n, 1, MAX_N)

    def transform(self, t: ArrayLike) -> FloatArray:
        """The kernel's Fourier transform, ψ = n|φ|² / (1 + (n − 1)|φ|²)."""
        return self._shrink(np.abs(self.truth.cf(t)) ** 2)

    def kernel(self, x: ArrayLike) -> FloatArray:
        """The kernel at ``x``."""
        if math.isinf(self.truth.m3):
            raise InputError(f"no kernel is optimal for {self.truth!r}, since ∫f² is infinite")
        octaves = self._octaves(self._shrink)
        self._check_tail(octaves, sum(part.integral() for part in octaves))
        return np.sum([part.fourier(x).real for part in octaves], axis=0) / math.pi

    @cached_property
    def mise(self) -> float:
        """Its MISE, ∫f² − ∫ψ|φ|²/2π, below which no fixed kernel can go."""
        if math.isinf(self.truth.m3):
            return math.inf
        octaves = self._octaves(lambda power: self._shrink(power) * power)
        floor = self.truth.m3 - sum(part.integral() for part in octaves) / math.pi
        self._check_tail(octaves, math.pi * floor)
        return floor

    def _check_tail(self, octaves: list[Piecewise], size: float) -> None:
        """Refuse a result that the octaves left out, as a geometric series, would change."""
        before, last = (part.integral() for part in octaves[-2:])
        if last**2 > MAX_TAIL * size * (before - last):
            raise InputError(
                f"the characteristic function of {self.truth!r} dies out too slowly "
                f"for the optimal kernel at n = {self.n:,} to be computed"
            )

    def _shrink(self, power: FloatArray) -> FloatArray:
        return self.n * power / (1 + (self.n - 1) * power)

    def _octaves(self, function: Callable[[FloatArray], FloatArray]) -> list[Piecewise]:
        """Tables of ``function`` of |φ(t)|² for t ≥ 0, out to where it no longer counts."""
        tables: list[Piecewise] = []
        edges = np.array([0, self.truth.m3])
        for _ in range(MAX_OCTAVES):
            tables.append(tabulate(lambda t: function(np.abs(self.truth.cf(t)) ** 2), edges))
            spent = tables[-1].integral() < TAIL_SHARE * tables[0].integral()
            if len(tables) > 1 and (spent or tables[-1].edges.size > MAX_PANELS):
                break
            edges = edges[-1] * np.array([1.0, 2.0])
        return tables
