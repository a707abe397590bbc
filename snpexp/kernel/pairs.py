"""Sums of a Gaussian's derivatives over all pairs of a sample, in linear time.

A Gaussian of width g is the convolution of two narrow ones, of width s, with a wider one. So each
point is blurred by s onto a lattice, the lattice is correlated with itself, and the resulting
hundred lags give the sum at every g in a band. The trapezoid rule makes each step exact to about
1e-10. Gaps wider than the lags reach are closed up, so ties, outliers and tails cost nothing.
"""

import math

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.special import eval_hermitenorm

from snpexp.arrays import FloatArray
from snpexp.densities.mixture import normal_pdf

BAND = 4  # the ratio of the largest to the smallest g that one lattice serves
BLUR = 1.55  # s in cells, and half the band's smallest g: aliasing is exp(−(π·BLUR)²)
STENCIL = 22  # the cells that one point reaches, about 7s each way
LAGS = 112  # about 9 times the band's largest g
BUFFER = 2048  # cells held at once, so that they stay in the cache


def normal_derivative(u: ArrayLike, order: int) -> FloatArray:
    """The standard normal density's derivative of an even ``order``."""
    return eval_hermitenorm(order, u) * normal_pdf(u, 1)


class PairSums:
    """Σ φ⁽ʳ⁾((xᵢ − xⱼ)/g) over i ≠ j, for any g and even r."""

    def __init__(self, x: FloatArray) -> None:
        values, counts = np.unique(x, return_counts=True)
        self.n = x.size
        self.ties = float(np.sum(counts * (counts - 1)))
        self._gaps, self._counts = np.diff(values), counts.astype(float)
        self._lags: dict[int, FloatArray] = {}

        tail = x.size // 20
        low, high = values[np.searchsorted(np.cumsum(counts), [tail + 1, x.size - tail])]
        self.width = float(high - low or values[-1] - values[0])  # of the central 90%
        real = self._gaps > 4 * np.spacing(np.abs(values[1:]))
        self.least_gap = float(self._gaps.min(where=real, initial=self.width))  # rounding aside

    def __call__(self, g: ArrayLike, order: int) -> FloatArray:
        bands = np.floor(np.log(np.ravel(g) / self.width) / math.log(BAND)).astype(int)
        g_cells = (np.ravel(g) / self._cell(bands))[:, None]
        rest = np.sqrt(g_cells**2 - 2 * BLUR**2)
        kernels = normal_derivative(np.arange(LAGS) / rest, order) * (g_cells / rest) ** (order + 1)
        lags = np.array([self._band(band) for band in bands.tolist()])
        diagonal = self.n * normal_derivative(0.0, order)
        return (kernels * lags).sum(axis=1).reshape(np.shape(g)) - diagonal

    def tied(self, g: ArrayLike, order: int) -> FloatArray:
        """The part of the sum that comes from equal values, and all that remains as g → 0."""
        return self.ties * normal_derivative(0.0, order)

    def _cell(self, band: ArrayLike) -> FloatArray:
        return self.width * np.float_power(BAND, band) / (2 * BLUR)

    def _band(self, band: int) -> FloatArray:
        if band not in self._lags:
            self._lags[band] = _blurred_lags(self._gaps / self._cell(band), self._counts)
        return self._lags[band]


@njit(cache=True, error_model="numpy")
def _blurred_lags(gaps: FloatArray, counts: FloatArray) -> FloatArray:
    """Σ N(k − dᵢⱼ; 2s²) over all i and j, at each lag ±k, for points ``gaps`` cells apart."""
    lags, cells, bell = np.zeros(LAGS), np.zeros(BUFFER), np.empty(STENCIL)
    for k in range(STENCIL):
        bell[k] = math.exp(-0.5 * ((k - STENCIL // 2 + 1) / BLUR) ** 2)
    start, offset, lonely = 0, 0.0, 0.0
    for i in range(counts.size):
        before = min(gaps[i - 1], LAGS + STENCIL) if i else LAGS + STENCIL
        if before >= LAGS and (i == gaps.size or gaps[i] >= LAGS):
            lonely += counts[i] ** 2
            continue
        step = int(offset + before)
        start, offset = start + step, offset + before - step
        if start + STENCIL > BUFFER:
            start -= _correlate(cells, min(start, BUFFER) - LAGS, lags)
        # exp(−(k − offset)²/2s²) factors into bell[k], a constant, and a geometric series in k.
        height = counts[i] * math.exp(-offset * (offset + STENCIL - 2) / (2 * BLUR**2))
        ratio = math.exp(offset / BLUR**2)
        for k in range(STENCIL):
            cells[start + k] += height * bell[k]
            height *= ratio
    for _ in range(2):
        _correlate(cells, BUFFER - LAGS, lags)
    for k in range(LAGS):
        own = lonely * math.exp(-((k / BLUR) ** 2) / 4) * math.sqrt(math.pi) * BLUR
        lags[k] = (lags[k] + own) * (2 if k else 1) / (2 * math.pi * BLUR**2)
    return lags


@njit(cache=True, fastmath={"contract"})
def _correlate(cells: FloatArray, count: int, lags: FloatArray) -> int:
    """Add the first ``count`` cells' products with their followers to ``lags``, then drop them."""
    for c in range(count):
        height = cells[c]
        if height != 0:
            followers = cells[c : c + LAGS]
            for k in range(LAGS):
                lags[k] += height * followers[k]
    for c in range(BUFFER):
        cells[c] = cells[c + count] if c + count < BUFFER else 0.0
    return count
