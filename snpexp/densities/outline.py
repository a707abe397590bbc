"""Find where a density has its mass, tails and poles, and tabulate it there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.densities.quadrature import NEGLIGIBLE, Function, Piecewise, nodes, tabulate
from snpexp.errors import InputError

GROWTH = 4.0  # of the panels that run into a tail or a pole; a power law is smooth on each
MAX_TAIL_PANELS = 200
WEAKEST_POLE = 0.05  # a lower power needs no care
LANDMARK_COUNTS = (16, 512, 16_384)  # quantiles that start the first, second and last try
SAME_MASS = 1e-9


class Pole(NamedTuple):
    """One side of a pole: the density is height · ((x − at) / reach)^(−power) up to at + reach."""

    at: float
    reach: float
    height: float
    power: float

    @property
    def mean_height(self) -> float:
        return self.height / (1 - self.power)

    @property
    def variation(self) -> float:
        """∫(f − mean_height)² over the reach."""
        if self.power > 0.5 - 1e-4:  # the margin covers the error of a measured power
            return np.inf
        return abs(self.reach) * (self.height**2 / (1 - 2 * self.power) - self.mean_height**2)

    def share(self, x: FloatArray) -> FloatArray:
        """How far each ``x`` lies along the reach, from 0 to 1."""
        return np.clip((x - self.at) / self.reach, 0, 1)


@dataclass(frozen=True, eq=False)
class Outline:
    """A density as a table, in which the last sliver before each pole is flat, of equal mass."""

    table: Piecewise
    poles: tuple[Pole, ...] = ()

    @property
    def square(self) -> float:
        """∫f², which may be infinite."""
        return self.table.integral(2) + sum(pole.variation for pole in self.poles)

    def cdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        below = self.table.cumulative(x)
        for pole in self.poles:
            share = pole.share(x)
            below += pole.reach * pole.mean_height * (share ** (1 - pole.power) - share)
        return np.where(x >= self.table.edges[-1], 1.0, np.clip(below, 0, 1))[()]


def outline(pdf: Function, landmarks: FloatArray) -> Outline:
    """Tabulate ``pdf``, given points close enough that no peak hides between two of them."""
    landmarks = np.unique(landmarks)
    scale = float(np.subtract(*np.quantile(landmarks, [0.75, 0.25])))
    edges = np.concatenate(
        [_tail(pdf, landmarks[0], -scale), landmarks, _tail(pdf, landmarks[-1], scale)]
    )
    edges = np.union1d(edges, [0.0] if edges.min() < 0 < edges.max() else [])
    # Floats crowd at 0, where halving would never end. Elsewhere it ends at the pole.
    poles = _poles(pdf, np.zeros(1), scale)
    table = _tabulate_flattened(pdf, edges, poles, scale)
    if more := _poles(pdf, _pinpoints(table), scale):
        poles += more
        table = _tabulate_flattened(pdf, edges, poles, scale)
    return Outline(table, poles)


def explore(pdf: Function, draws: FloatArray, ends: ArrayLike = ()) -> Outline:
    """Tabulate an unknown ``pdf`` from ever more quantiles of ``draws``, until no mass is missing.

    ``ends`` are those of its support, where known.
    """
    draws = np.sort(draws)
    masses = [1.0]
    for count in LANDMARK_COUNTS:
        ranks = np.linspace(0, draws.size - 1, count + 1).round().astype(int)
        found = outline(pdf, np.append(draws[ranks], ends))
        mass = found.table.integral()
        if count >= draws.size or np.isclose(mass, masses, rtol=0, atol=SAME_MASS).any():
            break
        masses.append(mass)
    return found


def guarded(pdf: Callable[[FloatArray], Any], draws: FloatArray) -> Function:
    """A user's ``pdf``, checked at some ``draws``, and 0 wherever else it is not finite.

    Formulas as people write them overflow far out in a tail, and give NaN outside their support.
    """

    def heights(x: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            values = np.asarray(pdf(x.copy()), dtype=float)
        if values.size != x.size:
            raise InputError(
                f"a pdf must return one value for each point of an array: "
                f"it gave {values.size:,} for {x.size:,}"
            )
        return values.ravel()

    probes = draws[:: max(1, draws.size // 64)]
    if (undefined := np.isnan(heights(probes))).any():
        raise InputError(f"the pdf is NaN at {probes[undefined][0]:g}")
    return lambda x: np.nan_to_num(heights(x), nan=0.0, posinf=0.0, neginf=0.0)


def _tail(pdf: Function, start: float, step: float) -> FloatArray:
    """Edges at growing distances from ``start``, until the mass beyond them is negligible."""
    distances = step * GROWTH ** np.arange(-1, MAX_TAIL_PANELS)
    for count in range(1, distances.size):
        last = distances[count - 1 : count + 1]
        if np.abs(pdf(start + last) * last).max() < NEGLIGIBLE:
            break
    return start + distances[:count]


def _pinpoints(table: Piecewise) -> FloatArray:
    """The highest node in each run of panels that halving has brought down to rounding error."""
    left, right = table.edges[:-1], table.edges[1:]
    narrow = np.flatnonzero(right - left < 1e3 * np.spacing(np.abs(left)))
    peaks = []
    for run in np.split(narrow, np.flatnonzero(np.diff(narrow) > 1) + 1) if narrow.size else []:
        peak = nodes(left[run], right[run]).flat[table.values[run].argmax()]
        peaks.append(table.edges[np.abs(table.edges - peak).argmin()])
    return np.array(peaks)


def _poles(pdf: Function, candidates: FloatArray, scale: float) -> tuple[Pole, ...]:
    """The sides of ``candidates`` on which ``pdf`` grows like a power."""
    if not candidates.size:
        return ()
    at = np.repeat(candidates, 2)
    # Midway, in logarithms, between the rounding of x and the scale on which the power law bends.
    reach = np.sqrt(np.maximum(np.spacing(np.abs(at)) / scale, 1e-40)) * scale
    reach = (at + reach * np.tile([-1, 1], candidates.size)) - at
    near, far = pdf(at + reach), pdf(at + 2 * reach)
    with np.errstate(all="ignore"):
        power = np.log2(near / far)
    sides = map(Pole, at, reach, near, power)
    return tuple(side for side in sides if WEAKEST_POLE < side.power < 1)


def _tabulate_flattened(
    pdf: Function, edges: FloatArray, poles: tuple[Pole, ...], scale: float
) -> Piecewise:
    def flattened(x: FloatArray) -> FloatArray:
        values = pdf(x)
        for pole in poles:
            share = pole.share(x)
            values[(share > 0) & (share < 1)] = pole.mean_height
        return values

    for pole in poles:
        steps = np.arange(max(1, np.log(scale / abs(pole.reach)) / np.log(GROWTH)))
        approach = pole.at + np.append(0, pole.reach * GROWTH**steps)
        edges = np.union1d(edges[np.abs(edges - pole.at) >= abs(pole.reach)], approach)
    return tabulate(flattened, edges)
