"""Adaptive quadrature, by writing a function as one polynomial on each of a row of panels.

The nodes are Gauss–Lobatto's. They include a panel's ends, so no jump can hide beside one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.polynomial import legendre
from numpy.typing import ArrayLike
from scipy.special import roots_jacobi, spherical_jn

from snpexp.arrays import FloatArray

Function = Callable[[FloatArray], FloatArray]

ORDER = 24  # nodes a panel: they interpolate three waves, and integrate six, to about 1e-9
RELATIVE_ERROR = 1e-8  # of a panel's last terms; the error of its integral is about the square
NEGLIGIBLE = 1e-14  # an area that does not count, where the whole is near 1
MAX_HALVINGS = 200
BATCH = 256  # panels that are refined together, few enough to stay in the cache
MAX_ROUGH_PANELS = 1 << 15  # more than this at once is noise, so the tolerance gives way

NODES = np.concatenate([[-1], roots_jacobi(ORDER - 2, 1, 1)[0], [1]])
_POLYNOMIALS = legendre.legvander(NODES, ORDER - 1)
WEIGHTS = 1 / (ORDER * (ORDER - 1) * _POLYNOMIALS[:, -1] ** 2)  # they add up to 1
_TO_COEFFICIENTS = np.linalg.inv(_POLYNOMIALS).T
_QUARTER_NODES = (NODES + np.array([[-3], [-1], [1], [3]])).ravel() / 4
_TO_QUARTERS = _TO_COEFFICIENTS @ legendre.legvander(_QUARTER_NODES, ORDER - 1).T


def nodes(left: FloatArray, right: FloatArray) -> FloatArray:
    """Shape (panel, node). The ends move just inside, off any jump or pole that lies on an edge."""
    width = right - left
    points = left[:, None] + width[:, None] * ((NODES + 1) / 2)
    inset = np.minimum(np.maximum(4 * _ulp(left, right), 1e-15 * width), width / 2)
    points[:, 0], points[:, -1] = left + inset, right - inset
    return points


def rule(edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The nodes and weights of the panels between ``edges``, each of shape (panel, node)."""
    return nodes(edges[:-1], edges[1:]), np.diff(edges)[:, None] * WEIGHTS


@dataclass(frozen=True, eq=False)
class Piecewise:
    """The polynomials through ``values``, shape (panel, node), and zero beyond the ``edges``."""

    edges: FloatArray
    values: FloatArray

    def __call__(self, x: FloatArray) -> FloatArray:
        return _evaluate(self.edges, self.coefficients, x.ravel()).reshape(x.shape)

    def integral(self, power: int = 1) -> float:
        """The integral of the function, or of a power of it."""
        return float(np.sum(np.diff(self.edges) * (self.values**power @ WEIGHTS)))

    def cumulative(self, x: FloatArray) -> FloatArray:
        """The integral up to each ``x``."""
        inside = np.clip(x, self.edges[0], self.edges[-1]).ravel()
        return _evaluate(self.edges, self._antiderivative, inside).reshape(x.shape)

    def fourier(self, t: ArrayLike) -> np.ndarray:
        """∫ exp(itx) f(x) dx, by Filon's method: exact however fast the exponential turns."""
        half = np.diff(self.edges) / 2
        turn = np.multiply.outer(t, half)
        sizes = half @ np.abs(self.coefficients)
        degrees = np.flatnonzero(sizes >= NEGLIGIBLE * sizes[0]).tolist()
        panels = sum(1j**k * self.coefficients[:, k] * spherical_jn(k, turn) for k in degrees)
        phase = np.exp(1j * np.multiply.outer(t, self.edges[:-1] + half))
        return np.sum(2 * half * phase * panels, axis=-1)

    @cached_property
    def coefficients(self) -> FloatArray:
        """Those of each panel's Legendre series, shape (panel, degree)."""
        return self.values @ _TO_COEFFICIENTS

    @cached_property
    def _antiderivative(self) -> FloatArray:
        half = np.diff(self.edges)[:, None] / 2
        terms = legendre.legint(self.coefficients * half, lbnd=-1, axis=1)
        terms[1:, 0] += np.cumsum(terms.sum(axis=1))[:-1]
        return np.ascontiguousarray(terms)


