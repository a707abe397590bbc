"""The mean of a function under a true density, which may grow in the tails until it diverges."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.quadrature.outline import GROWTH, Pole
from snpexp.quadrature.panels import tabulate
from snpexp.quadrature.underflow import BELOW_FLOATS, PROBES, SUBNORMAL

NEGLIGIBLE = 1e-11  # an area that does not count, in one panel or in all the rest of a tail
SLOWEST_DECAY = 1e-4  # an integrand that falls more slowly than |x|^−(1 + this) diverges
SAME_POWER = 1e-6  # a tail is a power law if two steps along a ray lower its logarithm this evenly
FADED = -1e300  # stands for the logarithm of a density that has fallen below all floats

Term = Callable[[FloatArray, FloatArray], FloatArray]  # of x, and of log f(x)


class Ray(NamedTuple):
    """Points at growing distances to one side of the median, with the truth's log density."""

    x: FloatArray
    distances: FloatArray
    log_truth: FloatArray


@lru_cache(maxsize=128)
def rays(truth: Density) -> tuple[Ray, Ray]:
    """The left and the right ray. The truth is not asked again once it has faded."""
    lower, median, upper = truth.outline.ppf(np.array([0.25, 0.5, 0.75]))
    distances = (upper - lower) * GROWTH ** np.arange(PROBES)
    found = []
    for x, end in zip(
        (median - distances, median + distances), truth.outline.table.edges[[0, -1]], strict=True
    ):
        logs = np.empty(PROBES)
        for k in range(PROBES):
            logs[k] = truth.logpdf(x[k])
            if logs[k] < BELOW_FLOATS and distances[k] > abs(end - median):
                logs[k + 1 :] = min(logs[k], FADED)
                break
        found.append(Ray(x, distances, logs))
    return found[0], found[1]


def expectation(truth: Density, term: Term, edges: FloatArray | None = None) -> float:
    """∫ f(x) term(x, log f(x)) dx, or +inf. ``edges`` show where the term has detail."""
    table, poles = truth.outline.table, truth.outline.poles

    def integrand(x: FloatArray, log_truth: FloatArray) -> FloatArray:
        weights = np.exp(log_truth)
        counts = (weights > 0) & (weights < np.inf)
        values = np.zeros(x.size)
        with np.errstate(over="ignore"):
            values[counts] = weights[counts] * term(x[counts], log_truth[counts])
        return values

    def outside_poles(x: FloatArray) -> FloatArray:
        values = integrand(x, truth.logpdf(x))
        for pole in poles:
            share = pole.share(x)
            values[(share > 0) & (share < 1)] = 0
        if not np.isfinite(values).all():
            raise OverflowError
        return values

    total, pieces = 0.0, [table.edges]
    for ray in map(_within_floats, rays(truth)):
        count, remainder = _reach(integrand(ray.x, ray.log_truth) * ray.distances)
        total += remainder
        pieces.append(ray.x[:count])
    total += sum(_at_pole(pole, term, truth) for pole in poles)
    if not math.isfinite(total):
        return math.inf
    cuts = np.concatenate(pieces)
    if edges is not None:
        cuts = np.append(cuts, edges.clip(cuts.min(), cuts.max()))
    left, right = rays(truth)
    try:
        body = tabulate(outside_poles, np.unique(cuts.clip(left.x[-1], right.x[-1])), NEGLIGIBLE)
    except OverflowError:
        return math.inf
    return total + body.integral()


def _within_floats(ray: Ray) -> Ray:
    """A ray that ends where a power-law tail underflows, since the term may still outgrow it."""
    count = np.count_nonzero(ray.log_truth > SUBNORMAL)
    falls = np.diff(ray.log_truth[:count][-3:])
    if falls.size == 2 and math.isclose(*falls, rel_tol=SAME_POWER):
        return Ray(*(values[:count] for values in ray))
    return ray


def _reach(areas: FloatArray) -> tuple[int, float]:
    """How many points of a ray the integral must span, and the integral beyond the last of them.

    ``areas`` are the integrand times the distance, which is about the integral over each step.
    """
    if not np.isfinite(areas).all():
        return 0, math.inf
    if not abs(areas[-1]) > NEGLIGIBLE:
        return int(np.flatnonzero(np.abs(areas) > NEGLIGIBLE).max(initial=-2)) + 2, 0.0
    decay = math.log(abs(areas[-2] / areas[-1]) or 1) / math.log(GROWTH)
    return areas.size, areas[-1] / decay if decay > SLOWEST_DECAY else math.inf


def _at_pole(pole: Pole, term: Term, truth: Density) -> float:
    """The integral over a pole's last sliver, where the term is linear in the log distance."""
    x = pole.at + pole.reach * np.array([1.0, 2.0])
    near, far = term(x, truth.logpdf(x)).tolist()
    mean = near + (near - far) / math.log(2) / (1 - pole.power)
    return abs(pole.reach) * pole.mean_height * mean
