"""Cubic B-splines on evenly spaced knots, continued as straight lines beyond the last ones."""

from typing import NamedTuple

import numpy as np

from snpexp.arrays import FloatArray, IntArray
from snpexp.compiled import entry, inlined

FAR = 1e100  # in intervals; further out, a straight line could overflow


class Knots(NamedTuple):
    """``intervals`` of equal width from ``start``. They carry ``intervals + 3`` B-splines."""

    start: float
    step: float
    intervals: int

    @property
    def centres(self) -> FloatArray:
        """Where each B-spline peaks."""
        return self.start + self.step * np.arange(-1, self.intervals + 2)

    def design(self, x: FloatArray) -> tuple[IntArray, FloatArray]:
        """The first of the four B-splines that reach each ``x``, and their values, (point, 4)."""
        return _design((x - self.start) / self.step, self.intervals)

    def evaluate(self, coefficients: FloatArray, x: FloatArray) -> FloatArray:
        _evaluate(values := x.flatten(), self.start, self.step, coefficients)
        return values.reshape(x.shape)


@inlined
def _splines(u: float, intervals: int) -> tuple[int, float, float, float, float]:
    """The interval of ``u``, which counts intervals from the first knot, and its four B-splines."""
    inside = min(u, intervals) if u > 0 else 0.0
    first = min(int(inside), intervals - 1)
    t, beyond = inside - first, min(max(u - inside, -FAR), FAR)
    s = 1 - t
    return (
        first,
        s * s * (s / 6 - beyond / 2),
        2 / 3 + t * (t * (t / 2 - 1) + beyond * (1.5 * t - 2)),
        2 / 3 + s * (s * (s / 2 - 1) - beyond * (1.5 * s - 2)),
        t * t * (t / 6 + beyond / 2),
    )


@entry
def _design(u: FloatArray, intervals: int) -> tuple[IntArray, FloatArray]:
    first, values = np.empty(u.size, np.int64), np.empty((u.size, 4))
    for i in range(u.size):
        first[i], values[i, 0], values[i, 1], values[i, 2], values[i, 3] = _splines(u[i], intervals)
    return first, values


@entry
def _evaluate(x: FloatArray, start: float, step: float, c: FloatArray) -> None:
    """Overwrite ``x`` with the spline there."""
    for i in range(x.size):
        j, b0, b1, b2, b3 = _splines((x[i] - start) / step, c.size - 3)
        x[i] = b0 * c[j] + b1 * c[j + 1] + b2 * c[j + 2] + b3 * c[j + 3]
