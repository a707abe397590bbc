"""The densities of Coppejans and Gallant's applications, and Devroye's counterexample."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincinv, gammaln, kve, log_ndtr, ndtr, ndtri

from snpexp.arrays import FloatArray
from snpexp.densities.base import Density, Size, number
from snpexp.densities.mixture import NormalMixture, normal_pdf
from snpexp.errors import whole_number
from snpexp.quadrature.outline import Outline, outline


class StochasticVolatility(NormalMixture):
    """ρ₁ + exp(U)·Z, with U ~ N(ρ₂, ρ₃²) and Z standard normal, given by its moments.

    The trapezoid rule over U makes it a finite mixture, to about 1e-13. Draws are exact.
    """

    name = "sv"

    def __init__(self, mean: float = 0.0, variance: float = 0.25, kurtosis: float = 8.0) -> None:
        mean = number("mean", mean)
        variance = number("variance", variance, 1e-100, 1e100)
        kurtosis = number("kurtosis", kurtosis, 3, 1e6)
        spread = np.sqrt(np.log(kurtosis / 3) / 4)
        self.rho = (mean, np.log(variance) / 2 - spread**2, spread)
        z = np.linspace(-10, 10, 1 + int(np.ceil(20 * max(spread / 0.12, 1.5))))
        weights = normal_pdf(z, 1)
        sds = np.exp(self.rho[1] + spread * z)
        super().__init__(weights / weights.sum(), np.full(z.size, mean), sds)
        self.parameters = {"mean": mean, "variance": variance, "kurtosis": kurtosis}

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        return rng.normal(self.rho[0], rng.lognormal(self.rho[1], self.rho[2], size))

    def _outline(self) -> Outline:
        return outline(self.pdf, self.rho[0] + np.exp(self.rho[1]) * np.array([-2, 0, 2]))


class SecondLargestLognormal(Density):
    """The second largest of N values whose logarithms are N(ρ₂, ρ₃²)."""

    name = "orln"

    def __init__(self, N: int = 100, rho2: float = -3.0, rho3: float = 1.0) -> None:
        self.N = whole_number("N", N, 2, 10**9)
        self.rho2 = number("rho2", rho2, -100, 100)
        self.rho3 = number("rho3", rho3, 1e-6, 5)
        self.parameters = {"N": self.N, "rho2": self.rho2, "rho3": self.rho3}

    def pdf(self, x: ArrayLike) -> FloatArray:
        z = self._score(x)
        log_order = (self.N - 2) * log_ndtr(z) + log_ndtr(-z) + np.log(self.N * (self.N - 1))
        log_parent = -(z**2) / 2 - self.rho2 - self.rho3 * z
        return np.exp(log_order + log_parent) / (self.rho3 * np.sqrt(2 * np.pi))

    def cdf(self, x: ArrayLike) -> FloatArray:
        return betainc(self.N - 1, 2, ndtr(self._score(x)))

    def _score(self, x: ArrayLike) -> FloatArray:
        """The standardised logarithm, kept finite where the density is 0."""
        with np.errstate(divide="ignore"):
            log = np.log(np.asarray(x, dtype=float).clip(min=0))
        return np.clip((log - self.rho2) / self.rho3, -100, 100)

    def _exceeded_by(self, share: ArrayLike) -> FloatArray:
        """The value above which lies this share of the lognormal. It is Beta(2, N − 1)."""
        return np.exp(self.rho2 - self.rho3 * ndtri(share))

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        return self._exceeded_by(rng.beta(2, self.N - 1, size))

    def _outline(self) -> Outline:
        return outline(self.pdf, self._exceeded_by(betaincinv(2, self.N - 1, [0.01, 0.5, 0.999])))


class GammaDifference(Density):
    """The difference of two gamma variables of shape ``a``. It has a pole at 0 when a ≤ 1/2."""

    name = "gamma_difference"

    def __init__(self, a: float) -> None:
        self.a = number("a", a, 0.01, 50)  # beyond these, draws underflow or K_ν overflows
        self.parameters = {"a": self.a}

    def pdf(self, x: ArrayLike) -> FloatArray:
        """(|x|/2)^ν K_ν(|x|) / (√π Γ(a)), with ν = a − 1/2."""
        order, distance = self.a - 0.5, np.abs(np.asarray(x, dtype=float)).clip(max=1e6)
        with np.errstate(all="ignore"):
            log_shape = order * np.log(distance / 2) + np.log(kve(order, distance)) - distance
        height = np.exp(log_shape - gammaln(self.a)) / np.sqrt(np.pi)
        return np.where(np.isfinite(height) | np.isnan(distance), height, _peak(self.a))[()]

    def cf(self, t: ArrayLike) -> np.ndarray:
        return np.hypot(1, t) ** (-2 * self.a)

    @cached_property
    def m3(self) -> float:
        return _peak(2 * self.a)  # ∫f² is the density of X − X′ at 0

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        return rng.standard_gamma(self.a, size) - rng.standard_gamma(self.a, size)

    def _outline(self) -> Outline:
        return outline(self.pdf, np.array([-1.0, 0.0, 1.0]))


def _peak(a: float) -> float:
    """The density at 0 of the gamma difference of shape ``a``."""
    return float(np.exp(gammaln(a - 0.5) - gammaln(a)) / np.sqrt(4 * np.pi)) if a > 0.5 else np.inf
