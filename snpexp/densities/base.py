"""What every true density offers."""

from abc import ABC, abstractmethod
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import MAX_MAGNITUDE, FloatArray
from snpexp.errors import InputError
from snpexp.quadrature.outline import Outline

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
        """Independent draws. ``random_state`` is a seed or a NumPy generator."""
        return self._draw(size, np.random.default_rng(random_state))

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The probability of a draw at or below ``x``."""
        return self.outline.cdf(x)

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