class Mesh(NamedTuple):
    """Panels with the true density at their nodes. All but ``widths`` have shape (panel, node)."""

    widths: FloatArray
    nodes: FloatArray
    weights: FloatArray
    truth: FloatArray

    def integral(self, heights: FloatArray) -> float:
        return float((self.weights * heights).sum())

    def risk(self, heights: FloatArray) -> float:
        """∫f̂² − 2∫f̂f, for an estimate f̂ with these heights at the nodes."""
        return self.integral(heights * (heights - 2 * self.truth))


def mesh(truth: Piecewise, edges: FloatArray) -> Mesh:
    """The panels between ``edges``, cut again wherever those of ``truth`` meet."""
    edges = np.union1d(edges, np.clip(truth.edges, edges[0], edges[-1]))
    points, weights = rule(edges)
    return Mesh(np.diff(edges), points, weights, truth(points))


def tabulate(function: Function, edges: FloatArray, negligible: float = NEGLIGIBLE) -> Piecewise:
    """Halve the panels between ``edges`` until a polynomial matches ``function`` on each."""
    left, right = edges[:-1], edges[1:]
    starts, tables, tolerance = [], [], RELATIVE_ERROR
    for halvings in range(MAX_HALVINGS + 1):
        values = function(nodes(left, right).ravel()).reshape(-1, ORDER)
        rounding = 4 * _ulp(left, right) * np.ptp(values, axis=1)  # from that of the nodes
        error = _roughness(values) * (right - left) - rounding - negligible
        area = np.abs(values) @ WEIGHTS * (right - left)
        while np.count_nonzero(error > tolerance * area) > MAX_ROUGH_PANELS:
            tolerance *= 4
        rough = (error > tolerance * area) & (halvings < MAX_HALVINGS)
        starts.append(left[~rough])
        tables.append(values[~rough])
        if not rough.any():
            break
        middle = (left[rough] + right[rough]) / 2
        left, right = np.append(left[rough], middle), np.append(middle, right[rough])
    left = np.concatenate(starts)
    order = np.argsort(left)
    return Piecewise(np.append(left[order], edges[-1]), np.concatenate(tables)[order])


def integrate_kinked(
    combine: Function, values: FloatArray, widths: FloatArray, tolerance: float
) -> float:
    """Integrate a function with kinks, such as |f − g|, of functions that are smooth on each panel.

    ``values`` has shape (function, panel, node), and ``combine`` removes its first axis. Panels are
    quartered by interpolation, with no new evaluations: once each, since two kinks can hide between
    neighbouring nodes, and again while their error may pass ``tolerance``.
    """
    total = 0.0
    for first in range(0, widths.size, BATCH):
        part, width = values[:, first : first + BATCH], widths[first : first + BATCH]
        while width.size:
            part = (part @ _TO_QUARTERS).reshape(len(values), -1, ORDER)
            width = np.repeat(width / 4, 4)
            heights = combine(part)
            rough = _roughness(heights) * width > tolerance
            total += np.sum(width * (heights @ WEIGHTS), where=~rough)
            part, width = part[:, rough], width[rough]
    return float(total)


def _roughness(values: FloatArray) -> FloatArray:
    """The size of each panel's last four Legendre terms."""
    return np.abs(values @ _TO_COEFFICIENTS[:, -4:]) @ np.ones(4)


def _ulp(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.spacing(np.maximum(-left, right))


@njit(cache=True, error_model="numpy")
def _evaluate(edges: FloatArray, coefficients: FloatArray, x: FloatArray) -> FloatArray:
    """Sum each panel's Legendre series at the ``x`` that lie in it. Fastest for sorted ``x``."""
    terms = coefficients.shape[1]
    rise, fall = np.empty(terms), np.empty(terms)
    for k in range(terms):
        rise[k], fall[k] = (2 * k + 1) / (k + 1), (k + 1) / (k + 2)
    result = np.zeros(x.size)
    panel = 0
    for i in range(x.size):
        if x[i] < edges[0] or x[i] > edges[-1]:
            continue
        if not edges[panel] <= x[i] < edges[panel + 1]:
            panel, beyond = 0, edges.size - 1
            while beyond - panel > 1:
                middle = (panel + beyond) // 2
                panel, beyond = (middle, beyond) if edges[middle] <= x[i] else (panel, middle)
        u = 2 * (x[i] - edges[panel]) / (edges[panel + 1] - edges[panel]) - 1
        last = before = 0.0
        for k in range(terms - 1, -1, -1):  # Clenshaw's recurrence
            last, before = coefficients[panel, k] - fall[k] * before + rise[k] * u * last, last
        result[i] = last
    return result
