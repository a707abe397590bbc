"""The empirical characteristic function φₙ: its values, its first crossing, and its integrals."""

import math
from collections.abc import Iterator
from typing import Any

import finufft
import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.quadrature.panels import rule

# One thread adds in one order, so results repeat bit for bit.
NUFFT: dict[str, Any] = {"eps": 1e-10, "nthreads": 1, "upsampfac": 2.0}
BLOCK = 1 << 17  # frequencies in one transform
ZOOM_CELLS = 4096  # into which a doubtful stretch is cut, at least 16 for each of its own cells
CROSSING_ERROR = 1e-11
MAX_CELLS = 1 << 28  # half a minute of search; gamma_difference(a=0.1) at n = 10,000 needs 2^23
MAX_CELLS_WITH_ATOM = 1 << 23  # where ties alone pass the level, only chance can cancel them
PANEL_TURN = 32  # radians that the fastest wave may turn across one panel of an integral


class NoCrossing(Exception):
    """|φₙ| stays above the level. The message says how far that is known."""


def empirical_cf(x: ArrayLike, t: ArrayLike) -> np.ndarray:
    """φₙ(t), the mean of exp(itx) over the sample ``x``.

    Parameters
    ----------
    x
        The sample.
    t
        The frequencies, in any shape.

    Examples
    --------
    >>> abs(empirical_cf(x, [0.5, 1.0, 2.0])) ** 2
    """
    x, t = as_sample(x), np.asarray(t, dtype=float)
    return transform(x, np.full(x.size, 1 / x.size), t.ravel()).reshape(t.shape)[()]


