"""A few weighted nodes that stand in for a sample, so that a search's cost hardly depends on n."""

import math

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.compiled import entry, kernel

GRID = 2.0**20  # rounding to this many steps a standard deviation hides a change of units


def tabulate(y: FloatArray, weights: FloatArray) -> FloatArray:
    """Rows of the distinct values of the standardised, sorted ``y``, their weights, and totals."""
    values = np.rint(y * GRID) / GRID
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    weights = np.add.reduceat(weights, starts)
    return np.array([values[starts], weights, np.cumsum(weights)])


@kernel
def count_below(values: FloatArray, start: int, stop: int, limit: float) -> int:
    """The first index from ``start`` at which the increasing ``values`` reach ``limit``."""
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if values[middle] < limit else (start, middle)
    return start


@kernel
def two_nodes(x: FloatArray, weights: FloatArray, out: FloatArray) -> None:
    """Overwrite two columns of ``out`` with the nodes and weights that match three moments."""
    origin = x[x.size // 2]
    count = first = second = third = 0.0
    for i in range(x.size):
        offset = x[i] - origin
        count += weights[i]
        first += weights[i] * offset
        second += weights[i] * offset * offset
        third += weights[i] * offset * offset * offset
    mean = first / count
    variance = second / count - mean * mean
    centre = (third / count - mean * (3 * variance + mean * mean)) / (2 * variance)
    reach = math.sqrt(centre * centre + variance)
    out[0, 0], out[1, 0] = origin + mean + centre - reach, count * (1 + centre / reach) / 2
    out[0, 1], out[1, 1] = origin + mean + centre + reach, count * (1 - centre / reach) / 2


@entry
def compress(table: FloatArray, smooth: float, roots: FloatArray, tolerance: float) -> FloatArray:
    """Rows of nodes and weights for a ``table`` from ``tabulate``.

    A cell of neighbouring values becomes two nodes. Their error in the log-likelihood is about
    weight × (width / scale)⁴, and a cell is halved until that is below ``tolerance``. The scale on
    which log f bends is ``smooth``, or less near a root of P. ``roots`` rises from −∞ to ∞.
    """
    x, weights, totals = table[0], table[1], table[2]
    out, used = np.empty((2, x.size)), 0
    stops, depth, start = np.empty(64, np.int64), 0, np.intp(0)
    stops[0] = x.size
    while depth >= 0:
        stop = stops[depth]
        low, high = x[start], x[stop - 1]
        if stop - start <= 2:
            for i in range(start, stop):
                out[0, used], out[1, used] = x[i], weights[i]
                used += 1
        else:
            after = count_below(roots, np.intp(0), roots.size, low)
            distance = max(min(low - roots[after - 1], roots[after] - high), 0.0)
            scale = min(smooth, high - low + 2 * distance)
            weight = totals[stop - 1] - totals[start] + weights[start]
            if weight * ((high - low) / scale) ** 4 > tolerance:
                depth += 1
                stops[depth] = count_below(x, start, stop, (low + high) / 2)
                continue
            two_nodes(x[start:stop], weights[start:stop], out[:, used:])
            used += 2
        start, depth = stop, depth - 1
    return out[:, :used].copy()
