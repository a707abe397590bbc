"""The Hermite polynomials that are orthonormal under the weight exp(−z²/2)."""

import numpy as np

EPSILON = 1e-5  # the weight of the normal density that keeps an SNP density above zero
FLOOR = EPSILON / np.sqrt(2 * np.pi)  # f = (P² + FLOOR) exp(−z²/2) / σ
FIRST = (2 * np.pi) ** -0.25  # the polynomial of degree 0
MAX_DEGREE = 64
