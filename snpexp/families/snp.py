"""The SNP estimator as a family, indexed by the degree K."""

import hashlib
import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal, get_args

from snpexp import snp
from snpexp.arrays import FloatArray
from snpexp.errors import InputError, unknown, whole_number
from snpexp.families.base import Context, Extra, Family, Fit
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import MAX_DEGREE
from snpexp.snp.leave_one_out import left_out_densities
from snpexp.snp.path import Search, Solution, bearable_degree, solutions, standardise

REMEMBERED_SEARCHES = 3  # for each thread; a worker has this many tasks in hand at once


@dataclass(frozen=True)
class SNPFamily(Family):
    max_K: int | Literal["sqrt"] = field(default=24, compare=False)
    search: Search = "default"

    index = "K"
    index_meaning = "degree of the SNP polynomial"
    revision = snp.REVISION
    extras: ClassVar[Mapping[str, Extra]] = {
        "mu": Extra("location of the full-sample fit"),
        "sigma": Extra("scale of the full-sample fit"),
        "converged": Extra("1 if the full-sample fit is at a maximum, else 0", dtype="int8"),
        "theta": Extra("Hermite coefficients of the full-sample fit", "coefficient"),
    }

    def __post_init__(self) -> None:
        if self.search not in get_args(Search):
            raise unknown("search", self.search, get_args(Search))
        if self.max_K != "sqrt":
            try:
                object.__setattr__(self, "max_K", whole_number("max_K", self.max_K, 0, MAX_DEGREE))
            except InputError:
                raise InputError(
                    f'max_K must be "sqrt" or a whole number from 0 to {MAX_DEGREE}, '
                    f"not {self.max_K!r}"
                ) from None

    def indices(self, n: int, training: int) -> range:
        wanted = math.isqrt(n) if self.max_K == "sqrt" else self.max_K
        return range(min(wanted, bearable_degree(training)) + 1)

    def path(self, x: FloatArray, indices: Sequence[int], context: Context) -> Iterator[Fit]:
        # Each degree is searched from those below, which a task of one fit need not repeat.
        climb = _recent.climb(x, self.search) if len(indices) == 1 else _Climb(x, self.search)
        for K in indices:
            solution = climb.reach(K)
            fit = solution.fit
            extras = {name: getattr(fit, name) for name in self.extras}
            yield Fit(fit, K + 2, extras, fit.loglik, partial(_leave_one_out, solution, x))

    def rebuild(self, index: int, extras: Mapping[str, Any]) -> SNPFit:
        mu, sigma, loglik = (float(extras[name]) for name in ("mu", "sigma", "loglik"))
        theta = extras["theta"][: index + 1].copy()
        return SNPFit(mu, sigma, theta, loglik, bool(extras["converged"]))


def _leave_one_out(solution: Solution, x: FloatArray) -> float:
    y, _, deviation = standardise(x)
    points, data = solution.finalists
    return float(left_out_densities(y, data, points).mean() / deviation)


class _Climb:
    """The search of one sample, taken up through the degrees only as far as it is needed."""

    def __init__(self, x: FloatArray, search: Search) -> None:
        self.x, self.search = x, search
        self.solved: list[Solution] = []
        self.rest = solutions(x, search)

    def reach(self, K: int) -> Solution:
        try:
            while len(self.solved) <= K:
                self.solved.append(next(self.rest))
        except BaseException:  # which has ended the iterator for good
            self.solved, self.rest = [], solutions(self.x, self.search)
            raise
        return self.solved[K]


class _RecentClimbs(threading.local):
    def __init__(self) -> None:
        self.climbs: dict[tuple[bytes, Search], _Climb] = {}

    def climb(self, x: FloatArray, search: Search) -> _Climb:
        key = hashlib.sha256(x.tobytes()).digest(), search
        self.climbs[key] = self.climbs.pop(key) if key in self.climbs else _Climb(x, search)
        if len(self.climbs) > REMEMBERED_SEARCHES:
            del self.climbs[next(iter(self.climbs))]
        return self.climbs[key]


_recent = _RecentClimbs()
