"""A band for the density, and intervals for its quantiles. Both assume independent observations."""

import numpy as np
from scipy.special import ndtri, stdtrit

from snpexp.arrays import FloatArray
from snpexp.blend.forms import Blend
from snpexp.blend.weights import weigh
from snpexp.errors import InputError
from snpexp.fitting.distribution import Bounds
from snpexp.fitting.nodes import Nodes

# The cost of a refit grows with the nodes, so a larger sample gets fewer refits.
REFIT_NODES, LEAST_REFITS, MOST_REFITS = 15_000, 10, 60
SEED = 0  # of the bootstrap, so that a band is the same every time


def checked_level(level: float) -> float:
    if not (isinstance(level, int | float | np.floating) and 0 < level < 1):
        raise InputError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}")
    return float(level)


def refits(nodes: Nodes, bounds: Bounds, others: float) -> list[tuple[float, Blend]]:
    """The whole blend made again on Bayesian bootstrap weights, each time with its mass.

    The mass varies because the ``others``, the points that are not among the nodes, get such
    weights too.
    """
    rng, found = np.random.default_rng(SEED), []
    limits = min(bounds[0], float(nodes.values[0])), max(bounds[1], float(nodes.values[-1]))
    for _ in range(min(max(REFIT_NODES // nodes.values.size, LEAST_REFITS), MOST_REFITS)):
        weights = rng.gamma(nodes.weights) + 1e-3 * nodes.weights
        mass = weights.sum() / (weights.sum() + rng.gamma(others))
        weighted = weigh(Nodes(nodes.values, weights * (nodes.n / weights.sum())), limits)
        parts = [member.fit.density for _, member in weighted]
        found.append((mass, Blend(parts, [weight for weight, _ in weighted], bounds)))
    return found


def band(heights: FloatArray, refitted: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
    """The band about ``heights``, from the heights of the refits, one in each row of ``refitted``.

    It is symmetric in the root of the density, whose error is about as large everywhere. The error
    is measured from the estimate, not from the refits' mean, so a feature that the refits show and
    the estimate smooths away widens the band.
    """
    root = np.sqrt(heights)
    error = np.sqrt(np.mean((np.sqrt(refitted) - root) ** 2, axis=0))
    reach = stdtrit(len(refitted), (1 + level) / 2) * error
    return np.maximum(root - reach, 0) ** 2, (root + reach) ** 2


def level_interval(q: FloatArray, n: int, level: float) -> tuple[FloatArray, FloatArray]:
    """Wilson's interval for the true mass below the point that has the share ``q`` of a sample."""
    spread = ndtri((1 + level) / 2) ** 2 / n

    def upper(p: FloatArray) -> FloatArray:
        return (p + spread / 2 + np.sqrt(spread * p * (1 - p) + spread**2 / 4)) / (1 + spread)

    q = np.where((q >= 0) & (q <= 1), q, np.nan)
    # The product of the two ends is q² / (1 + spread), which gives the lower without cancellation.
    return q**2 / ((1 + spread) * upper(q)), np.minimum(upper(q), 1)
