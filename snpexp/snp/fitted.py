"""A fitted SNP density, which behaves like a frozen SciPy distribution."""

import json
import math
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermeder, hermegauss, hermevander
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_generator, mass_in_each_tail
from snpexp.compiled import entry
from snpexp.errors import InputError, whole_number
from snpexp.snp.hermite import EPSILON, FLOOR, MAX_DEGREE, NORMS

REACH = 48.0  # beyond this |z| the density underflows at every degree
FAR = 1e4  # up to this |z| a polynomial stays finite; beyond it, its leading term is enough
LANES = 256  # points that share a pass of the recurrence, which then runs in SIMD and in cache
MAX_MOMENT = 200  # Gauss–Hermite weights underflow not far above it

# Eight Gauss–Legendre nodes integrate the density over a panel of this width to 12 digits or more.
PANEL = 1 / 8
EDGES = np.arange(-REACH, REACH + PANEL, PANEL)
NODES, WEIGHTS = leggauss(8)


@dataclass(frozen=True, eq=False)
class SNPFit:
    """The density [P(z)² + ε/√(2π)] exp(−z²/2) / σ, with z = (x − μ)/σ.

    Its methods are those of a frozen SciPy distribution. They take a number or an array of any
    shape: points ``x``, or probabilities ``q``.

    Parameters
    ----------
    mu, sigma
        The location μ and the scale σ. They are not the mean and the standard deviation.
    theta
        The K + 1 coefficients of P in the orthonormal Hermite polynomials, with Σθ² + ε = 1.
    loglik
        The total over the sample that was fitted.
    converged
        Whether the fit is at a maximum.

    Examples
    --------
    >>> fit = snpexp.fit(x, K=8)
    >>> fit.pdf([0.0, 1.0]), fit.interval(0.95), fit.rvs(100, random_state=1)
    """

    mu: float
    sigma: float
    theta: FloatArray
    loglik: float
    converged: bool

    @property
    def K(self) -> int:
        return self.theta.size - 1

    def __repr__(self) -> str:
        return (
            f"SNPFit(K={self.K}, mu={self.mu:.6g}, sigma={self.sigma:.6g}, "
            f"loglik={self.loglik:.3f}, converged={self.converged})"
        )

    def pdf(self, x: ArrayLike) -> FloatArray:
        z = self._standardise(x)
        return _standard_pdf(self._series, z.ravel()).reshape(z.shape) / self.sigma

    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The log of the density, finite far beyond where the density underflows."""
        z = self._standardise(x)
        series = np.trim_zeros(self._series, "b")
        near = _polynomial(series, np.clip(z, -FAR, FAR).ravel()).reshape(z.shape)
        beyond = (series.size - 1) * np.log(np.clip(np.abs(z) / FAR, 1, 1e300))
        log_root = np.log(np.hypot(near, math.sqrt(FLOOR))) + beyond
        with np.errstate(over="ignore"):
            return 2 * log_root - z * z / 2 - math.log(self.sigma)

    def cdf(self, x: ArrayLike) -> FloatArray:
        return self._lower.mass(self._standardise(x))

    def sf(self, x: ArrayLike) -> FloatArray:
        """1 − cdf, without its loss of digits in the upper tail."""
        return self._upper.mass(-self._standardise(x))

    def ppf(self, q: ArrayLike) -> FloatArray:
        return self.mu + self.sigma * _quantile(q, self._lower, self._upper)

    def isf(self, q: ArrayLike) -> FloatArray:
        """The inverse of ``sf``."""
        return self.mu - self.sigma * _quantile(q, self._upper, self._lower)

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """The ends of the interval that holds ``confidence``, with equal mass either side."""
        tail = mass_in_each_tail(confidence)
        return self.ppf(tail), self.isf(tail)

    def rvs(
        self, size: int | tuple[int, ...] | None = None, random_state: Any = None
    ) -> FloatArray:
        """Exact draws, by inversion. ``random_state`` is a seed or a NumPy generator."""
        rng = as_generator(random_state)
        return self.ppf(rng.random(size))

    def moment(self, order: int) -> float:
        """The moment E[X^order] about zero."""
        return self._moment(whole_number("order", order, 0, MAX_MOMENT), self.mu)

    def mean(self) -> float:
        return self.mu + self._moment(1, 0.0)

    def var(self) -> float:
        return self._moment(2, -self._moment(1, 0.0))

    def std(self) -> float:
        return math.sqrt(self.var())

    @property
    def m1(self) -> float:
        """The integral of the squared density."""
        u, weights = _gauss_hermite(2 * self.K + 1)
        heights = _standard_pdf(self._series, u / math.sqrt(2))
        return float((weights * heights * heights).sum()) / (math.sqrt(2) * self.sigma)

    def score(self, x: ArrayLike) -> FloatArray:
        """The gradient of ``logpdf`` in (μ, σ, θ₀, …, θ_K), with one row for each observation.

        θ moves along the sphere Σθ² = 1 − ε, so the K + 3 columns have rank K + 2 at most. Their
        means are zero over the sample that was fitted. The score has a spike at each root of P, so
        it is not for simulation: see ``snpexp.emm.estimate``.
        """
        z = self._standardise(x)
        basis = hermevander(z.ravel(), self.K) * NORMS[: self.K + 1]
        polynomial = _polynomial(self._series, z.ravel())
        root = np.hypot(polynomial, math.sqrt(FLOOR))
        pull = 2 * (polynomial / root) / root  # the derivative of log(P² + FLOOR) in P
        slope = z.ravel() - pull * _polynomial(hermeder(self._series).astype(float), z.ravel())
        along = pull[:, None] * (basis - np.outer(polynomial, self.theta / (1 - EPSILON)))
        scores = np.column_stack([slope / self.sigma, (z.ravel() * slope - 1) / self.sigma, along])
        return scores.reshape(*z.shape, self.K + 3)

    def to_dict(self) -> dict[str, Any]:
        """The fit in plain Python types."""
        return {"K": self.K} | {key: np.asarray(v).tolist() for key, v in asdict(self).items()}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str | bytes) -> "SNPFit":
        """The fit that ``to_json`` or ``snpexp fit --json`` wrote, bit for bit."""
        try:
            saved = json.loads(text)
            mu, sigma, loglik = (float(saved[key]) for key in ("mu", "sigma", "loglik"))
            theta = np.array(saved["theta"], dtype=float)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"not the JSON of an SNP fit: {error!r}") from None
        if not (math.isfinite(mu) and 0 < sigma < math.inf):
            raise InputError(f"mu must be finite and sigma positive, not {mu} and {sigma}")
        if theta.ndim != 1 or theta.size > MAX_DEGREE + 1:
            raise InputError(f"theta must list the coefficients of a degree up to {MAX_DEGREE}")
        if not abs(theta @ theta + EPSILON - 1) < 1e-8:
            raise InputError(f"the squares of theta must sum to 1 − {EPSILON}")
        return cls(mu, sigma, theta, loglik, bool(saved.get("converged", False)))

    @cached_property
    def _series(self) -> FloatArray:
        """The coefficients of P in the monic Hermite polynomials."""
        return self.theta * NORMS[: self.theta.size]

    @cached_property
    def _lower(self) -> "_Tail":
        return _Tail(self._series)

    @cached_property
    def _upper(self) -> "_Tail":
        """The lower tail of the mirror image."""
        return _Tail(self._series * (-1) ** np.arange(self.K + 1))

    def _standardise(self, x: ArrayLike) -> FloatArray:
        return (np.asarray(x, dtype=np.float64) - self.mu) / self.sigma

    def _moment(self, order: int, centre: float) -> float:
        """E[(centre + σZ)^order], exactly."""
        z, weights = _gauss_hermite(self.K + order // 2 + 1)
        masses = weights * _standard_pdf(self._series, z)
        return float((masses * (centre + self.sigma * z) ** order).sum())


class _Tail:
    """The mass below z, as a sum of positive terms.

    The closed form cancels wherever the density is small; this keeps its relative accuracy there.
    """

    def __init__(self, series: FloatArray) -> None:
        self.series = series
        self.below = np.append(0, self._between(EDGES[:-1], EDGES[1:]).cumsum())

    def mass(self, z: FloatArray) -> FloatArray:
        inside = np.clip(z, -REACH, REACH).ravel()
        panel = np.searchsorted(EDGES, inside, "right") - 1
        total = self.below[panel] + self._between(EDGES[panel], inside)
        return np.minimum(total.reshape(z.shape) / self.below[-1], 1)

    def inverse(self, q: FloatArray) -> FloatArray:
        """The z with mass ``q`` below it, 0 < q ≤ ½: Newton's method, kept inside a bracket."""
        panel = np.searchsorted(self.below, q) - 1
        edge, wanted = EDGES[panel], q - self.below[panel]
        low, high = edge.copy(), edge + PANEL
        z = edge + PANEL * wanted / np.diff(self.below)[panel]
        todo = np.arange(q.size)
        for _ in range(60):  # enough for bisection alone
            at = z[todo]
            excess = self._between(edge[todo], at) - wanted[todo]
            low[todo[excess < 0]], high[todo[excess > 0]] = at[excess < 0], at[excess > 0]
            with np.errstate(all="ignore"):
                newton = at - excess / _standard_pdf(self.series, at)
            inside = (low[todo] <= newton) & (newton <= high[todo])
            z[todo] = np.where(inside, newton, (low[todo] + high[todo]) / 2)
            # A Newton step leaves an error of about its square.
            todo = todo[np.abs(z[todo] - at) > np.where(inside, 1e-9, 1e-15)]
            if not todo.size:
                break
        return z

    def _between(self, start: FloatArray, stop: FloatArray) -> FloatArray:
        half = (stop - start) / 2
        return half * sum(
            weight * _standard_pdf(self.series, start + half * (1 + node))
            for node, weight in zip(NODES, WEIGHTS, strict=True)
        )


