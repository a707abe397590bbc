"""Kernel estimates: the Gaussian one, and Davis's with the sinc kernel."""

import math
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import ArrayLike
from scipy.special import sici

from snpexp.arrays import MAX_MAGNITUDE, FloatArray, IntArray, as_sample
from snpexp.densities.base import Density, Size, number
from snpexp.kernel.characteristic import band_sum, transform, unit_rule
from snpexp.quadrature.bisection import boundary
from snpexp.quadrature.outline import Outline
from snpexp.quadrature.panels import Mesh, Piecewise, mesh, rule

TERMS = 20  # of the series for a box one bandwidth wide: the error is below 1e-15 of the peak
DROP = 37  # a box counts while its kernel is within exp(−DROP) of the nearest box's
FAINT = 1e-5  # of one kernel's peak; below it the series loses relative accuracy
PANEL = 5  # bandwidths across a panel of the quadrature
SINC_PANEL = 16  # the same for the sinc kernel, whose wave is 2π bandwidths long
SINC_WINDOW = 1 << 15  # bandwidths from the median; beyond, sinc smoothing leaves f as it is


class KernelDensity(Density):
    """The Gaussian kernel estimate, with every method of a ``Density``.

    Its pdf is a fast Gauss transform, so a value costs the same whatever the size of the sample.

    Parameters
    ----------
    x
        The sample.
    h
        The bandwidth: the kernel's standard deviation, in the units of the data.
    cutoff
        Chiu's Λ, to keep with the estimate if his rule chose ``h``.

    Examples
    --------
    >>> KernelDensity(x, snpexp.bandwidth(x)).pdf(0.0)
    """

    name = "KernelDensity"

    def __init__(self, x: ArrayLike, h: float, cutoff: float = math.nan) -> None:
        self.x = np.sort(as_sample(x))
        self.bandwidth = number("the bandwidth", h, MAX_MAGNITUDE**-2)
        self.cutoff = cutoff  # Chiu's Λ, where his rule chose h
        self.parameters = {"n": self.x.size, "h": self.bandwidth}
        self._centres, self._moments = _boxes(self.x, self.bandwidth)

    def pdf(self, x: ArrayLike) -> FloatArray:
        t = np.asarray(x, dtype=float)
        flat, h = t.ravel(), self.bandwidth
        sums = _sum_boxes(self._centres, self._moments, h, flat, self._centres.searchsorted(flat))
        return sums.reshape(t.shape)[()] / (self.x.size * h * math.sqrt(2 * math.pi))

    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The logarithm of the density, which stays finite far beyond where that underflows."""
        t = np.asarray(x, dtype=float)
        flat, h = t.ravel(), self.bandwidth
        sums = _sum_boxes(self._centres, self._moments, h, flat, self._centres.searchsorted(flat))
        logs, faint = np.log(np.maximum(sums, FAINT)), sums < FAINT
        logs[faint] = _log_sum_points(self.x, h, flat[faint], self.x.searchsorted(flat[faint]))
        return logs.reshape(t.shape)[()] - math.log(self.x.size * h * math.sqrt(2 * math.pi))

    def compare(self, truth: Density) -> tuple[Mesh, FloatArray]:
        """A mesh on which both densities are smooth, and the estimate at its nodes."""
        grid = mesh(truth.outline.table, self._edges)
        return grid, self.pdf(grid.nodes)

    @cached_property
    def _edges(self) -> FloatArray:
        """The cells of a lattice that lie within two of a point. Between them the pdf is nil."""
        width = PANEL * self.bandwidth
        cells = np.add.outer(np.floor(self._centres / width), np.arange(-2, 4))
        return np.unique(cells * width)

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        return rng.normal(rng.choice(self.x, size), self.bandwidth)

    def _outline(self) -> Outline:
        return Outline(Piecewise(self._edges, self.pdf(rule(self._edges)[0])))


class SincEstimate:
    """The mean of sin((t − x)/h) / (π(t − x)): φₙ cut off at 1/h. It takes negative values.

    Parameters
    ----------
    x
        The sample.
    h
        The bandwidth, in the units of the data.

    Examples
    --------
    >>> SincEstimate(x, snpexp.bandwidth(x, "davis")).pdf(0.0)
    """

    def __init__(self, x: ArrayLike, h: float) -> None:
        self.x = as_sample(x)
        self.bandwidth = number("the bandwidth", h, MAX_MAGNITUDE**-2)
        self.cutoff = math.nan  # kept for Chiu's Λ

    def pdf(self, x: ArrayLike) -> FloatArray:
        period = math.pi * self.bandwidth
        heights = [np.sinc((t - self.x) / period).mean() for t in np.ravel(x)]
        return np.divide(heights, period).reshape(np.shape(x))[()]

    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The logarithm of the estimate, which is NaN where that is negative."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The integral up to ``x``. It does not rise everywhere, and it strays beyond 0 and 1."""
        sines = [sici((t - self.x) / self.bandwidth)[0].mean() for t in np.ravel(x)]
        return 0.5 + np.divide(sines, math.pi).reshape(np.shape(x))[()]

    def ppf(self, q: ArrayLike) -> FloatArray:
        """Where ``cdf`` rises through ``q``: the first time, as far as a coarse grid can tell."""
        q = np.asarray(q, dtype=float)
        x = np.select([q == 0, q == 1], [-np.inf, np.inf], np.nan)
        inside = (q > 0) & (q < 1)
        rungs = np.concatenate([[-np.inf], np.quantile(self.x, np.linspace(0, 1, 33)), [np.inf]])
        above = np.maximum.accumulate(self.cdf(rungs)).searchsorted(q[inside])
        with np.errstate(over="ignore"):
            x[inside] = boundary(
                lambda t: self.cdf(t) >= q[inside], rungs[above], rungs[above - 1]
            )[0]
        return x[()]

    @cached_property
    def m1(self) -> float:
        """The integral of the squared estimate."""
        return band_sum(self.x / self.bandwidth, 0) / (self.x.size**2 * math.pi * self.bandwidth)

    def risk(self, truth: Density) -> float:
        """∫f̂² − 2∫f̂f, by Parseval's identity."""
        h, n, centre = self.bandwidth, self.x.size, np.quantile(self.x, 0.5, method="lower")
        table = truth.outline.table
        u = (self.x - centre) / h
        near = u[np.abs(u) < SINC_WINDOW]
        ends = np.append((table.edges[[0, -1]] - centre) / h, near).clip(-SINC_WINDOW, SINC_WINDOW)
        span = np.ptp(ends)
        edges = np.linspace(ends.min(), ends.max(), 2 + int(span / SINC_PANEL))
        grid = mesh(table, centre + h * edges)
        v, masses = (grid.nodes.ravel() - centre) / h, (grid.weights * grid.truth).ravel()
        cross = math.pi * h * table(self.x[np.abs(u) >= SINC_WINDOW]).sum()
        for t, weights in unit_rule(span):
            product = transform(near, np.ones(near.size), t) * transform(v, masses, t).conj()
            cross += np.sum(weights * product.real)
        return float(band_sum(u, 0) / n**2 - 2 * cross / n) / (math.pi * h)


