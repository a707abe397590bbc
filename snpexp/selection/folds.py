"""Cross-validation of any family, split into folds that can be fitted anywhere and in any order.

``select`` and a study both call ``fit_fold`` for each fold, and hand its scores to ``criteria``.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from numbers import Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from snpexp.arrays import FloatArray, as_sample
from snpexp.errors import InputError, unknown
from snpexp.families import Context, Family, Fit

LeaveOneOut = Literal["fast", "refit", "off"]
MIN_POINTS = 20
MIN_HOLDOUT, MAX_HOLDOUT = 0.01, 0.5
UNDERFLOW = 1e-290  # the logarithm of a density below this has lost digits


class Fold(NamedTuple):
    """What a fit leaves out: nothing, one block of a hold-out share, or one point."""

    kind: Literal["full", "block", "point"]
    number: int = 0
    share: float = 0.0

    def left_out(self, n: int) -> slice:
        if self.kind == "block":
            return blocks(n, self.share)[self.number]
        return slice(self.number, self.number + (self.kind == "point"))


FULL = Fold("full")


def check_share(share: Any) -> float:
    if not isinstance(share, Real) or not MIN_HOLDOUT <= float(share) <= MAX_HOLDOUT:
        raise InputError(
            f"holdout must be a share from {MIN_HOLDOUT} to {MAX_HOLDOUT}, not {share!r}"
        )
    return float(share)


def check_leave_one_out(method: str) -> None:
    if method not in get_args(LeaveOneOut):
        raise unknown("leave_one_out", method, get_args(LeaveOneOut))


@lru_cache
def blocks(n: int, share: float) -> tuple[slice, ...]:
    """Consecutive blocks of max(1, ⌊share · n⌋) points; leftovers join the last."""
    # The share as it was written, since 0.29 * 100 is 28.999999999999996 in floating point.
    size = max(1, math.floor(Fraction(share).limit_denominator(10**6) * n))
    count = n // size
    return tuple(slice(j * size, n if j == count - 1 else (j + 1) * size) for j in range(count))


def block_folds(n: int, share: float) -> list[Fold]:
    return [Fold("block", j, share) for j in range(len(blocks(n, share)))]


def point_folds(n: int, leave_one_out: str) -> list[Fold]:
    return [Fold("point", i) for i in range(n)] if leave_one_out == "refit" else []


def bearable_indices(family: Family, n: int, share: float) -> list[Any]:
    """The indices that every fold of ``n`` points can bear."""
    return list(family.indices(n, blocks(n, share)[-1].start))


def fit_fold(
    family: Family,
    x: FloatArray,
    fold: Fold,
    indices: Sequence[Any],
    leave_one_out: str,
    context: Context,
) -> Iterator[tuple[Fit, dict[str, float]]]:
    """Fit the points that ``fold`` keeps at each index, and score each fit on the others.

    The scores are ``m1`` = ∫f̂², and the mean ``m2`` of f̂ and the total ``loglik`` over the points
    left out. The full sample has its own ``loglik``, its ``parameters``, and as ``m2`` the fast
    leave-one-out estimate, or NaN without one.
    """
    left_out = fold.left_out(x.size)
    for fit in family.path(as_sample(np.delete(x, left_out)), indices, context):
        estimate = fit.estimate
        scores = {"m1": estimate.m1 if hasattr(estimate, "m1") else estimate.m3}
        if fold == FULL:
            fast = fit.leave_one_out if leave_one_out == "fast" else None
            scores["m2"] = fast() if fast else math.nan
            scores["parameters"] = fit.parameters
            scores["loglik"] = _score(estimate, x)[1] if fit.loglik is None else fit.loglik
        else:
            scores["m2"], scores["loglik"] = _score(estimate, x[left_out])
        yield fit, scores


def _score(estimate: Any, x: FloatArray) -> tuple[float, float]:
    """The mean of the density over ``x``, and the total of its logarithm."""
    heights = estimate.pdf(x)
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(heights) if heights.min() > UNDERFLOW else estimate.logpdf(x)
    return float(heights.mean()), float(logs.sum())
