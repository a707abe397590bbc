"""The moment conditions: bounded scores of an SNP density that is fitted to the data."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.polynomial.hermite_e import hermeder, hermeval, hermevander
from scipy.special import ndtri

from snpexp.arrays import FloatArray
from snpexp.diagnostics import Ties
from snpexp.emm.scale import most_normal_scale
from snpexp.selection.choice import Method, cross_validate
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import NORMS
from snpexp.snp.path import bearable_degree, fit

Transform = Callable[[FloatArray], FloatArray]

MIN_K = 4  # at 2, a skewed or heavy-tailed model's errors can be several percent larger
MAX_DROP = 16  # the highest degree at which a drop is sought
MAX_FITTED = 20_000  # order statistics are enough for the fit; the means use every point
NODES = 512  # each condition is linear between this many, so a sample acts through their masses
DAMPING = 0.5  # δ in P / (P² + δ · mean H²), which stands in for 1 / P and has no spike at a root
TAIL_POINTS = 3  # the conditions are constant beyond this many points from each end, at n = 1,000
RANK_TOLERANCE = 1e-7  # a combination of conditions with less than this share of spread is constant
FEATURES = ("location", "spread", "skewness", "kurtosis")  # what the first conditions measure


def auxiliary(
    x: FloatArray, parameters: int, K: int | None, transform: bool
) -> tuple[Transform, SNPFit]:
    """The scale of the SNP density, and its fit there at degree ``K`` or the default."""
    Ties(x)  # refuses data that are too discrete
    stride = -(-x.size // MAX_FITTED)
    points = np.sort(x)[stride // 2 :: stride]
    scale = most_normal_scale(points) if transform else np.asarray
    y = scale(points)
    if K is None:
        # Only the even conditions tell of a symmetric model's shape, hence two for a parameter.
        least = min(max(MIN_K, 2 * parameters), bearable_degree(y.size))
        selection = cross_validate(y, MAX_DROP, Method(leave_one_out="off", search="local"))
        K = max(selection.selected_K["last_drop"], least)
    return scale, fit(y, K)


def bounded_scores(fit: SNPFit, y: FloatArray) -> FloatArray:
    """The columns of ``fit.score(y)`` up to their scale, with the spikes at P's roots removed."""
    z, norms = (y - fit.mu) / fit.sigma, NORMS[: fit.K + 1]
    basis = hermevander(z, fit.K) * norms
    polynomial = basis @ fit.theta
    reciprocal = polynomial / (polynomial**2 + DAMPING * (basis**2).mean(axis=1))
    location = z * polynomial - 2 * hermeval(z, hermeder(fit.theta * norms))
    along_sphere = basis - np.outer(polynomial, fit.theta / (fit.theta @ fit.theta))
    numerators = np.column_stack([location, z * location - polynomial, along_sphere])
    return reciprocal[:, None] * numerators


class Conditions:
    """Functions of one observation, whose means a model must share with the data ``x``.

    ``fit`` is the SNP fit to ``scale(x)``. ``table`` holds the functions at the nodes, with a
    column for each. They are orthonormal over the data.
    """

    def __init__(self, x: FloatArray, scale: Transform, fit: SNPFit) -> None:
        self.scale, self.n, self.K = scale, x.size, fit.K
        distinct = scale(np.unique(x))
        beyond = min(round(TAIL_POINTS * (x.size / 1000) ** (1 / 3)), distinct.size // 20)
        self.nodes = np.linspace(distinct[beyond], distinct[-1 - beyond], NODES)
        self.observed = self.masses([x])

        scores = bounded_scores(fit, self.nodes)
        _, spreads, directions = np.linalg.svd(_deviations(scores, self.observed), False)
        kept = spreads > RANK_TOLERANCE * spreads[0]
        self.table = self._in_order(scores @ (directions[kept].T / spreads[kept]))

    @property
    def count(self) -> int:
        """The number of conditions, which is K + 2 unless the data have too few values."""
        return self.table.shape[1]

    @property
    def names(self) -> list[str]:
        return [*FEATURES, *(f"order {k}" for k in range(5, self.count + 1))][: self.count]

    def masses(self, batches: Iterable[FloatArray]) -> FloatArray:
        """Each node's share of a sample, with every value split between its two neighbours."""
        total, spacing = np.zeros(NODES + 1), self.nodes[1] - self.nodes[0]
        for values in batches:
            with np.errstate(over="ignore"):
                place = np.clip((self.scale(values) - self.nodes[0]) / spacing, 0, NODES - 1)
            left = place.astype(np.intp)
            to_the_right = np.bincount(left, place - left, NODES)
            total[:-1] += np.bincount(left, minlength=NODES) - to_the_right
            total[1:] += to_the_right
        return total[:-1] / total.sum()

    def root(self, masses: FloatArray) -> FloatArray:
        """The triangular R for which R′R is the conditions' covariance under ``masses``."""
        return np.linalg.qr(_deviations(self.table, masses)).R

    def _in_order(self, table: FloatArray) -> FloatArray:
        """Rotate orthonormal conditions so that each has a meaning. No estimate depends on this.

        The k-th comes as near as it can to the k-th Hermite polynomial of the data's normal scores.
        """
        scores = ndtri(self.observed.cumsum() - self.observed / 2)
        count = table.shape[1]
        polynomials = (hermevander(scores, count) * NORMS[: count + 1])[:, 1:]
        covariance = _deviations(table, self.observed).T @ _deviations(polynomials, self.observed)
        rotation, triangle = np.linalg.qr(covariance)
        return table @ (rotation * np.where(np.diag(triangle) < 0, -1, 1))


def _deviations(table: FloatArray, masses: FloatArray) -> FloatArray:
    """The matrix A for which A′A is the covariance of ``table``'s columns under ``masses``."""
    return np.sqrt(masses)[:, None] * (table - masses @ table)
