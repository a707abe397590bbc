"""The Hermite polynomials that are orthonormal under the weight exp(−z²/2)."""

import math

import numpy as np

EPSILON = 1e-5  # the weight of the normal density that keeps an SNP density above zero
FLOOR = EPSILON / np.sqrt(2 * np.pi)  # f = (P² + FLOOR) exp(−z²/2) / σ
FIRST = (2 * np.pi) ** -0.25  # the polynomial of degree 0
MAX_DEGREE = 64

_DEGREES = range(MAX_DEGREE + 20)  # the search and its steps look a little past the top degree
ROOT = np.sqrt(_DEGREES)
PAIR = np.sqrt([k * (k - 1) for k in _DEGREES])
# The orthonormal polynomial of degree k is NORMS[k] times the monic one, which is quicker to find.
NORMS = np.array([FIRST / math.sqrt(math.factorial(k)) for k in _DEGREES])
