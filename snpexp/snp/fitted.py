"""A fitted SNP density."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss, hermeval
from numpy.typing import ArrayLike
from scipy.special import gammaln

from snpexp.arrays import FloatArray
from snpexp.snp.hermite import FIRST, FLOOR


@dataclass(frozen=True, eq=False)
class SNPFit:
    mu: float
    sigma: float
    theta: FloatArray
    loglik: float
    converged: bool

    @property
    def K(self) -> int:
        return self.theta.size - 1

    def logpdf(self, x: ArrayLike) -> FloatArray:
        z = (np.asarray(x, dtype=float) - self.mu) / self.sigma
        norms = FIRST * np.exp(-gammaln(np.arange(self.K + 1) + 1) / 2)
        return np.log(hermeval(z, self.theta * norms) ** 2 + FLOOR) - z**2 / 2 - np.log(self.sigma)

    def pdf(self, x: ArrayLike) -> FloatArray:
        return np.exp(self.logpdf(x))

    @property
    def m1(self) -> float:
        """The integral of the squared density."""
        u, weights = hermegauss(2 * self.K + 1)
        heights = self.pdf(self.mu + self.sigma * u / np.sqrt(2)) * np.exp(u**2 / 4)
        return float(weights @ heights**2 * self.sigma / np.sqrt(2))
