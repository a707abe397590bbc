"""The EM algorithm for a normal mixture on weighted nodes, with SQUAREM's extrapolation.

A point has shape (3, component): the log weights, the means and the log standard deviations.
"""

import math

import numpy as np
from numba import njit

from snpexp.arrays import FloatArray
from snpexp.compiled import entry, inlined, kernel

LONGEST_LEAP = 32.0  # in steps of EM
LEAST_VARIANCE = 1e-20  # in standard units; it stops a component that closes in on tied points
PRIOR_COUNT = 0.5  # added to each component's count, so that none dies out


# A kernel whose sums may be taken in any order, which lets them run in SIMD.
summing = njit(fastmath={"reassoc", "contract"}, error_model="numpy")


@inlined
def _exp(u: float) -> float:
    """exp(u) for u ≤ 0, to eight digits where it counts. Unlike ``math.exp``, it runs in SIMD."""
    v = max(u, -40.0) / 64
    e = 1 + v * (1 + v * (1 / 2 + v * (1 / 6 + v * (1 / 24 + v * (1 / 120 + v / 720)))))
    e *= e * e * e
    e *= e * e * e
    return (e * e) * (e * e)


@summing
def _expect(x: FloatArray, point: FloatArray, work: FloatArray) -> None:
    """Fill ``work``: each component's term over the largest, their sum, and the largest's log."""
    count = point.shape[1]
    total, top = work[count], work[count + 1]
    mass = 0.0
    for j in range(count):
        mass += math.exp(point[0, j])
    for i in range(x.size):
        total[i], top[i] = 0.0, -math.inf
    for j in range(count):
        peak = point[0, j] - point[2, j] - math.log(mass * math.sqrt(2 * math.pi))
        mean, sharpness, terms = point[1, j], math.exp(-2 * point[2, j]) / 2, work[j]
        for i in range(x.size):
            terms[i] = peak - (x[i] - mean) * (x[i] - mean) * sharpness
            top[i] = max(top[i], terms[i])
    for j in range(count):
        terms = work[j]
        for i in range(x.size):
            terms[i] = _exp(terms[i] - top[i])
            total[i] += terms[i]


@kernel
def _loglik(weights: FloatArray, work: FloatArray) -> float:
    """The log-likelihood at the point that ``_expect`` last saw."""
    value = 0.0
    for i in range(weights.size):
        value += weights[i] * (work[-1, i] + math.log(work[-2, i]))
    return value


@summing
def _maximise(
    x: FloatArray,
    weights: FloatArray,
    point: FloatArray,
    work: FloatArray,
    likeness: float,
    out: FloatArray,
) -> None:
    """Write the next point to ``out``, after ``_expect`` at ``point``. It overwrites ``work``."""
    count = point.shape[1]
    shares = work[count]
    for i in range(x.size):
        shares[i] = weights[i] / shares[i]
    n = log_typical = 0.0
    for j in range(count):
        mass = first = second = 1e-300
        mean, terms = point[1, j], work[j]
        for i in range(x.size):
            share, offset = terms[i] * shares[i], x[i] - mean
            mass += share
            first += share * offset
            second += share * offset * offset
        out[0, j], out[1, j] = mass, mean + first / mass
        out[2, j] = max(second - first * first / mass, 0.0)
        n += mass
        log_typical += mass * 2 * point[2, j]
    # The first of the prior's observations has half the typical variance, and the rest all of it.
    prior_squares = (likeness - 0.5) * math.exp(log_typical / n)
    for j in range(count):
        variance = (out[2, j] + prior_squares) / (max(out[0, j] - 1, 0.0) + likeness)
        out[0, j] = math.log((out[0, j] + PRIOR_COUNT) / (n + count * PRIOR_COUNT))
        out[2, j] = math.log(max(variance, LEAST_VARIANCE)) / 2


@entry
def climb(
    x: FloatArray,
    weights: FloatArray,
    points: FloatArray,
    likeness: float,
    cycles: int,
    tolerance: float,
) -> FloatArray:
    """Improve each of ``points`` in place, and return their log-likelihoods.

    Each variance is drawn towards the components' geometric mean as if by ``likeness``
    observations, so that none can shrink onto a point. A climb ends after ``cycles`` of three
    steps, or when one changes the log-likelihood by less than ``tolerance``.
    """
    count = points.shape[2]
    work, logliks = np.empty((count + 2, x.size)), np.empty(len(points))
    once, twice = np.empty((3, count)), np.empty((3, count))
    for start in range(len(points)):
        point, last, limit = points[start], -math.inf, 2.0
        for cycle in range(cycles + 1):
            _expect(x, point, work)
            logliks[start] = value = _loglik(weights, work)
            if cycle == cycles or not abs(value - last) > tolerance:
                break
            last = value
            _maximise(x, weights, point, work, likeness, once)
            _expect(x, once, work)
            _maximise(x, weights, once, work, likeness, twice)
            _leap(point, once, twice, limit)
            _expect(x, point, work)
            if _loglik(weights, work) > last:
                limit = min(2 * limit, LONGEST_LEAP)
                _maximise(x, weights, point, work, likeness, once)
                _leap(point, once, once, 0.0)
            else:
                limit = 2.0
                _leap(point, twice, twice, 0.0)
    return logliks


@kernel
def _leap(point: FloatArray, once: FloatArray, twice: FloatArray, limit: float) -> None:
    """Move ``point`` along the parabola through its next two steps, to ``twice`` or beyond."""
    speed = bend = 1e-300
    for row in range(3):
        for j in range(point.shape[1]):
            unit = math.exp(once[0, j] - (2 * once[2, j] if row == 1 else 0.0))
            speed += unit * (once[row, j] - point[row, j]) ** 2
            bend += unit * (twice[row, j] - 2 * once[row, j] + point[row, j]) ** 2
    length = max(min(math.sqrt(speed / bend), limit), 1.0)
    for row in range(3):
        for j in range(point.shape[1]):
            step = once[row, j] - point[row, j]
            turn = twice[row, j] - once[row, j] - step
            point[row, j] += length * (2 * step + length * turn)
