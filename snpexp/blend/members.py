"""The fits among which the blend shares its weight: a few hundred, on three scales."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.blend.forms import Peak, Series
from snpexp.fitting.distribution import Bounds, Fit
from snpexp.fitting.nodes import Nodes
from snpexp.fitting.scale import SCALE_PARAMETERS, bending_gain, gentle_scale, normalising_scale
from snpexp.mixture.path import FREE, MAX_COMPONENTS, POINTS_EACH, SIMILAR, mixtures
from snpexp.snp.path import Search, bearable_degree, solutions
from snpexp.spline.edges import End, Kind
from snpexp.spline.path import Penalty, Splines, coarse_splines, fine_splines

LEAST_GAIN = 0.5  # in a normal fit's log-likelihood; a scale that gains less is all but straight
GREAT_GAIN = 10.0  # if it gains this much, the gentle scale is used too, ...
DISTINCT_WIDTH = 1.2  # ... provided that it is this many times as wide
MAX_DEGREE, MAX_BENT_DEGREE = 10, 5

# A stiff spline follows about this many half waves. The first is all but the penalty's null space.
STIFF_WAVES = np.append(0.35, 0.9 * 1.5 ** np.arange(7))
FLAT_WAVES = np.array([0.1, 0.7])
END_MARGIN = 5.0  # a pair of ends is left out if its merit is this far below the best pair's
PATH_MARGIN = 15.0  # and a fit, if it is this far below another with the same ends
TAILS_MARGIN = 25.0  # and the flexible fits with two tails, if the stiff ones are this far below
POLE_DOUBT = 3.0  # taken from a pole's merit, since two close points at an end look like one

# The flexible splines that may step or kink: the order, the penalty and the fewest half waves.
UNEVEN: dict[str, tuple[int, Penalty, float]] = {
    "steps": (1, "sharp", 1.0),
    "kinks": (2, "sharp", 2.0),
    "adaptive 2": (2, "adaptive", 2.0),
    "adaptive 3": (3, "adaptive", 3.0),
}


class Member(NamedTuple):
    """A fit, and the traits by which its weight is judged. The first says what kind it is."""

    fit: Fit
    traits: tuple[str, ...]


def all_members(nodes: Nodes, bounds: Bounds) -> list[Member]:
    """Every fit to ``nodes``, which are in standard units."""
    bent = normalising_scale(nodes)
    gentle = gentle_scale(nodes, bent.centre)
    members = [
        *_mixtures(nodes, FREE, "mixture", patience=3),
        *_mixtures(nodes, SIMILAR, "similar mixture", patience=4)[1:],
        *_series(nodes, MAX_DEGREE, "local")[1:],
        _peak(nodes),
        *_splines(nodes, bounds, straight=True),
    ]
    gain = bending_gain(nodes, bent)
    scales = [bent] if gain > LEAST_GAIN else []
    if gain > GREAT_GAIN and gentle.width > DISTINCT_WIDTH * bent.width:
        scales.append(gentle)
    for scale in scales:
        moved, (low, high) = scale.apply(nodes), scale.forward(bounds).tolist()
        found = list(_splines(moved, (low, high), straight=False))
        if scale is bent:
            found += _mixtures(moved, FREE, "mixture", patience=2)
            found += [*_series(moved, MAX_BENT_DEGREE, "local")[1:], _peak(moved)]
        fits = scale.undo((member.fit for member in found), nodes, SCALE_PARAMETERS)
        members += [
            Member(fit, (*member.traits, "bent")) for fit, member in zip(fits, found, strict=True)
        ]
    return members


def snp_fits(nodes: Nodes, max_K: int, search: Search) -> Iterator[Fit]:
    """The SNP fits from degree 0 up to ``max_K``, or to the highest that the sample bears."""
    count = min(max_K, bearable_degree(min(round(nodes.n), nodes.values.size))) + 1
    for solution in islice(solutions(nodes.values, search, nodes.weights), count):
        yield Fit(Series(solution.fit), solution.fit.loglik, solution.fit.K + 2)


def _while_promising(fits: Iterable[Fit], patience: int) -> list[Fit]:
    """``fits``, up to the one that comes ``patience`` places after the best."""
    kept: list[Fit] = []
    for fit in fits:
        kept.append(fit)
        if len(kept) - 1 - np.argmax([fit.merit() for fit in kept]) >= patience:
            break
    return kept


def _mixtures(nodes: Nodes, likeness: float, kind: str, patience: int) -> list[Member]:
    most = min(max(int(nodes.n / POINTS_EACH), 1), MAX_COMPONENTS)
    fits = _while_promising(islice(mixtures(nodes, likeness), most), patience)
    return [Member(fit, (kind if k else "normal",)) for k, fit in enumerate(fits)]


def _series(nodes: Nodes, max_K: int, search: Search) -> list[Member]:
    fits = snp_fits(nodes, min(max_K, max(int(nodes.n / 4) - 2, 0)), search)
    return [Member(fit, ("snp",)) for fit in _while_promising(fits, patience=4)]


def _peak(nodes: Nodes) -> Member:
    """The asymmetric Laplace fit, with its cusp at the posterior mean among the middle nodes."""
    x, weights, n = nodes.values, nodes.weights, nodes.n

    def arms(cusps: FloatArray) -> FloatArray:
        """The roots of the mean distances below and above each cusp."""
        below = np.interp(cusps, x, x * weights.cumsum() - (weights * x).cumsum()) / n
        return np.sqrt(np.maximum([below, below + nodes.mean - cusps], 1e-30))

    cusps = nodes.quantile(np.linspace(0.1, 0.9, 401))
    logliks = -2 * n * np.log(arms(cusps).sum(axis=0))
    cusp = np.average(cusps, weights=np.exp(logliks - logliks.max()))
    left, right = arms(np.asarray(cusp)).tolist()
    peak = Peak(float(cusp), left * (left + right), right * (left + right))
    return Member(Fit(peak, float(weights @ peak.logpdf(x)), 3), ("peak",))


def _splines(nodes: Nodes, bounds: Bounds, straight: bool) -> Iterator[Member]:
    """Stiff splines with each likely pair of ends, and flexible ones with the best pair."""
    coarse = coarse_splines(nodes, bounds)
    merits = {}
    for ends in _likely_ends(coarse, straight):
        traits, best = _end_traits(ends), -math.inf
        closed = all(end.kind != "tail" for end in ends)
        for order in (3, 2, 1) if closed else (3, 2):
            fits = coarse.path(order, STIFF_WAVES if order > 1 else FLAT_WAVES, ends, patience=2)
            best = max([best, *map(Fit.merit, fits)])
            labels = f"spline {order}", *traits
            yield from (Member(fit, labels) for fit in fits if fit.merit() > best - PATH_MARGIN)
        merits[ends] = best - POLE_DOUBT * traits.count("pole")

    # A stiff fit can mistake a narrow outer mode for an edge, so the tails get a second chance.
    chosen = [max(merits, key=merits.__getitem__)]
    if straight and merits[coarse.tails] > merits[chosen[0]] - TAILS_MARGIN:
        chosen.append(coarse.tails)
    fine = fine_splines(nodes, bounds)
    for ends in dict.fromkeys(chosen):
        traits = _end_traits(ends)
        fits = fine.path(2, np.geomspace(9, 0.7 * fine.intervals, 5), ends, patience=12)
        yield from (Member(fit, ("spline 2", *traits)) for fit in fits)
        start = max(fits, key=lambda fit: fit.loglik - 0.8 * fit.parameters, default=None)
        for kind, (order, penalty, fewest) in UNEVEN.items():
            if start is not None and (straight or penalty == "adaptive"):
                waves = np.geomspace(fine.intervals / 3, fewest, 6)
                fits = fine.path(order, waves, ends, penalty, start)
                yield from (Member(fit, (kind, *traits)) for fit in fits)


def _likely_ends(splines: Splines, straight: bool) -> list[tuple[End, End]]:
    """The pairs of ends that are worth fitting, judged one side at a time, and the two tails."""
    kinds: list[Kind] = ["tail", "jump", "ramp", "curve"] if straight else ["tail", "jump", "ramp"]
    sides = []
    for side in (-1, 1):
        merits = dict(splines.best_end(kind, side) for kind in kinds)
        if straight and max(merits, key=merits.__getitem__).kind == "jump":
            pole, merit = splines.best_end("pole", side)
            merits[pole] = merit - POLE_DOUBT
        sides.append(merits)
    left, right = sides
    pairs = {(a, b): left[a] + right[b] for a, b in product(left, right)}
    ranked = sorted(pairs, key=pairs.__getitem__, reverse=True)[: None if straight else 4]
    likely = [pair for pair in ranked if pairs[pair] > pairs[ranked[0]] - END_MARGIN]
    return list(dict.fromkeys([*likely, splines.tails]))


def _end_traits(ends: tuple[End, End]) -> tuple[str, ...]:
    edges: list[str] = [end.kind for end in ends if end.kind != "tail"]
    if len(edges) == 2 and edges[0] != edges[1]:
        edges.append("unlike edges")
    return tuple(edges)