@njit(cache=True, error_model="numpy")
def _boxes(x: FloatArray, h: float) -> tuple[FloatArray, FloatArray]:
    """Group sorted ``x`` into boxes at most ``h`` wide: their centres, and Σ exp(−v²/2) vᵏ/k!.

    With u and v measured from a centre, exp(−(u − v)²/2) = exp(−u²/2) Σₖ uᵏ exp(−v²/2) vᵏ/k!.
    """
    starts = np.zeros(x.size + 1, np.int64)
    count = 0
    for i in range(1, x.size + 1):
        if i == x.size or x[i] - x[starts[count]] > h:
            count += 1
            starts[count] = i
    centres, moments = np.empty(count), np.zeros((count, TERMS))
    for box in range(count):
        centres[box] = (x[starts[box]] + x[starts[box + 1] - 1]) / 2
        for i in range(starts[box], starts[box + 1]):
            v = (x[i] - centres[box]) / h
            term = math.exp(-v * v / 2)
            for k in range(TERMS):
                moments[box, k] += term
                term *= v * (1 / (k + 1))
    return centres, moments


@njit(cache=True, error_model="numpy", fastmath={"contract"})
def _sum_boxes(
    centres: FloatArray, moments: FloatArray, h: float, t: FloatArray, following: IntArray
) -> FloatArray:
    """Σ exp(−(t − x)²/2h²) at each ``t``, working outward from the box ``following`` it."""
    sums = np.empty(t.size)
    for i in range(t.size):
        total = math.nan if math.isnan(t[i]) else 0.0
        limit = 750.0  # exp underflows
        for direction in (-1, 1):
            box = following[i] - (direction < 0)
            while 0 <= box < centres.size:
                u = (t[i] - centres[box]) / h
                if not u * u / 2 < limit:
                    break
                limit = min(limit, u * u / 2 + DROP)
                series = 0.0
                for k in range(TERMS - 1, -1, -1):
                    series = series * u + moments[box, k]
                total += math.exp(-u * u / 2) * series
                box += direction
        sums[i] = total
    return sums


@njit(cache=True, error_model="numpy")
def _log_sum_points(x: FloatArray, h: float, t: FloatArray, following: IntArray) -> FloatArray:
    """log Σ exp(−(t − x)²/2h²) at each ``t``, working outward from the point ``following`` it."""
    logs = np.empty(t.size)
    for i in range(t.size):
        before, after = x[max(following[i] - 1, 0)], x[min(following[i], x.size - 1)]
        nearest = before if abs(t[i] - before) < abs(t[i] - after) else after
        total = 0.0
        for direction in (-1, 1):
            j = following[i] - (direction < 0)
            while 0 <= j < x.size:
                drop = (nearest - x[j]) / h * ((t[i] - x[j]) + (t[i] - nearest)) / h / 2
                if not drop < DROP:
                    break
                total += math.exp(-drop)
                j += direction
        logs[i] = math.log(total) - ((t[i] - nearest) / h) ** 2 / 2
    return logs
