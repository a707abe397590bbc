"""Densities of many shapes with random parameters, on which the blend's weights are tuned.

``random_case(i)`` is always the same density and sample size. None of them is among the named
densities that benchmarks/estimate.py scores.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

Parts = list[tuple[float, Any]]  # weights, which need not add up to 1, and SciPy distributions
SIZES = (25, 60, 100, 100, 160, 400, 1000, 80, 1000, 5000)


class Dice:
    """Random parameters, and a maker for each kind of density."""

    def __init__(self, number: int) -> None:
        self.rng = np.random.default_rng([77, number])
        self.even = self.rng.uniform

    def log(self, low: float, high: float) -> float:
        return float(np.exp(self.even(np.log(low), np.log(high))))

    def one_of(self, *makers: Callable[[], Any]) -> Parts:
        return [(1, makers[self.rng.integers(len(makers))]())]

    def overlapping(self) -> Parts:
        means = np.cumsum(self.even(0.6, 2.6, self.rng.choice([2, 2, 3, 3, 4])))
        return [(self.rng.gamma(4), stats.norm(mean, self.log(0.4, 1.1))) for mean in means]

    def two_humps(self) -> Parts:
        second = stats.norm(self.even(2.2, 4.5), self.log(0.75, 1.3))
        return [(1, stats.norm()), (self.log(0.4, 2.5), second)]

    def symmetric(self) -> Parts:
        apart = self.even(1.1, 3.5)
        middle = (self.log(0.15, 1.5), stats.norm(0, self.log(0.3, 1.2)))
        pair = [(1.0, stats.norm(-apart)), (1.0, stats.norm(apart))]
        return [*pair, middle] if self.even() < 0.4 else pair

    def narrow_in_wide(self) -> Parts:
        narrow = stats.norm(0 if self.even() < 0.6 else self.even(), self.log(0.07, 0.5))
        return [(1, stats.norm()), (self.log(0.18, 6), narrow)]

    def spiky(self) -> Parts:
        humps = [(0.5, stats.norm(-1.1, 0.7)), (0.5, stats.norm(self.even(0.8, 1.5), 0.7))]
        count, mass, sd = self.rng.integers(1, 7), self.log(0.04, 1.2), self.log(0.03, 0.2)
        means = np.linspace(-1, 1, count) * self.even(0.8, 1.6) + self.rng.normal(0, 0.1, count)
        variety = self.rng.choice([0, 1])
        return (humps if self.even() < 0.5 else [(1, stats.norm())]) + [
            (
                mass / count * self.log(0.4, 2.5) ** variety,
                stats.norm(mean, sd * self.log(0.5, 2) ** variety),
            )
            for mean in means
        ]

    def comb(self) -> Parts:
        sds = self.even(0.5, 1) ** np.arange(self.rng.integers(3, 8))
        if self.even() < 0.4:
            sds = np.where(self.even(size=sds.size) < 0.5, 1, self.log(0.15, 0.6))
        means = np.append(0, np.cumsum(sds[1:] + sds[:-1])) * self.even(1.5, 3.3)
        return list(zip(sds ** self.even(0.4, 1.1), map(stats.norm, means, sds), strict=True))

    def skewed_mixture(self) -> Parts:
        sds, reach = self.even(0.55, 0.85) ** np.arange(self.rng.integers(2, 8)), self.even(1, 3.5)
        return [(self.log(0.7, 1.4), stats.norm(reach * sd, sd)) for sd in sds]

    def nearly_normal(self) -> Parts:
        return self.one_of(
            lambda: stats.gennorm(self.even(1.8, 2.3)),
            lambda: stats.t(self.even(20, 80)),
            lambda: stats.skewnorm(self.even(0.3, 1.2)),
        )

    def heavy(self) -> Parts:
        return self.one_of(
            lambda: stats.t(self.log(1.2, 3)),
            lambda: stats.t(self.log(3, 12)),
            lambda: stats.hypsecant(),
            lambda: stats.nct(self.log(2, 8), self.even(0.3, 2)),
            lambda: stats.genlogistic(self.log(0.4, 4)),
        )

    def peaked(self) -> Parts:
        return self.one_of(
            lambda: stats.gennorm(self.even(0.8, 1.5)),
            lambda: stats.laplace_asymmetric(self.even(1.1, 2)),
            lambda: stats.loglaplace(self.even(2, 5)),
        )

    def skewed(self) -> Parts:
        return self.one_of(
            lambda: stats.gamma(self.log(1.3, 9)),
            lambda: stats.weibull_min(self.even(1.3, 4)),
            lambda: stats.lognorm(self.log(0.3, 1.5)),
            lambda: stats.invgauss(self.log(0.2, 1.5)),
            lambda: stats.f(self.even(4, 10), self.even(5, 20)),
            lambda: stats.genextreme(self.even(-0.4, 0.25)),
            lambda: stats.chi(self.even(1.7, 3.5)),
            lambda: stats.skewnorm(self.even(2, 8)),
            lambda: stats.fisk(self.even(2, 5)),
            lambda: stats.exponnorm(self.log(1, 5)),
        )

    def edged(self) -> Parts:
        return self.one_of(
            lambda: stats.genpareto(self.even(-0.3, 0.7)),
            lambda: stats.truncnorm(self.even(-1, 1), 9),
            lambda: stats.halfnorm(),
            lambda: stats.halflogistic(),
            lambda: stats.truncexpon(self.even(1, 6)),
            lambda: stats.halfcauchy(),
            lambda: stats.weibull_min(self.even(0.8, 1.15)),
        )

    def bounded(self) -> Parts:
        return self.one_of(
            lambda: stats.beta(self.even(1.2, 4), self.even(1.5, 7)),
            lambda: stats.beta(shape := self.even(1.3, 5), shape),
            lambda: stats.triang(self.even(0.1, 0.9)),
            lambda: stats.trapezoid(corner := self.even(0.1, 0.45), 1 - corner),
            lambda: stats.truncexpon(self.log(0.02, 0.6)),
            lambda: stats.truncnorm(-self.even(0.3, 2), self.even(0.3, 2)),
            lambda: stats.cosine(),
            lambda: stats.gennorm(self.even(3, 8)),
            lambda: stats.beta(self.even(0.8, 1.1), self.even(0.8, 3)),
        )

    def unlike_humps(self) -> Parts:
        parts, makers = [], [self.skewed, self.skewed, self.heavy, self.bounded, self.edged]
        for place in np.cumsum(self.even(1.2, 4, self.rng.choice([2, 2, 3]))):
            part = makers[self.rng.integers(len(makers))]()[0][1]
            scale = self.log(0.5, 1.5) / np.ptp(part.ppf([0.25, 0.75]))
            moved = part.dist(*part.args, loc=place - scale * part.median(), scale=scale)
            parts.append((self.log(0.5, 2), moved))
        return parts

    def flat(self) -> Parts:
        if self.even() < 0.4:
            return [(1, stats.truncexpon(self.log(0.01, 0.2)))]
        widths = [self.log(3, 8), *(self.log(0.5, 3) for _ in range(self.rng.integers(1, 3)))]
        return [(self.log(0.5, 2), stats.uniform(self.even(-1, 1) - w / 2, w)) for w in widths]


# How often each kind comes up. The total has no factor in common with the number of sizes.
SHARES = {
    "overlapping": 2, "two_humps": 1, "symmetric": 2, "narrow_in_wide": 1, "spiky": 2, "comb": 1,
    "skewed_mixture": 1, "nearly_normal": 1, "heavy": 2, "peaked": 1, "skewed": 3, "edged": 2,
    "bounded": 2, "unlike_humps": 1, "flat": 1,
}  # fmt: skip
KINDS = [kind for kind, share in SHARES.items() for _ in range(share)]


class Case:
    """A density with a sample size, and a midpoint rule that follows its mass and its edges."""

    def __init__(self, number: int, parts: Parts, n: int) -> None:
        self.number, self.n = number, n
        weights, self.parts = zip(*parts, strict=True)
        self.weights = np.divide(weights, sum(weights))

        tail = np.geomspace(0.02 / self.n, 0.03, 22 if len(weights) < 3 else 8)
        levels = np.r_[tail, np.linspace(0.03, 0.97, max(160 // len(weights), 20)), 1 - tail]
        low, high = np.quantile(self.sample(-1, 5000), [0.005, 0.995])
        near = (high - low) * np.outer([-1, 1], np.geomspace(0.03 / self.n, 0.05, 14))
        ends = [end for part in self.parts for end in part.support() if np.isfinite(end)]
        marks = np.concatenate(
            [ends, *(part.ppf(levels) for part in self.parts), *(end + near for end in ends)], None
        )
        far = (high - low) * np.geomspace(0.01, 2, 18)
        edges = np.unique(
            np.r_[marks, np.linspace(low, high, 110), marks.min() - far, marks.max() + far]
        )
        self.grid, self.widths = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
        with np.errstate(over="ignore"):
            self.heights = self.weights @ [part.pdf(self.grid) for part in self.parts]

    def sample(self, replicate: int, n: int | None = None) -> np.ndarray:
        rng = np.random.default_rng([78, self.number, replicate + 1])
        counts = rng.multinomial(n or self.n, self.weights)
        draws = zip(self.parts, counts, strict=True)
        return np.concatenate([part.rvs(count, random_state=rng) for part, count in draws])


def random_case(number: int) -> Case:
    parts = getattr(Dice(number), KINDS[number % len(KINDS)])()
    return Case(number, parts, SIZES[number % len(SIZES)])
