"""Bisection that ends at neighbouring floats in 64 steps, whatever their magnitude."""

from collections.abc import Callable

import numpy as np

from snpexp.arrays import FloatArray, IntArray


def boundary(
    holds: Callable[[FloatArray], np.ndarray], inside: FloatArray, outside: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Move each pair together, so that ``holds`` stays true ``inside`` and false ``outside``."""
    near, far = _ranks(inside), _ranks(outside)
    while True:
        middle = (near >> 1) + (far >> 1) + (near & far & 1)  # their sum could overflow
        if np.all((middle == near) | (middle == far)):
            return _floats(near), _floats(far)
        is_inside = holds(_floats(middle))
        near, far = np.where(is_inside, middle, near), np.where(is_inside, far, middle)


def _ranks(x: FloatArray) -> IntArray:
    """The number of floats between 0 and each ``x``, with its sign."""
    counts = np.abs(x).view(np.int64)
    return np.where(x < 0, -counts, counts)


def _floats(ranks: IntArray) -> FloatArray:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
