"""Rules that turn a sample's curves into a degree K, and ``select`` for one's own data."""

import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.snp import crossval
from snpexp.snp.crossval import LeaveOneOut, Method
from snpexp.snp.fitted import SNPFit
from snpexp.snp.path import Search
from snpexp.ties import Ties

if TYPE_CHECKING:
    import xarray as xr

Curves = Mapping[str, FloatArray]

DROP_SHARE = 0.05
DROP_ERRORS = 1.0


def least(curve: FloatArray | None) -> int | None:
    """The degree at which ``curve`` is lowest; a tie goes to the smaller K."""
    return None if curve is None or np.isnan(curve).all() else int(np.nanargmin(curve))


def last_drop(curve: FloatArray, folds: FloatArray | None = None) -> FloatArray:
    """The last degree at which ``curve`` falls abruptly, or 0 if it never does."""
    fall = np.fmin.accumulate(curve, axis=-1)[..., :-1] - curve[..., 1:]
    drops = fall > DROP_SHARE * (curve[..., :1] - np.fmin.reduce(curve, axis=-1, keepdims=True))
    last = (drops * np.arange(1, curve.shape[-1])).max(axis=-1, initial=0)
    return np.where(np.isnan(curve[..., 0]), np.nan, last)


def _last_drop(curves: Curves) -> int | None:
    if least(curves.get("cvh")) is None:
        return None
    return int(last_drop(curves["cvh"], curves["fold_m1"] - 2 * curves["fold_m2"]))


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

CRITERIA = {
    "loglik": "log-likelihood",
    "bic": "Bayesian information criterion",
    "aic": "Akaike information criterion",
    "cvh": "hold-out cross-validation criterion, without M3",
    "cvl": "leave-one-out cross-validation criterion, without M3",
}


def choose(curves: Curves) -> dict[str, int | None]:
    """Each rule's degree from one sample's curves; None for a rule whose curve is missing."""
    return {name: rule(curves) for name, rule in RULES.items()}


class Selection(NamedTuple):
    """A sample's fits and curves at each degree that it can bear, and the rules' choices."""

    fits: list[SNPFit]
    curves: Curves
    selected_K: dict[str, int]
    warnings: list[str]

    def warn(self) -> None:
        for message in self.warnings:
            warnings.warn(message, stacklevel=3)


def cross_validate(
    x: ArrayLike, max_K: int | Literal["sqrt"], method: Method, shuffle: bool = True
) -> Selection:
    """Fit every fold of ``x`` in this process, as a study does on its workers."""
    x = as_sample(x, crossval.MIN_POINTS)
    ties = Ties(x)
    if shuffle:
        # RandomState's stream is frozen, so the blocks are the same in every NumPy release.
        x = np.sort(x)[np.random.RandomState(0).permutation(x.size)]
    degrees = range(crossval.top_degree(x.size, max_K, method.holdout) + 1)
    fits, full = crossval.fit_fold(x, crossval.FULL, degrees, method)
    notes = [message] if (message := ties.point_mass()) else []
    if (sound := ties.sound_degrees(fits)) < len(fits):
        notes.append(
            f"The data are discrete or coarsely rounded, with {ties.values.size} distinct values. "
            f"From K = {sound} the fit spikes at the ties, so only lower degrees are considered."
        )
        degrees, fits = degrees[:sound], fits[:sound]
        full = crossval.FoldScores(full.m1[:sound], full.m2[:sound])
    scores = {
        fold: full if fold == crossval.FULL else crossval.fit_fold(x, fold, degrees, method)[1]
        for fold in crossval.folds(x.size, method)
    }
    curves = crossval.criteria(x.size, np.array([fit.loglik for fit in fits]), scores, method)
    selected_K = {rule: K for rule, K in choose(curves).items() if K is not None}
    return Selection(fits, curves, selected_K, notes)


def select(
    x: ArrayLike,
    max_K: int | Literal["sqrt"] = 24,
    holdout: float = 0.1,
    leave_one_out: LeaveOneOut = "fast",
    shuffle: bool = True,
    search: Search = "default",
) -> "xr.Dataset":
    """The criteria of ``x`` at K = 0..``max_K``, and the degree that each rule selects.

    Degrees that ``x`` is too small to bear read as NaN. The hold-out blocks come from a fixed
    permutation of the sorted data, so the order of ``x`` does not matter; with ``shuffle=False``
    they are consecutive, as in a study. ``snpexp.fit(x, K)`` gives the fit at any degree.
    """
    import xarray as xr

    method = Method(holdout, leave_one_out, search)
    selection = cross_validate(x, max_K, method, shuffle)
    selection.warn()
    fits, curves, selected_K, _ = selection
    variables = {name: ("K", curves[name], {"long_name": text}) for name, text in CRITERIA.items()}
    chosen = ("rule", list(selected_K.values()), {"long_name": "degree that the rule selects"})
    dataset = xr.Dataset(
        {**variables, "selected_K": chosen},
        coords={"K": np.arange(len(fits)), "rule": list(selected_K)},
        attrs={"n": np.size(x), **vars(method)},
    )
    return dataset if max_K == "sqrt" else dataset.reindex(K=np.arange(max_K + 1))
