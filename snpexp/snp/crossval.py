"""Cross-validation, split into folds that can each be fitted anywhere and in any order.

``select`` and a study both call ``fit_fold`` for each of ``folds`` and hand the results to
``criteria``. Every number at degree K depends on the sample, the fold, K and the method alone.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from numbers import Real
from typing import Literal, NamedTuple, get_args

import numpy as np

from snpexp.arrays import FloatArray, as_sample
from snpexp.errors import InputError, unknown, whole_number
from snpexp.snp.fitted import SNPFit
from snpexp.snp.hermite import MAX_DEGREE
from snpexp.snp.leave_one_out import left_out_densities
from snpexp.snp.path import Search, bearable_degree, solutions, standardise

LeaveOneOut = Literal["fast", "refit", "off"]
MIN_POINTS = 20
MIN_HOLDOUT, MAX_HOLDOUT = 0.01, 0.5


@dataclass(frozen=True)
class Method:
    """The settings that, with the sample and K, fix every result."""

    holdout: float = 0.1
    leave_one_out: LeaveOneOut = "fast"
    search: Search = "default"

    def __post_init__(self) -> None:
        if not isinstance(self.holdout, Real) or not MIN_HOLDOUT <= self.holdout <= MAX_HOLDOUT:
            raise InputError(
                f"holdout must be a share from {MIN_HOLDOUT} to {MAX_HOLDOUT}, not {self.holdout!r}"
            )
        for name, choices in (("leave_one_out", LeaveOneOut), ("search", Search)):
            if getattr(self, name) not in get_args(choices):
                raise unknown(name, getattr(self, name), get_args(choices))


class Fold(NamedTuple):
    """What a fit leaves out: nothing, one block, or one point."""

    kind: Literal["full", "block", "point"]
    number: int = 0


FULL = Fold("full")


class FoldScores(NamedTuple):
    """Two terms for each degree: M₁ = ∫f̂², and the mean of f̂ over the left-out points.

    For the full sample, ``m2`` is the fast leave-one-out estimate, or NaN if that is not in use.
    """

    m1: FloatArray
    m2: FloatArray


def blocks(n: int, holdout: float) -> list[slice]:
    """Consecutive blocks of max(1, ⌊holdout · n⌋) points; leftovers join the last."""
    # The share as it was written, since 0.29 * 100 is 28.999999999999996 in floating point.
    size = max(1, math.floor(Fraction(holdout).limit_denominator(10**6) * n))
    count = n // size
    return [slice(j * size, n if j == count - 1 else (j + 1) * size) for j in range(count)]


def folds(n: int, method: Method) -> list[Fold]:
    """Every fit that a sample of ``n`` points needs at each degree."""
    points = n if method.leave_one_out == "refit" else 0
    return [
        FULL,
        *(Fold("block", j) for j in range(len(blocks(n, method.holdout)))),
        *(Fold("point", i) for i in range(points)),
    ]


def top_degree(n: int, max_K: int | Literal["sqrt"], holdout: float) -> int:
    """The highest degree, up to ``max_K``, that every fold of ``n`` points can bear."""
    wanted = math.isqrt(n) if max_K == "sqrt" else whole_number("max_K", max_K, 0, MAX_DEGREE)
    return min(wanted, bearable_degree(blocks(n, holdout)[-1].start))


def fit_fold(
    x: FloatArray, fold: Fold, degrees: range, method: Method
) -> tuple[list[SNPFit], FoldScores]:
    """Fit ``degrees`` to the points that ``fold`` keeps, and score them on those it leaves out."""
    if fold.kind == "full":
        left_out = slice(0, 0)
    elif fold.kind == "block":
        left_out = blocks(x.size, method.holdout)[fold.number]
    else:
        left_out = slice(fold.number, fold.number + 1)
    path = solutions(as_sample(np.delete(x, left_out)), method.search)
    solved = list(islice(path, degrees.start, degrees.stop))
    fits = [solution.fit for solution in solved]
    if fold.kind != "full":
        m2 = [fit.pdf(x[left_out]).mean() for fit in fits]
    elif method.leave_one_out == "fast":
        y, _, deviation = standardise(x)
        rivals = (solution.finalists for solution in solved)
        m2 = [left_out_densities(y, data, points).mean() / deviation for points, data in rivals]
    else:
        m2 = [math.nan] * len(fits)
    return fits, FoldScores(np.array([fit.m1 for fit in fits]), np.array(m2))


def criteria(
    n: int, loglik: FloatArray, scores: Mapping[Fold, FoldScores], method: Method
) -> dict[str, FloatArray]:
    """The curves of a sample from the scores of all its folds, each from degree 0 up.

    ``fold_m1`` and ``fold_m2`` have shape (degree, block); the others have one entry a degree.
    """
    sizes = [block.stop - block.start for block in blocks(n, method.holdout)]
    held = [scores[Fold("block", j)] for j in range(len(sizes))]
    # Python's sum adds in one order whatever the number of degrees, which NumPy's does not.
    cvh = sum(
        fold.m1 / len(held) - 2 * fold.m2 * size / n for fold, size in zip(held, sizes, strict=True)
    )
    full = scores[FULL]
    refit = method.leave_one_out == "refit"
    left_out_mean = sum(scores[Fold("point", i)].m2 for i in range(n)) / n if refit else full.m2
    parameters = np.arange(loglik.size) + 2
    return {
        "loglik": loglik,
        "bic": -2 * loglik + parameters * math.log(n),
        "aic": -2 * loglik + 2 * parameters,
        "cvh": np.asarray(cvh),
        "cvl": full.m1 - 2 * left_out_mean,
        "fold_m1": np.column_stack([fold.m1 for fold in held]),
        "fold_m2": np.column_stack([fold.m2 for fold in held]),
    }
