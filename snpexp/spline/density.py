"""A fitted log-spline."""

import math
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.fitting.distribution import Distribution
from snpexp.spline.basis import Knots
from snpexp.spline.edges import End

STEEP = 12.0  # a panel over which the log density changes by more than this is cut into pieces
MOST_PIECES = 64
FINE_RULE = leggauss(10)  # on each panel between landmarks, it finds the mass to about 1e-9


class LogSpline(Distribution):
    """The density in proportion to exp(spline), times the factors of its two ``ends``."""

    def __init__(self, knots: Knots, coefficients: FloatArray, ends: tuple[End, End]) -> None:
        self.knots, self.coefficients, self.ends = knots, coefficients, ends

    @property
    def name(self) -> str:  # type: ignore[override]
        edges = [
            f"a {end.kind} on the {'left' if end.side < 0 else 'right'}"
            for end in self.ends
            if end.kind != "tail"
        ]
        return f"log-spline with {' and '.join(edges)}" if edges else "log-spline"

    def logpdf(self, x: ArrayLike) -> FloatArray:
        held, log_factor = _apply(self.ends, np.asarray(x, dtype=float))
        return (self.knots.evaluate(self.coefficients, held) + log_factor - self.log_mass)[()]

    def landmarks(self) -> FloatArray:
        return _landmarks(self.knots, self.ends, int(pieces(self.coefficients)))

    def to_dict(self) -> dict[str, Any]:
        return {
            "form": "spline",
            "knots": self.knots._asdict(),
            "coefficients": self.coefficients.tolist(),
            "ends": [end._asdict() for end in self.ends],
        }

    @cached_property
    def log_mass(self) -> float:
        """The log of the integral of exp(spline) times the factors."""
        points, log_weights = _quadrature(self.knots, self.ends, int(pieces(self.coefficients)))
        terms = self.knots.evaluate(self.coefficients, points) + log_weights
        return float((top := terms.max()) + math.log(np.exp(terms - top).sum()))


def pieces(coefficients: FloatArray) -> FloatArray:
    """Into how many pieces each interval must be cut for ``FINE_RULE``, by row of coefficients."""
    steepest = np.abs(coefficients[..., 1:] - coefficients[..., :-1]).max(axis=-1)
    return np.minimum(steepest // STEEP + 1, MOST_PIECES)


def _apply(ends: tuple[End, End], x: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Where the spline is read for each ``x``, and the log of the ends' factors."""
    left, right = ends
    held = np.maximum(x, left.at) if left.fades else x
    held = np.minimum(held, right.at) if right.fades else held
    return held, right.add_log_factor(x, left.add_log_factor(x, np.zeros(x.shape)))


def _landmarks(knots: Knots, ends: tuple[End, End], cuts: int) -> FloatArray:
    inner = knots.start + knots.step * (np.arange(knots.intervals * cuts + 1) / cuts)
    left, right = (end.landmarks(knots.step * knots.intervals) for end in ends)
    return np.unique(np.concatenate([left, inner, right]).clip(left.min(), right.max()))


@lru_cache(maxsize=64)
def _quadrature(knots: Knots, ends: tuple[End, End], cuts: int) -> tuple[FloatArray, FloatArray]:
    """Points and log weights for the mass, which all the fits of a path share."""
    points, weights = gauss_rule(_landmarks(knots, ends, cuts), FINE_RULE)
    held, log_factor = _apply(ends, points)
    return held, np.log(weights) + log_factor


def gauss_rule(
    edges: FloatArray, rule: tuple[FloatArray, FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """The points and weights of a ``rule`` on [−1, 1], repeated on each panel between ``edges``."""
    half = (edges[1:] - edges[:-1])[:, None] / 2
    return (edges[:-1, None] + half * (rule[0] + 1)).ravel(), (half * rule[1]).ravel()
