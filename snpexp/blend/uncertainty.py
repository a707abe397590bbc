"""A band for the density, and intervals for its quantiles. Both assume independent observations."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import ndtri, stdtrit

from snpexp.arrays import FloatArray
from snpexp.blend.forms import Blend
from snpexp.blend.members import Member, all_members
from snpexp.blend.prior import log_weight
from snpexp.blend.weights import heaviest, weigh
from snpexp.errors import InputError
from snpexp.fitting.distribution import Bounds
from snpexp.fitting.nodes import Nodes

# The cost of a refit grows with the nodes, so a larger sample gets fewer refits.
REFIT_NODES, LEAST_REFITS, MOST_REFITS = 10_000, 8, 50
SEED = 0  # of the bootstrap, so that a band is the same every time
DISCOUNT = 0.3  # on the price of a parameter, in the rougher blend from which samples are drawn
LEVELS = np.sin(np.linspace(0, np.pi / 2, 802)[1:-1]) ** 2  # at whose quantiles errors are measured
SMOOTHING = 8  # of those levels, over which neighbouring errors are averaged

# The error of the estimate's quantile over that of the sample's, as measured on the densities of
# benchmarks/shapes.py. It is least in the tails, and for a blend with few parameters.
TAIL_ERROR, MEDIAN_ERROR = 0.75, 0.9
USUAL_PARAMETERS, ERROR_GROWTH = 4.5, 0.2


def checked_level(level: float) -> float:
    if not (isinstance(level, int | float | np.floating) and 0 < level < 1):
        raise InputError(f"level must be a number between 0 and 1, such as 0.95, not {level!r}")
    return float(level)


class Errors:
    """How far the root of the blend strays from the root of the truth, by a smooth bootstrap.

    Samples are drawn from a rougher blend of the same members, and the whole blend is made again on
    each. The detail that it smooths away then counts as error, as it does with the real sample.
    """

    def __init__(self, nodes: Nodes, bounds: Bounds, others: float) -> None:
        """``others`` counts the points of the sample that the ``nodes`` do not stand for."""
        members = all_members(nodes, bounds)
        scores = [log_weight(one, nodes.n) + DISCOUNT * one.fit.parameters for one in members]
        truth = _blend(heaviest(members, scores), bounds)
        self.points = np.unique(truth.ppf(LEVELS))
        self.count = min(max(REFIT_NODES // nodes.values.size, LEAST_REFITS), MOST_REFITS)
        root, rng = np.sqrt(truth.pdf(self.points)), np.random.default_rng(SEED)
        squares = np.zeros(root.size)
        for _ in range(self.count):
            sample = Nodes.of(truth.rough_draws(round(nodes.n), rng))
            squares += (np.sqrt(_blend(weigh(sample, bounds), bounds).pdf(self.points)) - root) ** 2
        # The share of the sample that is in the nodes has a binomial error of its own.
        share = nodes.n / (nodes.n + others)
        variance = squares / self.count + root**2 * (1 - share) / (4 * nodes.n)
        self.sizes = np.sqrt(share * gaussian_filter1d(variance, SMOOTHING, mode="nearest"))
        self.extremes = nodes.values[[0, -1]]

    def reach(self, x: FloatArray, root: FloatArray, level: float) -> FloatArray:
        """Half the band's width about the ``root`` of the density at ``x``."""
        sizes = np.interp(x, self.points, self.sizes)
        # Beyond the data, the error fades with the density.
        beyond = (x < self.extremes[0]) | (x > self.extremes[1])
        sizes = np.where(beyond, np.sqrt(sizes * np.minimum(root, sizes)), sizes)
        return stdtrit(self.count, (1 + level) / 2) * sizes * (root > 0)


def _blend(weighted: list[tuple[float, Member]], bounds: Bounds) -> Blend:
    weights, members = zip(*weighted, strict=True)
    return Blend([member.fit.density for member in members], weights, bounds)


def level_interval(
    q: FloatArray, n: int, parameters: float, level: float
) -> tuple[FloatArray, FloatArray]:
    """Wilson's interval for the true mass below the estimate's quantile at each level ``q``."""
    q = np.where((q >= 0) & (q <= 1), q, np.nan)
    usual = TAIL_ERROR + (MEDIAN_ERROR - TAIL_ERROR) * 4 * q * (1 - q)
    error = np.minimum(usual * (parameters / USUAL_PARAMETERS) ** ERROR_GROWTH, 1)
    spread = (ndtri((1 + level) / 2) * error) ** 2 / n

    def upper(p: FloatArray) -> FloatArray:
        return (p + spread / 2 + np.sqrt(spread * p * (1 - p) + spread**2 / 4)) / (1 + spread)

    # The product of the two ends is q² / (1 + spread), which gives the lower without cancellation.
    return q**2 / ((1 + spread) * upper(q)), np.minimum(upper(q), 1)
