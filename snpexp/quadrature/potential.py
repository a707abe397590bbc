"""The integral of a table against log|x − r|, exact however near the line the complex r lies."""

import cmath
import math

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.compiled import entry, kernel
from snpexp.quadrature.panels import NODES, WEIGHTS, Piecewise

# A root is near a panel if its distances to the ends add up to less than this many half-widths.
# Beyond, the panel's own nodes are enough; within, the recurrence below loses under 7 digits.
NEAR = 2.5


def log_potential(table: Piecewise, centre: float, scale: float, roots: np.ndarray) -> float:
    """Σ over the ``roots`` of ∫ table(x) log|z − root| dx, where z = (x − centre) / scale."""
    edges = (table.edges - centre) / scale
    widths = np.diff(table.edges)
    return _sum_panels(edges, widths, table.values, table.coefficients, roots, NODES, WEIGHTS)


@entry
def _sum_panels(
    edges: FloatArray,
    widths: FloatArray,
    values: FloatArray,
    coefficients: FloatArray,
    roots: np.ndarray,
    nodes: FloatArray,
    weights: FloatArray,
) -> float:
    """``values`` and Legendre ``coefficients`` have shape (panel, node)."""
    total = 0.0
    products = np.empty(nodes.size)
    for panel in range(widths.size):
        half = (edges[panel + 1] - edges[panel]) / 2
        middle = edges[panel] + half
        # Each far root gives a factor between 1/25 and 4 at each node, so one logarithm serves all.
        products[:] = 1.0
        mean, log_sizes = 0.0, 0.0
        for root in roots:
            offset = root - middle
            size = abs(offset)
            if size < 2 * half and abs(offset - half) + abs(offset + half) < NEAR * half:
                mean += _near_root(coefficients[panel], offset / half)
                log_sizes += math.log(half)
            else:
                log_sizes += math.log(size)
                along, across, reach = offset.real / size, offset.imag / size, half / size
                for j in range(nodes.size):
                    products[j] *= (reach * nodes[j] - along) ** 2 + across**2
        for j in range(nodes.size):
            mean += weights[j] * values[panel, j] * (log_sizes + math.log(products[j]) / 2)
        total += widths[panel] * mean
    return total


@kernel
def _near_root(coefficients: FloatArray, w: complex) -> float:
    """The mean over [−1, 1] of a Legendre series times log|u − w|.

    For Pₖ it is the real part of (Qₖ₊₁(w) − Qₖ₋₁(w)) / (2k + 1), with Legendre's functions of the
    second kind.
    """
    w = complex(w.real, max(abs(w.imag), 1e-100))  # off the cut, and off its ends
    log_above, log_below = cmath.log(w + 1), cmath.log(w - 1)
    mean = coefficients[0] * (((w + 1) * log_above - (w - 1) * log_below).real / 2 - 1)
    before = (log_above - log_below) / 2
    current = w * before - 1
    for k in range(1, coefficients.size):
        following = ((2 * k + 1) * w * current - k * before) / (k + 1)
        mean += coefficients[k] * (following - before).real / (2 * k + 1)
        before, current = current, following
    return mean
