"""The shapes that a tail's log density may have, and the one that fits its last four values.

Each shape passes through the outer three points, and is judged by how far it misses the fourth.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial
from scipy.optimize import brentq
from scipy.special import exprel

from snpexp.arrays import FloatArray
from snpexp.quadrature.panels import Function

CLEARLY_BETTER = 10  # a shape replaces a more usual one if it misses by this many times less
STRAIGHT = 0.01  # a smaller relative change of slope is an exponential tail; a normal's is 0.06
# A factor in front of the exponential shifts the measured power by up to about this share.
POWER_ERROR = 0.02
STEEPEST = 20.0  # no shape's slope changes by more than exp(this) over three points
END_MARGIN = 2  # a tail that is heading for an end of the support holds this many times as far


class Tail(NamedTuple):
    """A log density, which holds between ``low`` and ``high``."""

    curve: Function
    low: float
    high: float

    def __call__(self, x: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return self.curve(x)


class _Shape(NamedTuple):
    curve: Function
    fourth: float  # what it makes of the fourth point, before its power is rounded
    end: float = math.nan  # where the support seems to end, if it does


def tail_through(x: FloatArray, logs: FloatArray, stop: float, peak: float) -> Tail:
    """The tail through four points, outermost first, which holds as far as ``stop`` at most.

    ``peak`` is the greatest log density anywhere.
    """
    parabola = _parabola(x, logs)
    shapes = [_exponential(x, logs), _power(x, logs, peak, parabola)]
    if np.all(x > 0) or np.all(x < 0):
        shapes = [*_in_log_x(x, logs), *shapes]
    best = parabola
    for shape in filter(None, shapes):
        if CLEARLY_BETTER * abs(shape.fourth - logs[3]) < abs(best.fourth - logs[3]):
            best = shape

    steps = x[:-1] - x[1:]
    end = best.end
    if end != 0 and abs(steps[0]) < abs(steps[-1]) / 2:
        # The steps shrink so fast that they add up to an end of the support.
        shrinking = steps[0] / steps[1]
        end = x[0] + END_MARGIN * steps[0] * shrinking / (1 - shrinking)
    if abs(end - x[0]) < abs(stop - x[0]):
        stop = end
    return Tail(best.curve, *sorted([x[0], stop]))


def _parabola(x: FloatArray, logs: FloatArray) -> _Shape:
    """The normal's tail. If that hardly bends, or bends upward, the exponential's: a line."""
    v = (x - x[0]) / (x[0] - x[1])
    slope = logs[0] - logs[1]
    bend = (slope - (logs[1] - logs[2]) / (v[1] - v[2])) / -v[2]
    if bend > STRAIGHT * slope / 2:
        bend = 0.0
    curve = Polynomial([logs[0], slope + bend, bend], domain=[x[1], x[0]], window=[-1, 0])
    return _Shape(curve, curve(x[3]))


def _exponential(x: FloatArray, logs: FloatArray, rounded: bool = False) -> _Shape | None:
    """Gumbel's tail, a − b exp(rate · x), if the tail steepens fast enough for that."""

    def curve(t: FloatArray, rate: float) -> FloatArray:
        steps = np.expm1(rate * (t - x[0])) / math.expm1(rate * (x[1] - x[0]))
        return logs[0] + (logs[1] - logs[0]) * steps

    rate = _rate(x, logs)
    # Gumbel's slope grows as fast as the logarithm itself, and the normal's half as fast.
    if not rate * (x[0] - x[2]) > math.log(logs[0] / logs[2]) * 3 / 4:
        return None
    return _Shape(partial(curve, rate=_whole(rate) if rounded else rate), curve(x[3:], rate)[0])


def _power(x: FloatArray, logs: FloatArray, peak: float, parabola: _Shape) -> _Shape | None:
    """Weibull's tail, ``peak`` − b|x − c|^power. With a negative power, the support ends at c."""
    depths = np.log((peak - logs) / (peak - logs[0]))

    def from_c(power: float) -> float:
        return float((x[1] - x[0]) / math.expm1(depths[1] / power))

    def curve(t: FloatArray, power: float) -> FloatArray:
        return peak - (peak - logs[0]) * np.abs(1 + (t - x[0]) / from_c(power)) ** power

    power = 1 / (_rate(depths, x) or math.nan)
    is_usual = any(math.isclose(power, usual, rel_tol=2 * POWER_ERROR) for usual in (1, 2))
    if math.isnan(power) or is_usual:
        return None
    fourth = curve(x[3:], power)[0]
    if power < 0:  # an end that was placed a little too soon would be a hole
        return _Shape(parabola.curve, fourth, x[0] - END_MARGIN * from_c(power))
    return _Shape(partial(curve, power=_whole(power)), fourth)


def _in_log_x(x: FloatArray, logs: FloatArray) -> list[_Shape]:
    """The lognormal's or a power law's tail; and towards 0, the inverse gamma's: a − b/|x|^k."""
    u, inward = np.log(np.abs(x)), abs(x[0]) < abs(x[1])

    def of_x(shape: _Shape) -> _Shape:
        end = 0.0 if inward else math.nan
        return _Shape(lambda t: shape.curve(np.log(np.abs(t))), shape.fourth, end)

    shapes = [_parabola(u, logs), _exponential(u, logs, rounded=True) if inward else None]
    return [of_x(shape) for shape in shapes if shape]


def _rate(u: FloatArray, v: FloatArray) -> float:
    """The k for which the first three points lie on v = a + b exp(ku); NaN if there is none."""
    share = (u[1] - u[0]) / (u[2] - u[0])

    def excess(k: float) -> float:
        return float(share * exprel(k * share) / exprel(k) - (v[1] - v[0]) / (v[2] - v[0]))

    if not excess(-STEEPEST) > 0 > excess(STEEPEST):
        return math.nan
    return float(brentq(excess, -STEEPEST, STEEPEST) / (u[2] - u[0]))


def _whole(power: float) -> float:
    """A power just short of a whole number is that number, at which a loss may just diverge."""
    whole = float(np.copysign(np.ceil(abs(power)), power))
    return whole if math.isclose(power, whole, rel_tol=POWER_ERROR) else power