def transform(x: FloatArray, weights: FloatArray, t: FloatArray) -> np.ndarray:
    """Σ weights · exp(itx) at each ``t``, by a non-uniform FFT where that is the cheaper way."""
    if t.size > 16 and np.ptp(x) * np.ptp(t) < min(x.size * t.size / 8, 3 * BLOCK):
        return finufft.nufft1d3(x, weights.astype(complex), np.ascontiguousarray(t), **NUFFT)
    pieces = np.array_split(t, 1 + x.size * t.size // BLOCK)
    return np.concatenate([(np.exp(1j * np.outer(part, x)) * weights).sum(1) for part in pieces])


def first_crossing(x: FloatArray, level: float) -> float:
    """The least t > 0 with |φₙ(t)| ≤ ``level``."""
    _, counts = np.unique(x, return_counts=True)
    atom = counts.max()
    blame = f"{atom:,} of the {x.size:,} values are equal"
    if 2 * atom / x.size - 1 > level:
        raise NoCrossing(f"at any t, because {blame}")
    budget = MAX_CELLS_WITH_ATOM if atom > max(1, level * x.size) else MAX_CELLS
    search = _Search(x - np.median(x), level, budget + 64 * x.size)

    step = 1 / np.median(np.abs(search.x[search.x != 0]))
    while search.split(step)[1] > level / 2:
        step /= math.sqrt(2)
    start, cells = 0.0, ZOOM_CELLS
    try:
        while (crossing := search.scan(start, step, cells)) is None:
            start, cells = start + step * cells, min(4 * cells, BLOCK)
    except NoCrossing as error:
        raise NoCrossing(f"{error}; {blame}" if atom > 1 else str(error)) from None
    return crossing


class _Search:
    """Clears stretches of t on a grid, and zooms in wherever the grid leaves a doubt."""

    def __init__(self, x: FloatArray, level: float, budget: int) -> None:
        self.x, self.level, self.budget = x, level, budget

    def split(self, step: float) -> tuple[FloatArray, float]:
        """The points that a grid can follow, and how far |φₙ| can dip below their chord.

        Between two frequencies, exp(itx) strays at most (x·step)²/8 from its chord. A point for
        which that exceeds 1, such as a far outlier, is left out: it adds at most 1 to the sum.
        """
        stray = np.minimum(np.abs(self.x) * (step / math.sqrt(8)), 1) ** 2
        return self.x[stray < 1], float(stray.mean())

    def scan(self, start: float, step: float, cells: int) -> float | None:
        """The first crossing in these cells, if there is one."""
        if step * cells < CROSSING_ERROR * start:
            return start
        self.budget -= cells + 2 * self.x.size
        if self.budget < 0:
            raise NoCrossing(f"up to t = {start:.3g}, where the search gives up")
        values, slack = self._grid(start, step, cells)
        doubtful = _chords_within(values, self.level + slack)
        while doubtful.size:
            # A run of neighbouring cells, up to the first that surely ends below the level.
            head = doubtful[: ZOOM_CELLS // 16]
            goes_on = (np.diff(head) == 1) & (np.abs(values[head[1:]]) > self.level - slack)
            run = 1 + int(np.cumprod(goes_on).sum())
            crossing = self.scan(start + step * head[0], step * run / ZOOM_CELLS, ZOOM_CELLS)
            if crossing is not None:
                return crossing
            doubtful = doubtful[run:]
        return None

    def _grid(self, start: float, step: float, cells: int) -> tuple[np.ndarray, float]:
        """φₙ at the ends of an even number of cells, but for the points that ``split`` drops."""
        near, slack = self.split(step)
        phases = np.exp(1j * (start + step * (cells // 2)) * near) / self.x.size
        return finufft.nufft1d1(near * step, phases, cells + 2, **NUFFT)[1:], slack


def _chords_within(values: np.ndarray, radius: float) -> np.ndarray:
    """The indices of the segments between neighbouring ``values`` that come this close to 0."""
    first, chord = values[:-1], np.diff(values)
    length = chord.real**2 + chord.imag**2
    along = -(first.real * chord.real + first.imag * chord.imag) / np.maximum(length, 1e-300)
    nearest = first + np.clip(along, 0, 1) * chord
    return np.flatnonzero(nearest.real**2 + nearest.imag**2 <= radius**2)


def unit_rule(turn: float) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Blocks of nodes and weights on [0, 1], for waves that turn up to ``turn`` radians there."""
    edges = np.linspace(0, 1, 2 + int(turn / PANEL_TURN))
    stride = BLOCK // 16
    blocks = (rule(edges[j : j + stride + 1]) for j in range(0, edges.size - 1, stride))
    return ((nodes.ravel(), weights.ravel()) for nodes, weights in blocks)


def band_sum(u: FloatArray, power: int) -> float:
    """Σ over all i and j of ∫₀¹ t^power cos(t(uᵢ − uⱼ)) dt, for an even ``power``.

    That is ∫₀¹ t^power |Σ exp(itu)|² dt, whose cost grows with the range of ``u``. So the
    outermost points are taken pair by pair instead, as many as makes the total cost least.
    """
    u = u - np.median(u)
    u = u[np.argsort(np.abs(u), kind="stable")]
    kept = np.arange(1, u.size + 1)
    pair_cost = (u.size**2 - kept**2) / 2
    core = u[: 1 + np.argmin(pair_cost + 10 * np.abs(u))]
    total = sum(
        np.sum(weights * t**power * np.abs(transform(core, np.ones(core.size), t)) ** 2)
        for t, weights in unit_rule(np.ptp(core))
    )
    for i in range(core.size, u.size):
        total += 1 / (power + 1) + 2 * _cosine_moment(u[i] - u[:i], power).sum()
    return float(total)


def _cosine_moment(u: FloatArray, power: int) -> FloatArray:
    """∫₀¹ t^power cos(tu) dt, by parts where that is stable and by Taylor's series elsewhere."""
    small = np.abs(u) < 1
    inverse = 1 / np.where(small, 1, u)
    sine, cosine = np.sin(u), np.cos(u) if power else 0
    moment = sine * inverse
    for k in range(2, power + 1, 2):
        moment = (sine + k * inverse * (cosine - (k - 1) * moment)) * inverse
    if small.any():
        series = [(-1) ** k / math.factorial(2 * k) / (2 * k + power + 1) for k in range(9)]
        moment[small] = np.polyval(series[::-1], u[small] ** 2)
    return moment
