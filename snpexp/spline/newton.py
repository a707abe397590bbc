"""Penalised maximum likelihood for a log-spline, by Newton's method on a banded Hessian.

With coefficients c and spline s, the objective is

    totals · c − Σ masses · exp(s) − ½ Σ penalties · (differences of c)²

The first term is the sum of s over the sample. The second is a quadrature for n ∫ exp(s), which
the maximum makes equal to n, so the density needs no constraint (Silverman 1982).
"""

import math

import numpy as np

from snpexp.arrays import FloatArray, IntArray
from snpexp.compiled import entry, inlined, kernel

BAND = 4  # diagonals of the Hessian on and above the main one
TOLERANCE = 2e-3  # the gain that a step must promise
MAX_STEPS = 60
MAX_HALVINGS = 30
REWEIGHTINGS = 5  # of an adaptive penalty, at each stiffness
LEAST_COST = 1e-3  # keeps the weight of a difference finite as the difference vanishes
# A whole step that gains less than this is the last. A reweighting brings another anyway.
LAST_GAIN, LAST_ADAPTIVE_GAIN = 0.05, 1.0
RIDGE = 1e-13  # relative to the diagonal, which keeps the Hessian positive despite rounding


@inlined
def _difference(c: FloatArray, stencil: FloatArray, j: int) -> float:
    total = 0.0
    for a in range(stencil.size):
        total += stencil[a] * c[j + a]
    return total


@kernel
def _likelihood(c: FloatArray, problem: tuple, expected: FloatArray) -> tuple[float, float]:
    """The objective's first two sums. It fills ``expected`` with the terms of the second."""
    first, basis, masses, totals, _ = problem
    fitted = mass = 0.0
    for i in range(masses.size):
        s = 0.0
        for a in range(BAND):  # an unsigned index spares the check for a negative one
            s += basis[i, a] * c[np.uintp(first[i] + a)]
        expected[i] = masses[i] * math.exp(s) if masses[i] > 0 and s > -200 else 0.0
        mass += expected[i]
    for j in range(c.size):
        fitted += totals[j] * c[j]
    return fitted, mass


@kernel
def _penalty(c: FloatArray, stencil: FloatArray, penalties: FloatArray) -> float:
    total = 0.0
    for j in range(penalties.size):
        total += penalties[j] * _difference(c, stencil, j) ** 2
    return total / 2


@kernel
def _derivatives(
    c: FloatArray, problem: tuple, penalties: FloatArray, expected: FloatArray, work: FloatArray
) -> None:
    """Fill ``work`` with the gradient, the band of the information, and that of minus the Hessian.

    Row j of a band holds the entries (j, j) to (j, j + 3).
    """
    first, basis, masses, totals, stencil = problem
    gradient, information, hessian = work[0], work[1], work[2]
    for j in range(c.size):
        gradient[j, 0] = totals[j]
        for a in range(BAND):
            information[j, a] = 0.0
    for i in range(masses.size):
        if expected[i] > 0:
            values = basis[i, 0], basis[i, 1], basis[i, 2], basis[i, 3]
            for a in range(BAND):
                row, term = np.uintp(first[i] + a), expected[i] * values[a]
                gradient[row, 0] -= term
                for offset in range(BAND - a):
                    information[row, offset] += term * values[a + offset]
    for j in range(c.size):
        for a in range(BAND):
            hessian[j, a] = information[j, a]
    for j in range(penalties.size):
        difference = _difference(c, stencil, j)
        for a in range(stencil.size):
            gradient[j + a, 0] -= penalties[j] * difference * stencil[a]
            for b in range(a, stencil.size):
                hessian[j + a, b - a] += penalties[j] * stencil[a] * stencil[b]


