"""Maximum likelihood SNP fits: the public entry points."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.errors import InputError, unknown, whole_number
from snpexp.snp.compress import tabulate
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import MAX_DEGREE
from snpexp.snp.likelihood import across_lanes
from snpexp.snp.local import local_search
from snpexp.snp.newton import climb_alone
from snpexp.snp.pool import padded
from snpexp.snp.search import Finalists, search

Search = Literal["default", "thorough", "local"]
Searcher = Callable[[FloatArray], Iterator[Finalists]]
THOROUGH_EFFORT = 13  # times the starts; as it is also the seed, they are other starts

TOLERANCE = 1e-16  # the gain for each point at which the last climb stops
FLAT = 1e-6  # a fit has converged if Newton's step gains less, and no curvature is below minus this


class Solution(NamedTuple):
    """A fit, and the rival maxima in standard units that the fast leave-one-out needs."""

    fit: SNPFit
    point: FloatArray
    finalists: Finalists


def fit(x: ArrayLike, K: int, *, search: Search = "default") -> SNPFit:
    """The SNP density of degree ``K`` that maximises the likelihood of the sample ``x``.

    Parameters
    ----------
    x
        The sample, of 2K + 4 to 10⁶ points.
    K
        The degree of the polynomial, from 0 to 64.
    search
        How hard to search for the maximum, as in ``fit_path``.

    Examples
    --------
    >>> fit = snpexp.fit(x, K=8)
    >>> fit.ppf(0.99)
    """
    return _checked_path(x, "K", K, search)[-1]


def fit_path(x: ArrayLike, max_K: int = 24, *, search: Search = "default") -> list[SNPFit]:
    """The fits of degree 0 to ``max_K``. None depends on ``max_K`` or on the order of ``x``.

    Parameters
    ----------
    x
        The sample, of 2 · max_K + 4 to 10⁶ points.
    max_K
        The highest degree, from 0 to 64.
    search
        "thorough" spends about ten times the effort of "default", and never finds a lower
        likelihood. "local" makes one climb at each degree, from the fit below.

    Examples
    --------
    >>> logliks = [fit.loglik for fit in snpexp.fit_path(x, max_K=12)]
    """
    return _checked_path(x, "max_K", max_K, search)


def bearable_degree(n: int) -> int:
    """The highest K for which the K + 2 parameters are at most half of ``n`` points."""
    return min(MAX_DEGREE, n // 2 - 2)


def standardise(
    x: FloatArray, weights: FloatArray | None = None
) -> tuple[FloatArray, float, float]:
    """The sorted sample with mean 0 and variance 1, and the mean and deviation that it had."""
    x = np.sort(x)
    mean = float(np.average(x, weights=weights))
    deviation = math.sqrt(np.average((x - mean) ** 2, weights=weights))
    return (x - mean) / deviation, mean, deviation


def solutions(x: FloatArray, kind: Search, weights: FloatArray | None = None) -> Iterator[Solution]:
    """The solutions at K = 0, 1, 2, …, each polished on every point of the sample.

    If the points have ``weights``, they must be in increasing order.
    """
    searches: list[Searcher] = [local_search if kind == "local" else partial(search, effort=1)]
    if kind == "thorough":  # with the default inside it, it is never worse
        searches.append(partial(search, effort=THOROUGH_EFFORT))
    paths = [_polished(x, weights, searcher) for searcher in searches]
    return (max(rivals, key=lambda rival: rival.fit.loglik) for rivals in zip(*paths, strict=True))


def _polished(x: FloatArray, weights: FloatArray | None, searcher: Searcher) -> Iterator[Solution]:
    y, mean, deviation = standardise(x, weights)
    weights = np.ones(y.size) if weights is None else weights
    data, n = across_lanes(y, weights), float(weights.sum())

    def polish(point: FloatArray, finalists: Finalists, floor: float) -> Solution:
        value, gain, curvature = climb_alone(data, point, TOLERANCE * n, exact=True)
        theta, (mu, sigma) = point[0, :-2], point[0, -2:]
        fit = SNPFit(
            mu=float(mean + deviation * mu),
            sigma=float(deviation * sigma),
            theta=theta * math.copysign(1, theta[0]),
            loglik=max(float(value) - n * math.log(deviation), floor),
            converged=bool(gain < FLAT and curvature > -FLAT),
        )
        return Solution(fit, point[0], finalists)

    last = None
    for finalists in searcher(tabulate(y, weights)):
        solution = polish(finalists.points[:1].copy(), finalists, -math.inf)
        if last is not None and solution.fit.loglik < last.fit.loglik:
            # The fit below belongs to this degree too. Its floor only absorbs rounding errors.
            solution = polish(padded(last.point), finalists, last.fit.loglik)
        yield (last := solution)


def _checked_path(x: ArrayLike, name: str, degree: int, kind: Search) -> list[SNPFit]:
    degree = whole_number(name, degree, 0, MAX_DEGREE)
    if kind not in get_args(Search):
        raise unknown("search", kind, get_args(Search))
    sample = as_sample(x, least=4)
    if degree > bearable_degree(sample.size):
        raise InputError(
            f"{name} = {degree} needs at least {2 * degree + 4} points, twice its parameters; "
            f"{sample.size} points bear {name} = {bearable_degree(sample.size)} at most"
        )
    return [solution.fit for solution in islice(solutions(sample, kind), degree + 1)]