def _quantile(q: ArrayLike, lower: _Tail, upper: _Tail) -> FloatArray:
    """The standardised quantile, from the nearer tail; NaN outside [0, 1], as in SciPy."""
    q = np.asarray(q, dtype=np.float64)
    z = np.select([q == 0, q == 1], [-np.inf, np.inf], np.nan)
    left, right = (q > 0) & (q <= 0.5), (q > 0.5) & (q < 1)
    z[left], z[right] = lower.inverse(q[left]), -upper.inverse(1 - q[right])
    return z


@cache
def _gauss_hermite(count: int) -> tuple[FloatArray, FloatArray]:
    """Nodes and weights for ∫g, exact where g is exp(−z²/2) times a degree below 2 · count."""
    z, weights = hermegauss(count)
    return z, weights * np.exp(z * z / 2)


@entry
def _polynomial(series: FloatArray, z: FloatArray) -> FloatArray:
    """Σ seriesₖ Heₖ(z) by Clenshaw's recurrence. No value depends on the other points."""
    values = np.zeros(z.size)
    before = np.empty(LANES)
    for start in range(0, z.size, LANES):
        points, current = z[start : start + LANES], values[start : start + LANES]
        for i in range(points.size):
            before[i] = 0.0
        for k in range(series.size - 1, -1, -1):
            term = series[k]
            for i in range(points.size):
                before[i], current[i] = (
                    current[i],
                    term + points[i] * current[i] - (k + 1) * before[i],
                )
    return values


@entry
def _standard_pdf(series: FloatArray, z: FloatArray) -> FloatArray:
    """The density at μ = 0 and σ = 1."""
    values = _polynomial(series, z)
    for i in range(z.size):
        # The weight goes in as two square roots, or it would underflow before the density does.
        root = math.exp(-z[i] * z[i] / 4)
        values[i] = 0.0 if abs(z[i]) > REACH else (values[i] * values[i] + FLOOR) * root * root
    return values
