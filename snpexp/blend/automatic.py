"""The entry points: from a sample to its blend."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.blend.forms import Blend, as_bounds
from snpexp.blend.members import Member, snp_fits
from snpexp.blend.outliers import set_aside
from snpexp.blend.result import DensityEstimate
from snpexp.blend.weights import heaviest, weigh
from snpexp.diagnostics import refuse_discrete
from snpexp.errors import InputError
from snpexp.fitting.distribution import UNBOUNDED, Bounds, Distribution
from snpexp.fitting.scale import Rescaled, Scale, standardise
from snpexp.fitting.ties import separate
from snpexp.mixture.density import Mixture
from snpexp.snp.path import Search

LEAST_POINTS = 10
SAFETY_POINTS = 0.02  # the wide density that keeps every tail above zero has this many points' mass
FAMILIES = {
    "normal": "mixture",
    "mixture": "mixture",
    "similar mixture": "mixture",
    "snp": "snp",
    "peak": "laplace",
}  # every other kind of member is a spline

# The weights of a blend of SNP alone are exp((ℓ − PRICE · p) / TEMPERATURE).
SNP_PRICE, SNP_TEMPERATURE = 2.2, 3.0


def estimate(x: ArrayLike, support: Sequence[float | None] | None = None) -> DensityEstimate:
    """The density of the sample ``x``, with nothing to choose.

    Parameters
    ----------
    x
        10 to 10⁶ independent observations, in any order and any units.
    support
        Bounds ``(low, high)`` beyond which there is no mass; either may be infinite. Without it,
        0 is a bound for data of one sign that come near it, and so is a point mass at either end
        of the data. ``(-np.inf, np.inf)`` rules out both.

    Returns
    -------
    DensityEstimate
        A distribution with SciPy's methods, and with ``band`` and ``quantile_interval``.

    Examples
    --------
    >>> best = snpexp.estimate(durations, support=(0, np.inf))
    >>> best.ppf(0.99), best.quantile_interval(0.99)
    """
    sample = as_sample(x, least=LEAST_POINTS)
    refuse_discrete(sample)
    bounds = _natural_bounds(sample) if support is None else _checked_bounds(support, sample)
    continuous, atoms = separate(sample, bounds)
    if atoms:
        refuse_discrete(continuous, "apart from their point masses, ")
    if support is None:  # censored values pile up at the limit, and nothing lies beyond it
        least, greatest = float(sample.min()), float(sample.max())
        low = least if least in atoms and least <= continuous[0] else bounds[0]
        bounds = low, greatest if greatest in atoms and greatest >= continuous[-1] else bounds[1]

    body, outliers, spreads = set_aside(continuous)
    scale, nodes = standardise(body)
    low, high = scale.forward(bounds).tolist()
    weighted = weigh(nodes, nodes.enclose((low, high)))

    parts = [member.fit.density for _, member in weighted]
    counts = [weight * body.size for weight, _ in weighted]
    families = [FAMILIES.get(member.traits[0], "spline") for _, member in weighted]
    wide = Scale(nodes.mean, math.sqrt(nodes.variance), bent=True)
    parts.append(Rescaled(Mixture([[1], [0], [1]]), wide))
    counts.append(SAFETY_POINTS)
    for outlier, spread in zip(scale.forward(outliers), spreads / scale.width, strict=True):
        parts.append(Mixture([[1], [outlier], [spread]]))
        counts.append(1)
    return DensityEstimate(
        standard=Blend(parts, np.divide(counts, sum(counts)), (low, high)),
        scale=scale,
        bounds=bounds,
        n=sample.size,
        atoms={value: count / sample.size for value, count in atoms.items()},
        outliers=[float(sample[np.argmin(np.abs(sample - value))]) for value in outliers],
        effective_parameters=sum(weight * member.fit.parameters for weight, member in weighted),
        families=families,
        nodes=nodes,
    )


def snp_blend(x: ArrayLike, max_K: int = 24, search: Search = "default") -> Distribution:
    """A blend of the SNP fits to ``x`` of degree 0 to ``max_K``, and of nothing else."""
    scale, nodes = standardise(as_sample(x, least=4))
    fits = list(snp_fits(nodes, max_K, search))
    scores = [(fit.loglik - SNP_PRICE * fit.parameters) / SNP_TEMPERATURE for fit in fits]
    weighted = heaviest([Member(fit, ("snp",)) for fit in fits], scores)
    parts = [member.fit.density for _, member in weighted]
    return Rescaled(Blend(parts, [weight for weight, _ in weighted]), scale)


def _natural_bounds(x: FloatArray) -> Bounds:
    """Zero, for data of one sign that come nearer to it than their own range."""
    least, greatest = x.min(), x.max()
    if 0 <= least < greatest - least:
        return 0.0, math.inf
    if 0 <= -greatest < greatest - least:
        return -math.inf, 0.0
    return UNBOUNDED


def _checked_bounds(support: Sequence[float | None], x: FloatArray) -> Bounds:
    try:
        if isinstance(support, str):
            raise TypeError
        low, high = as_bounds(support)
    except (TypeError, ValueError):
        raise InputError(f"support must be two numbers, (low, high), not {support!r}") from None
    if not low < high:
        raise InputError(f"support must run from low to high, not from {low:g} to {high:g}")
    if (outside := x[(x < low) | (x > high)]).size:
        raise InputError(
            f"{outside.size:,} of the values, such as {outside[0]:.10g}, lie outside the support "
            f"from {low:g} to {high:g}"
        )
    return low, high
