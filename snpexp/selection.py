"""Rules that turn a sample's curves into a degree K, and ``select`` for one's own data."""

import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numba.core.config import NUMBA_NUM_THREADS  # type: ignore[attr-defined]
from numpy.typing import ArrayLike, NDArray

from snpexp.arrays import FloatArray, as_sample
from snpexp.diagnostics import Ties
from snpexp.snp import crossval
from snpexp.snp.crossval import LeaveOneOut, Method
from snpexp.snp.fitted import SNPFit
from snpexp.snp.path import Search

if TYPE_CHECKING:
    import xarray as xr

Curves = Mapping[str, FloatArray]

MAX_THREADS = 6  # two rounds for the usual eleven folds; each thread holds copies of the sample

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
    """Fit every fold of ``x`` on this process's threads, as a study does on its workers."""
    sample = as_sample(x, crossval.MIN_POINTS)
    ties = Ties(sample)
    if shuffle:
        # RandomState's stream is frozen, so the blocks are the same in every NumPy release.
        sample = np.sort(sample)[np.random.RandomState(0).permutation(sample.size)]
    degrees = range(crossval.top_degree(sample.size, max_K, method.holdout) + 1)

    def fit_fold(fold: crossval.Fold) -> tuple[list[SNPFit], crossval.FoldScores]:
        fits, scores = crossval.fit_fold(sample, fold, degrees, method)
        return fits if fold == crossval.FULL else [], scores

    folds = crossval.folds(sample.size, method)
    with ThreadPoolExecutor(min(NUMBA_NUM_THREADS, MAX_THREADS)) as threads:
        results = dict(zip(folds, threads.map(fit_fold, folds), strict=True))
    fits, scores = results[crossval.FULL][0], {fold: results[fold][1] for fold in folds}
    curves = crossval.criteria(sample.size, np.array([fit.loglik for fit in fits]), scores, method)

    notes = [message] if (message := ties.point_mass()) else []
    if (sound := ties.sound_degrees(fits)) < len(fits):
        notes.append(
            f"The data are discrete or coarsely rounded, with {ties.values.size} distinct values. "
            f"From K = {sound} the fit spikes at the ties, so only lower degrees are considered."
        )
        fits, curves = fits[:sound], {name: curve[:sound] for name, curve in curves.items()}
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
