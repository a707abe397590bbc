"""Find where a density has its mass, tails and poles, and tabulate it there."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.quadrature.bisection import boundary
from snpexp.quadrature.panels import NEGLIGIBLE, Function, Piecewise, nodes, tabulate

GROWTH = 4.0  # of the panels that run into a tail or a pole; a power law is smooth on each
MAX_TAIL_PANELS = 120
WEAKEST_POLE = 0.05  # a lower power needs no care
SAME_MASS = 1e-7  # less than the share of one point in the largest sample
ROUNDING = 1e-9  # a dip below zero that is smaller than this, relative to the peak, is noise


class Pole(NamedTuple):
    """One side of a pole: the density is height · ((x − at) / reach)^(−power) up to at + reach."""

    at: float
    reach: float
    height: float
    power: float

    @property
    def mean_height(self) -> float:
        return self.height / (1 - self.power)

    def lost_product(self, other: "Pole") -> float:
        """What flattening this pole of f, and the ``other`` of g, takes from ∫fg."""
        if self.at != other.at or (self.reach < 0) != (other.reach < 0):
            return 0.0
        p, q = self.power, other.power
        if p + q > 1 - 2e-4:  # the margin covers the error of measured powers
            return np.inf
        reach = max(self.reach, other.reach, key=abs)
        heights = (
            self.height * (self.reach / reach) ** p * other.height * (other.reach / reach) ** q
        )
        return abs(reach) * heights * (1 / (1 - p - q) - 1 / ((1 - p) * (1 - q)))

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
        return self.table.integral(2) + self.lost_product(self)

    @property
    def signed(self) -> bool:
        """Whether the density is negative anywhere."""
        return bool(self.table.values.min() < -ROUNDING * self.table.values.max())

    def lost_product(self, other: "Outline") -> float:
        """What the tables miss of ∫fg, at the poles that f and g have in common."""
        return float(sum(mine.lost_product(its) for mine in self.poles for its in other.poles))

    def mass_below(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        below = self.table.cumulative(x)
        for pole in self.poles:
            share = pole.share(x)
            below += pole.reach * pole.mean_height * (share ** (1 - pole.power) - share)
        return below[()]

    def cdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        return np.where(x >= self.table.edges[-1], 1.0, np.clip(self.mass_below(x), 0, 1))[()]

    def ppf(self, q: FloatArray) -> FloatArray:
        """The first points below which lie the shares ``q`` of the mass, for 0 < q < 1."""
        points, masses = self._ladder
        wanted = q * self.mass_below(np.inf)
        above = masses.searchsorted(wanted).clip(1, points.size - 1)
        return boundary(lambda x: self.mass_below(x) >= wanted, points[above], points[above - 1])[0]

    @cached_property
    def _ladder(self) -> tuple[FloatArray, FloatArray]:
        """Points across the table, and the greatest mass that is reached up to each."""
        edges = self.table.edges
        points = np.union1d(edges, nodes(edges[:-1], edges[1:]))
        return points, np.maximum.accumulate(self.mass_below(points))


def outline(pdf: Function, landmarks: FloatArray, ends: ArrayLike = ()) -> Outline:
    """Tabulate ``pdf``, given landmarks so close that no peak hides between two of them.

    ``ends`` are the finite ends of its support, where known.
    """
    landmarks = np.union1d(landmarks, ends)
    low, lower, upper, high = np.quantile(landmarks, [0, 0.25, 0.75, 1])
    scale = upper - lower
    edges = np.concatenate(
        [_tail(pdf, low, low - upper), landmarks, _tail(pdf, high, high - lower)]
    )
    edges = np.union1d(edges, [0.0] if edges.min() < 0 < edges.max() else [])
    # Floats crowd at 0, where halving would never end. Elsewhere it ends beside the pole.
    poles = _add_poles((), pdf, np.append(ends, 0.0), scale)
    table = _tabulate_flattened(pdf, edges, poles, scale)
    if (more := _add_poles(poles, pdf, _pinpoints(table), scale)) != poles:
        return Outline(_tabulate_flattened(pdf, edges, more, scale), more)
    return Outline(table, poles)


def explore(pdf: Function, tries: Iterable[FloatArray], ends: ArrayLike = ()) -> Outline:
    """Tabulate an unknown ``pdf`` from ever denser landmarks, until its mass is 1 or stays put."""
    masses = [1.0]
    for landmarks in tries:
        found = outline(pdf, landmarks, ends)
        mass = found.table.integral()
        if np.isclose(mass, masses, rtol=0, atol=SAME_MASS).any():
            break
        masses.append(mass)
    return found


def guarded(pdf: Function, draws: FloatArray) -> Function:
    """A user's ``pdf``, which must be a number amid the ``draws``, and is 0 where not finite.

    Formulas as people write them overflow far out in a tail, and give NaN outside their support.
    """
    low, high = draws.min(), draws.max()

    def heights(x: FloatArray) -> FloatArray:
        values = pdf(x)
        if (undefined := np.isnan(values) & (low < x) & (x < high)).any():
            raise InputError(f"the pdf is NaN at {x[undefined][0]:g}, in the range of the sample")
        return np.nan_to_num(values, nan=0.0, posinf=0.0, neginf=0.0)

    return heights


def _tail(pdf: Function, start: float, step: float) -> FloatArray:
    """Edges at growing distances from ``start``, until the mass beyond them is negligible."""
    distances = step * GROWTH ** np.arange(-1, MAX_TAIL_PANELS)
    for count in range(1, distances.size):
        last = distances[count - 1 : count + 1]
        mass = np.abs(pdf(start + last) * last).max()
        if mass < NEGLIGIBLE:
            break
    if mass > SAME_MASS:
        raise InputError("the pdf does not fall off in its tails, so it cannot integrate to 1")
    return start + distances[:count]


def _pinpoints(table: Piecewise) -> FloatArray:
    """The nodes that tower over a panel which halving has brought down to rounding error."""
    left, right = table.edges[:-1], table.edges[1:]
    narrow = right - left < 1e3 * np.spacing(np.abs(left))
    points, values = nodes(left[narrow], right[narrow]).ravel(), table.values[narrow].ravel()
    order = np.argsort(-values, kind="stable")
    # A pole towers over the point a little way off, on both sides. A jump does so on one.
    aside = 1e6 * np.spacing(np.abs(points))
    towering = values > 2 * np.maximum(table(points - aside), table(points + aside))
    return points[order][towering[order]]


def _add_poles(
    poles: tuple[Pole, ...], pdf: Function, candidates: FloatArray, scale: float
) -> tuple[Pole, ...]:
    """Add each side of a new candidate on which ``pdf`` grows like a power."""
    seen = [pole.at for pole in poles]
    for at in candidates:
        # Midway, in logarithms, between the rounding of x and the scale on which the law bends.
        distance = np.sqrt(max(np.spacing(abs(at)) / scale, 1e-40)) * scale
        if any(abs(at - other) < 4 * distance for other in seen):
            continue
        seen.append(at)
        reach = (at + np.array([-distance, distance])) - at
        near, far = pdf(at + reach), pdf(at + 2 * reach)
        with np.errstate(all="ignore"):
            sides = map(Pole, (at, at), reach, near, np.log2(near / far))
        poles += tuple(side for side in sides if WEAKEST_POLE < side.power < 1)
    return poles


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