@kernel
def _solve(band: FloatArray, step: FloatArray) -> float:
    """Factor ``band`` as UᵀDU, and turn the gradient in column 0 of ``step`` into Newton's step.

    Both have three spare rows of zeros. The result is the gain that the step promises.
    """
    size, gain = len(band) - BAND + 1, 0.0
    for j in range(size):
        band[j, 0] *= 1 + RIDGE
    for j in range(size):
        pivot = band[j, 0] = max(band[j, 0], 1e-200)
        for a in range(1, BAND):
            ratio = band[j, a] / pivot
            for b in range(a, BAND):
                band[j + a, b - a] -= ratio * band[j, b]
            step[j + a, 0] -= ratio * step[j, 0]
            band[j, a] = ratio
        gain += step[j, 0] ** 2 / pivot / 2
    for j in range(size - 1, -1, -1):
        step[j, 0] /= band[j, 0]
        for a in range(1, BAND):
            step[j, 0] -= band[j, a] * step[j + a, 0]
    return gain


@kernel
def _trace(information: FloatArray, factors: FloatArray, inverse: FloatArray) -> float:
    """The trace of the hat matrix, from the inverse Hessian's band, by Takahashi's recurrence."""
    trace = 0.0
    for j in range(len(factors) - BAND, -1, -1):
        for a in range(BAND - 1, -1, -1):
            value = 1 / factors[j, 0] if a == 0 else 0.0
            for b in range(1, BAND):
                value -= factors[j, b] * inverse[j + min(a, b), abs(a - b)]
            inverse[j, a] = value
            trace += value * information[j, a] * (1 if a == 0 else 2)
    return trace


@entry
def fit_stiffnesses(
    first: IntArray,
    basis: FloatArray,
    masses: FloatArray,
    totals: FloatArray,
    stencil: FloatArray,
    stiffnesses: FloatArray,
    adaptive: bool,
    sharpness: float,
    start: FloatArray,
    price: float,
    patience: float,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The coefficients, log-likelihood and effective parameters at each of ``stiffnesses`` in turn.

    ``first``, ``basis`` and ``masses`` describe the quadrature's nodes, and ``stencil`` the
    differences. An ``adaptive`` penalty is on their absolute values, so it lets a few be large,
    and with some ``sharpness`` it grows only as their logarithm. The path ends when the
    log-likelihood, less ``price`` a parameter, is ``patience`` below its best.
    """
    problem, size, n = (first, basis, masses, totals, stencil), start.size, 0.0
    coefficients = np.empty((stiffnesses.size, size))
    logliks, parameters = np.empty(stiffnesses.size), np.empty(stiffnesses.size)
    c, trial, expected = np.empty(size), np.empty(size), np.empty(masses.size)
    penalties, work = np.empty(size - stencil.size + 1), np.zeros((4, size + BAND - 1, BAND))
    for j in range(size):
        c[j] = start[j]
        n += totals[j]
    best, done, last_gain = -math.inf, 0, LAST_ADAPTIVE_GAIN if adaptive else LAST_GAIN
    fitted, mass = _likelihood(c, problem, expected)
    for stiffness in stiffnesses:
        for _ in range(REWEIGHTINGS if adaptive else 1):
            for j in range(penalties.size):
                penalties[j] = stiffness
                if adaptive:
                    cost = abs(_difference(c, stencil, j)) * stiffness
                    penalties[j] *= stiffness / ((cost + LEAST_COST) * (1 + sharpness * cost))
            value = fitted - mass - _penalty(c, stencil, penalties)
            for _ in range(MAX_STEPS):
                _derivatives(c, problem, penalties, expected, work)
                if not _solve(work[2], work[0]) > TOLERANCE:
                    break
                length, last = 1.0, value
                for _ in range(MAX_HALVINGS):
                    for j in range(size):
                        trial[j] = c[j] + length * work[0, j, 0]
                    fitted, mass = _likelihood(trial, problem, expected)
                    value = fitted - mass - _penalty(trial, stencil, penalties)
                    if value > last:
                        break
                    length /= 2
                c, trial = trial, c
                if not value > last or (length == 1 and value - last < last_gain):
                    break
        for j in range(size):
            coefficients[done, j] = c[j] - math.log(mass / n)
        logliks[done] = fitted - n * math.log(mass / n)
        parameters[done] = _trace(work[1], work[2], work[3]) - 1
        score = logliks[done] - price * parameters[done]
        if not math.isfinite(score):
            break
        best, done = max(best, score), done + 1
        if score < best - patience:
            break
    return coefficients[:done], logliks[:done], parameters[:done]
