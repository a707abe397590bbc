"""Normal mixtures of 1, 2, 3, … components, each started from the one before."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.fitting.distribution import Fit
from snpexp.fitting.nodes import Nodes
from snpexp.mixture.density import Mixture
from snpexp.mixture.em import climb

# How many observations' worth of pull each variance feels towards the typical one.
FREE, SIMILAR = 1.0, 6.0
MAX_COMPONENTS = 30
POINTS_EACH = 6  # that a component needs: twice its parameters
SPLITS, BUMPS = 3, 2  # starts of each kind
SCOUT_CYCLES, FINAL_CYCLES = 2, 30  # of EM from every start, and then from the best
TOLERANCE = 0.02  # in the log-likelihood
BUMP_SIZES = (1 / 5, 1 / 12, 1 / 30, 1 / 80)  # the shares of the nodes that a trial bump spans


def mixtures(nodes: Nodes, likeness: float = FREE) -> Iterator[Fit]:
    """The fits of 1, 2, 3, … components, for as long as each component can have three nodes.

    ``nodes`` are in standard units. The greater ``likeness`` is, the more the variances agree.
    """
    x, weights, bumps = nodes.values, nodes.weights, _bumps(nodes)
    starts = np.array([[[0.0], [nodes.mean], [math.log(nodes.variance) / 2]]])
    for k in range(1, max(x.size // 3, 1) + 1):
        found = climb(x, weights, starts, likeness, SCOUT_CYCLES, TOLERANCE)
        # Here and below, rounding keeps a change of units from breaking a tie the other way.
        best = starts[[np.argmax(np.fmax(found, -np.inf).round(6))]]
        loglik = float(climb(x, weights, best, likeness, FINAL_CYCLES, TOLERANCE)[0])
        if not math.isfinite(loglik):
            return
        point = best[0][:, np.argsort(best[0, 1], kind="stable")]
        shares = np.exp(point[0])
        mixture = Mixture([shares / shares.sum(), point[1], np.exp(point[2])])
        yield Fit(mixture, loglik, 3 * k - 1)

        bulkiest = np.argsort(-(point[0] + point[2]).round(6), kind="stable")[:SPLITS].tolist()
        trials = [_split(point, j, apart=True) for j in bulkiest]
        trials += [np.column_stack([point, bump]) for bump in bumps.most_wanted(mixture)]
        trials += [_split(point, bulkiest[0], apart=False), _even_groups(nodes, k + 1)]
        starts = np.array(trials)


def _split(point: FloatArray, j: int, apart: bool) -> FloatArray:
    """``point`` with component ``j`` in two halves: side by side, or a narrow and a wide one."""
    start = np.column_stack([point, point[:, j]])
    shift = 0.7 * math.exp(point[2, j]) if apart else 0.0
    start[:, j] += -math.log(2), -shift, -0.4 if apart else -0.7
    start[:, -1] += -math.log(2), shift, -0.4 if apart else 0.3
    return start


def _even_groups(nodes: Nodes, k: int) -> FloatArray:
    """A start that owes nothing to the last fit: ``k`` components at evenly spaced quantiles."""
    lower, means, upper = nodes.quantile((np.arange(k) + np.array([[0.2], [0.5], [0.8]])) / k)
    sds = np.maximum(upper - lower, np.mean(upper - lower) / 100) / 1.7
    return np.array([np.full(k, -math.log(k)), means, np.log(sds)])


class _Bumps:
    """Narrow normals all over the sample, among which to look for a missing component."""

    def __init__(self, nodes: Nodes) -> None:
        x, self.nodes = nodes.values, nodes
        halves = {max(2, round(share * x.size / 2)) for share in BUMP_SIZES}
        windows = [
            (first, min(first + 2 * half, x.size - 1))
            for half in sorted(halves)
            for first in range(0, max(x.size - half - 1, 1), half)
        ]
        low, high = x[np.transpose(windows)]
        self.means, self.sds = (low + high) / 2, (high - low) / 3
        z = (x - self.means[:, None]) / self.sds[:, None]
        self.heights = np.exp(-z * z / 2, out=np.zeros(z.shape), where=np.abs(z) < 6)
        self.heights /= self.sds[:, None] * math.sqrt(2 * math.pi)
        self.squares = self.heights**2

    def most_wanted(self, mixture: Mixture) -> Iterator[FloatArray]:
        """Components, apart from each other, whose score tests promise ``mixture`` the most."""
        weights, n = self.nodes.weights, self.nodes.n
        inverse = np.exp(np.minimum(-mixture.logpdf(self.nodes.values), 100))
        ratios = self.heights @ (weights * inverse)
        slope, curvature = ratios - n, self.squares @ (weights * inverse**2) - 2 * ratios + n
        curvature = np.maximum(curvature, 1e-9)
        promise = (slope / np.sqrt(curvature)).round(6)
        for _ in range(BUMPS):
            j = np.argmax(promise)
            share = min(max(slope[j] / curvature[j], 2 / n), 0.5)
            yield np.array([math.log(share), self.means[j], math.log(self.sds[j])])
            promise[np.abs(self.means - self.means[j]) < self.sds + self.sds[j]] = -np.inf


_bumps = lru_cache(maxsize=1)(_Bumps)  # the paths of one sample share them
