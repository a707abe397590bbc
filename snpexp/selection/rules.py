"""Rules, which turn one sample's curves into a position along the index."""

import math
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snpexp.arrays import FloatArray
from snpexp.errors import InputError

# A larger share misses drops that are plain to the eye. With one error, the last drop of CVH lies
# neither above nor below that of the true MSE on average.
DROP_SHARE = 0.05
DROP_ERRORS = 1.0

# What an application could compute, and so all that a rule sees beside `n` and `index`.
CURVES = (
    *("parameters", "loglik", "bic", "aic", "cvl"),
    *("cvh", "cv_loglik", "fold_m1", "fold_m2", "fold_loglik"),
)


class MissingCurve(KeyError):
    """A rule has asked for a curve that this family or sample lacks, and so has no answer."""


class Curves(Mapping[str, Any]):
    """One sample's curves along the index, as copies. The folds' terms have a column a block."""

    def __init__(self, n: int, index: np.ndarray, curves: Mapping[str, FloatArray]) -> None:
        self._n, self._curves = n, {"index": index, **curves}

    def __getitem__(self, name: str) -> Any:
        if name == "n":
            return self._n
        if name not in self._curves and name not in CURVES:
            raise KeyError(f"a rule sees only {', '.join(['n', 'index', *CURVES])}; not {name}")
        curve = self._curves.get(name)
        if curve is None or (missing := np.isnan(curve)).all():
            raise MissingCurve(name)
        if curve.ndim == 2:  # another n may have more blocks than this one
            return curve[:, ~missing.all(axis=0)]
        return curve.copy()

    def __iter__(self) -> Iterator[str]:
        return (name for name in ("n", *self._curves) if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


Rule = Callable[[Curves], Any]


def choose(rule: Rule, curves: Curves) -> int | None:
    """The position that ``rule`` chooses, or None if it has no answer."""
    try:
        answer = rule(curves)
    except MissingCurve:
        return None
    if getattr(answer, "shape", None) == ():
        answer = answer.item()
    if answer is None or (isinstance(answer, float) and math.isnan(answer)):
        return None
    count = curves["index"].size
    if isinstance(answer, bool) or not isinstance(answer, Real) or answer not in range(count):
        raise InputError(
            f"a rule must return a position along the index, from 0 to {count - 1}, not {answer!r}"
        )
    return int(float(answer))


def least(curve: FloatArray) -> int | None:
    """Where ``curve`` is lowest; a tie goes to the simpler fit. None if it is +inf throughout."""
    position = int(np.argmin(np.where(np.isnan(curve), np.inf, curve)))
    return position if curve[position] < np.inf else None


def drops(curve: FloatArray, errors: FloatArray | float = 0.0) -> NDArray[np.bool_]:
    """Whether ``curve`` drops at K = 1, 2, …, with the index along the last axis.

    A drop is a fall below the lowest value so far, by more than ``DROP_SHARE`` of the whole fall
    from K = 0 to the minimum, and by more than ``DROP_ERRORS`` times the fall's standard error.
    ``errors`` starts at K = 1.
    """
    lowest = np.fmin.accumulate(curve, axis=-1)
    needed = np.maximum(DROP_SHARE * (curve[..., :1] - lowest[..., -1:]), DROP_ERRORS * errors)
    return lowest[..., :-1] - curve[..., 1:] > needed


def last_drop(curve: FloatArray, errors: FloatArray | float = 0.0) -> FloatArray:
    """The last degree at which ``curve`` drops: 0 if there is none, and NaN for a curve of NaN."""
    last = (drops(curve, errors) * np.arange(1, curve.shape[-1])).max(axis=-1, initial=0)
    return np.where(np.isnan(curve[..., 0]), np.nan, last)


def _block_terms(curves: Curves) -> FloatArray:
    """Each hold-out block's own term of CVH, with shape (index, block)."""
    return curves["fold_m1"] - 2 * curves["fold_m2"]


def _standard_error(terms: FloatArray) -> FloatArray:
    return terms.std(axis=-1, ddof=1) / terms.shape[-1] ** 0.5


def _last_drop(curves: Curves) -> float:
    """The last drop of CVH, each fall judged by its scatter over the hold-out blocks."""
    cvh, terms = curves["cvh"], _block_terms(curves)
    records = np.arange(cvh.size) * (cvh == np.fmin.accumulate(cvh))
    falls = terms[np.maximum.accumulate(records)[:-1]] - terms[1:]
    return float(last_drop(cvh, _standard_error(falls)))


def _cvh_bic(curves: Curves) -> int | None:
    cvh, bic = least(curves["cvh"]), least(curves["bic"])
    return None if cvh is None or bic is None else max(cvh, bic)


def _cvh_1se(curves: Curves) -> int | None:
    """The simplest fit whose CVH is within one standard error of the lowest."""
    cvh = curves["cvh"]
    if (best := least(cvh)) is None:
        return None
    return int(np.argmax(cvh <= cvh[best] + _standard_error(_block_terms(curves)[best])))


ORACLE = "oracle"  # the one rule that is shown the true density's `risk`
RULES: dict[str, Rule] = {
    "bic": lambda curves: least(curves["bic"]),
    "aic": lambda curves: least(curves["aic"]),
    "cvl": lambda curves: least(curves["cvl"]),
    "cvh": lambda curves: least(curves["cvh"]),
    "cvh_bic": _cvh_bic,
    "last_drop": _last_drop,
    ORACLE: lambda curves: least(curves["risk"]),
    "cv_loglik": lambda curves: least(-curves["cv_loglik"]),
    "cvh_1se": _cvh_1se,
}
DATA_RULES = [name for name in RULES if name != ORACLE]
