"""Rules that turn one sample's curves into a choice of index."""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray

from snpexp.arrays import FloatArray

Curves = Mapping[str, FloatArray]

# Both were set on a pilot study with seed 9001. A larger share misses drops that are plain to the
# eye; with one error, the last drop of CVH lies neither above nor below the true MSE's on average.
DROP_SHARE = 0.05
DROP_ERRORS = 1.0


def least(curve: FloatArray | None) -> int | None:
    """The degree at which ``curve`` is lowest; a tie goes to the smaller K."""
    return None if curve is None or np.isnan(curve).all() else int(np.nanargmin(curve))


def drops(curve: FloatArray, errors: FloatArray | float = 0.0) -> NDArray[np.bool_]:
    """Whether ``curve`` drops at K = 1, 2, …, with K along the last axis.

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


def _last_drop(curves: Curves) -> int | None:
    """The last drop of CVH, each fall judged by its scatter over the hold-out blocks."""
    if least(curves.get("cvh")) is None:
        return None
    cvh, folds = curves["cvh"], curves["fold_m1"] - 2 * curves["fold_m2"]
    folds = folds[:, ~np.isnan(folds[0])]
    records = np.arange(cvh.size) * (cvh == np.fmin.accumulate(cvh))
    falls = folds[np.maximum.accumulate(records)[:-1]] - folds[1:]
    return int(last_drop(cvh, falls.std(axis=1, ddof=1) / folds.shape[1] ** 0.5))


def _cvh_bic(curves: Curves) -> int | None:
    cvh, bic = least(curves.get("cvh")), least(curves.get("bic"))
    return None if cvh is None or bic is None else max(cvh, bic)


RULES: dict[str, Callable[[Curves], int | None]] = {
    "bic": lambda curves: least(curves.get("bic")),
    "aic": lambda curves: least(curves.get("aic")),
    "cvl": lambda curves: least(curves.get("cvl")),
    "cvh": lambda curves: least(curves.get("cvh")),
    "cvh_bic": _cvh_bic,
    "last_drop": _last_drop,
    "oracle": lambda curves: least(curves.get("risk")),
}
DATA_RULES = [name for name in RULES if name != "oracle"]  # those that need no true density


def choose(curves: Curves) -> dict[str, int | None]:
    """Each rule's degree from one sample's curves; None for a rule whose curve is missing."""
    return {name: rule(curves) for name, rule in RULES.items()}
