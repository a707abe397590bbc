"""The asymptotic efficiency of EMM with an SNP score, relative to maximum likelihood.

Let s be the score of the SNP fit to the true density itself, and u the model's own score. EMM's
information is E[us′] E[ss′]⁺ E[su′], that of u projected on s, and maximum likelihood's is E[uu′].
"""

import math
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermeroots

from snpexp import losses
from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.densities.papers import SecondLargestLognormal, StochasticVolatility
from snpexp.errors import unknown, whole_number
from snpexp.quadrature.panels import rule
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import MAX_DEGREE, NORMS
from snpexp.snp.path import solutions

if TYPE_CHECKING:
    import xarray as xr

PANELS = 1000  # of quadrature nodes, spread evenly over where the true density has its mass
TAIL = 1e-10  # the mass that may lie beyond them
POINTS = 1e6  # the nodes' total weight, which sets how finely the search tells maxima apart
DIFFERENCE = 1e-5  # the step in ρ for the model's score


class Model(NamedTuple):
    """A family of densities, and its parameters ρ at the paper's values."""

    family: Callable[..., Density]
    rho: dict[str, float]


def _sv(rho1: float, rho2: float, rho3: float) -> Density:
    variance, kurtosis = math.exp(2 * rho2 + 2 * rho3**2), 3 * math.exp(4 * rho3**2)
    return StochasticVolatility(rho1, variance, kurtosis)


_SV, _ORLN = StochasticVolatility(), SecondLargestLognormal()
MODELS = {
    "sv": Model(_sv, dict(zip(("rho1", "rho2", "rho3"), _SV.rho, strict=True))),
    "orln": Model(SecondLargestLognormal, {"rho2": _ORLN.rho2, "rho3": _ORLN.rho3}),
}


def efficiency(model: str, max_K: int = 24) -> "xr.Dataset":
    """Each parameter's ``efficiency`` by K for "sv" or "orln", and the ``mse`` of each SNP fit.

    Efficiency is the asymptotic variance of maximum likelihood over that of EMM, and 0 where EMM
    does not identify the parameter.
    """
    import xarray as xr

    if model not in MODELS:
        raise unknown("model", model, MODELS)
    family, rho = MODELS[model]
    truth = family(**rho)
    fits = population_fits(truth, whole_number("max_K", max_K, 0, MAX_DEGREE))
    shares = [_efficiency(MODELS[model], truth, fit) for fit in fits]
    return xr.Dataset(
        {
            "efficiency": (("K", "parameter"), shares),
            "mse": ("K", [losses.mse(fit, truth) for fit in fits]),
        },
        coords={"K": np.arange(max_K + 1), "parameter": list(rho)},
    )


def population_fits(truth: Density, max_K: int) -> list[SNPFit]:
    """The limits of the SNP fits as n grows, from quadrature nodes taken as weighted points."""
    x, weights = _weighted_nodes(truth, _edges(truth))
    path = solutions(x, "default", POINTS * weights)
    return [solution.fit for solution in islice(path, max_K + 1)]


def _edges(truth: Density) -> FloatArray:
    edges = truth.outline.table.edges
    below = truth.cdf(edges)
    return np.linspace(edges[below < TAIL][-1], edges[below > 1 - TAIL][0], PANELS + 1)


def _weighted_nodes(truth: Density, edges: FloatArray) -> tuple[FloatArray, FloatArray]:
    x, widths = (array.ravel() for array in rule(edges))
    weights = widths * truth.pdf(x)
    return x[weights > TAIL**2], weights[weights > TAIL**2]


def _efficiency(model: Model, truth: Density, fit: SNPFit) -> FloatArray:
    family, rho = model
    # The SNP score has a narrow spike at each root of P, so the panels shrink toward them.
    roots = fit.mu + fit.sigma * hermeroots(fit.theta * NORMS[: fit.K + 1]).real
    offsets = fit.sigma * np.outer([-1, 1], 0.5 ** np.arange(40)).ravel()
    x, weights = _weighted_nodes(truth, np.union1d(_edges(truth), np.add.outer(roots, offsets)))

    def own_score(name: str) -> FloatArray:
        up, down = (family(**rho | {name: rho[name] + h}) for h in (DIFFERENCE, -DIFFERENCE))
        return np.log(up.pdf(x) / down.pdf(x)) / (2 * DIFFERENCE)

    root_weights, scores = np.sqrt(weights)[:, None], fit.score(x)
    u = np.column_stack([own_score(name) for name in rho]) * root_weights
    s = (scores - weights @ scores) * root_weights
    projection = s @ np.linalg.lstsq(s, u, rcond=1e-10)[0]
    likelihood = u.T @ u
    emm = projection.T @ projection + 1e-10 * likelihood  # the unidentified get a huge variance
    return (np.diag(np.linalg.inv(likelihood)) / np.diag(np.linalg.inv(emm))).round(6)
