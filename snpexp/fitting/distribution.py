"""The methods of a frozen SciPy distribution, for any density that can give its logarithm."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_generator, mass_in_each_tail
from snpexp.densities.base import Density, Size
from snpexp.errors import whole_number
from snpexp.quadrature.outline import Outline
from snpexp.quadrature.panels import Piecewise, nodes, rule, tabulate

Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)

MAX_MOMENT = 8  # higher ones come from tails that lie beyond the table
PRICE = 1.5  # of a parameter, in log-likelihood: near what the blend's weights charge
MAX_STEPS = 60  # towards a quantile; enough for bisection alone


class Distribution(Density):
    """A fitted density. All but ``logpdf`` and ``landmarks`` comes from a table of it.

    The table leaves out a mass of about 1e-15 in each tail.
    """

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The log of the density, finite far beyond where the density underflows."""

    @abstractmethod
    def landmarks(self) -> FloatArray:
        """Increasing points that span the mass, with each kink among them and no peak between."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The density in plain Python types, with its ``form``."""

    def pdf(self, x: ArrayLike) -> FloatArray:
        return np.exp(self.logpdf(x))

    def cdf(self, x: ArrayLike) -> FloatArray:
        return self._lower.mass(np.asarray(x, dtype=float))

    def sf(self, x: ArrayLike) -> FloatArray:
        """1 − cdf, without its loss of digits in the upper tail."""
        return self._upper.mass(-np.asarray(x, dtype=float))

    def ppf(self, q: ArrayLike) -> FloatArray:
        """The quantile at each level ``q``; NaN outside [0, 1], as in SciPy."""
        q = np.asarray(q, dtype=float)
        return self.locate(q, 1 - q)

    def isf(self, q: ArrayLike) -> FloatArray:
        """The inverse of ``sf``."""
        q = np.asarray(q, dtype=float)
        return self.locate(1 - q, q)

    def support(self) -> Bounds:
        """The bounds beyond which there is no mass."""
        return UNBOUNDED

    def median(self) -> float:
        return float(self.ppf(0.5))

    def interval(self, confidence: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """The ends of the interval that holds ``confidence``, with equal mass either side."""
        tail = mass_in_each_tail(confidence)
        return self.ppf(tail), self.isf(tail)

    def rvs(self, size: Size = None, random_state: Any = None) -> FloatArray:
        """Draws by inversion. ``random_state`` is a seed, a NumPy generator or a RandomState."""
        return self._draw(size, as_generator(random_state))

    def rough_draws(self, size: int, rng: np.random.Generator) -> FloatArray:
        """Sorted draws, many times faster than ``rvs``, from the cdf drawn in straight lines."""
        tail = self._lower
        return np.interp(np.sort(rng.random(size)) * tail.total, tail.below, tail.points)

    def moment(self, order: int) -> float:
        """The moment E[X^order] about zero."""
        points, masses = self.masses
        return float(masses @ points ** whole_number("order", order, 0, MAX_MOMENT))

    def mean(self) -> float:
        return self.moment(1)

    def var(self) -> float:
        points, masses = self.masses
        return float(masses @ (points - self.mean()) ** 2)

    def std(self) -> float:
        return math.sqrt(self.var())

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        return self.ppf(rng.random(size))

    def _outline(self) -> Outline:
        return Outline(tabulate(self.pdf, self.landmarks()))

    def locate(self, below: FloatArray, above: FloatArray) -> FloatArray:
        """The point with these masses below and above it, found from the nearer tail."""
        x = np.select([below == 0, above == 0], self.support(), np.nan)
        left, right = (below > 0) & (below <= 0.5), (above > 0) & (below > 0.5)
        x[left], x[right] = self._lower.inverse(below[left]), -self._upper.inverse(above[right])
        return x[()]

    @cached_property
    def masses(self) -> tuple[FloatArray, FloatArray]:
        """Points and their masses, whose sums stand for integrals over the distribution."""
        table = self.outline.table
        points, weights = rule(table.edges)
        return points.ravel(), (weights * table.values).ravel() / table.integral()

    @cached_property
    def _lower(self) -> "_Tail":
        return _Tail(self.outline.table)

    @cached_property
    def _upper(self) -> "_Tail":
        """The lower tail of the mirror image."""
        table = self.outline.table
        return _Tail(Piecewise(-table.edges[::-1], table.values[::-1, ::-1].copy()))


class Fit(NamedTuple):
    """A fitted density, its log-likelihood, and the effective number of its parameters."""

    density: Distribution
    loglik: float
    parameters: float

    def merit(self) -> float:
        """A rough score, for deciding which fits are worth making."""
        return self.loglik - PRICE * self.parameters


class _Tail:
    """The mass below each point of a tabulated density, and its inverse."""

    def __init__(self, table: Piecewise) -> None:
        self.table, edges = table, table.edges
        inner = nodes(edges[:-1], edges[1:])[:, 1:-1]
        self.points = np.union1d(edges, inner)
        self.below = np.maximum.accumulate(table.cumulative(self.points))
        self.total = self.below[-1]

    def mass(self, x: FloatArray) -> FloatArray:
        share = np.clip(self.table.cumulative(x) / self.total, 0, 1)
        return np.select([x <= self.points[0], x >= self.points[-1]], [0.0, 1.0], share)[()]

    def inverse(self, q: FloatArray) -> FloatArray:
        """Newton's method, kept inside a bracket."""
        wanted = q * self.total
        after = np.searchsorted(self.below, wanted).clip(1)
        low, high = self.points[after - 1], self.points[after]
        x, close = np.interp(wanted, self.below, self.points), 1e-6 * (high - low)
        todo = np.arange(q.size)
        for _ in range(MAX_STEPS):
            at = x[todo]
            excess = self.table.cumulative(at) - wanted[todo]
            low[todo[excess < 0]], high[todo[excess > 0]] = at[excess < 0], at[excess > 0]
            with np.errstate(all="ignore"):
                newton = at - excess / self.table(at)
            inside = (low[todo] <= newton) & (newton <= high[todo])
            x[todo] = np.where(inside, newton, (low[todo] + high[todo]) / 2)
            todo = todo[np.abs(x[todo] - at) > close[todo]]  # a step leaves about its square
            if not todo.size:
                break
        return x
