"""What every true density offers."""

from abc import ABC, abstractmethod
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import MAX_MAGNITUDE, FloatArray
from snpexp.errors import InputError
from snpexp.quadrature.bisection import boundary
from snpexp.quadrature.outline import Outline
from snpexp.quadrature.underflow import ContinuedLog

Size = int | tuple[int, ...] | None
Seed = int | np.random.Generator | np.random.SeedSequence | None


class Density(ABC):
    """A density on the line. Whatever a subclass has no formula for comes from its outline."""

    name: str
    parameters: dict[str, Any]

    @abstractmethod
    def pdf(self, x: ArrayLike) -> FloatArray:
        """The density at ``x``."""

    @abstractmethod
    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray: ...

    @abstractmethod
    def _outline(self) -> Outline: ...

    def rvs(self, size: Size = None, random_state: Seed = None) -> FloatArray:
        """Independent draws.

        Parameters
        ----------
        size
            How many, or the shape of the array: by default, one number.
        random_state
            A seed or a NumPy generator.

        Examples
        --------
        >>> snpexp.density("claw").rvs(500, random_state=1)
        """
        return self._draw(size, np.random.default_rng(random_state))

    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The logarithm of the density. It is continued where the density merely underflows."""
        x = np.asarray(x, dtype=float)
        return self._continued_log(x.ravel()).reshape(x.shape)[()]

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The probability of a draw at or below ``x``."""
        return self.outline.cdf(x)

    def ppf(self, q: ArrayLike) -> FloatArray:
        """The inverse of ``cdf``: the ends of the support at 0 and 1, and NaN beyond them."""
        q = np.asarray(q, dtype=float)
        x = np.full(q.shape, np.nan)
        inside, at_end = (q > 0) & (q < 1), (q == 0) | (q == 1)
        x[inside] = self.outline.ppf(q[inside])
        if at_end.any():
            x[at_end] = self._support[q[at_end].astype(int)]
        return x[()]

    def cf(self, t: ArrayLike) -> np.ndarray:
        """The characteristic function, E exp(itX)."""
        return self.outline.table.fourier(t)

    @cached_property
    def m3(self) -> float:
        """The integral of the squared density; ``inf`` where it diverges."""
        return float(self.outline.square)

    @cached_property
    def outline(self) -> Outline:
        """The table from which the losses are integrated."""
        return self._outline()

    @cached_property
    def _support(self) -> FloatArray:
        edges = self.outline.table.edges
        beyond = edges[[0, -1]] + np.ptp(edges) * np.array([-1, 1])
        inside = self.outline.ppf(np.array([1e-9, 1 - 1e-9]))
        ends = boundary(lambda x: self.logpdf(x) != -np.inf, inside, beyond)[0]
        return np.where(self.logpdf(beyond) == -np.inf, ends, [-np.inf, np.inf])

    @cached_property
    def _continued_log(self) -> ContinuedLog:
        return ContinuedLog(self._plain_log, self._outline_once)

    def _outline_once(self) -> Outline:
        return self.outline

    def _plain_log(self, x: FloatArray) -> FloatArray:
        """The logarithm as floats give it. Only a signed density has NaN, where it is negative."""
        with np.errstate(all="ignore"):
            heights = self.pdf(x)
            if np.any(heights < 0) and not self.outline.signed:
                heights = np.maximum(heights, 0)
            return np.where(np.isnan(heights) & ~np.isnan(x), -np.inf, np.log(heights))

    def __repr__(self) -> str:
        settings = ", ".join(f"{key}={value!r}" for key, value in self.parameters.items())
        return f"{self.name}({settings})"


def number(
    name: str, value: object, least: float = -MAX_MAGNITUDE, most: float = MAX_MAGNITUDE
) -> float:
    """``value`` as a float, if it is a number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= float(value) <= most:
        limits = "" if least == -MAX_MAGNITUDE else f" from {least:g} to {most:g}"
        raise InputError(f"{name} must be a finite number{limits}, not {value!r}")
    return float(value)
