"""The choice of SNP's degree K for one's own data."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numba.core.config import NUMBA_NUM_THREADS  # type: ignore[attr-defined]
from numpy.typing import ArrayLike

from snpexp.arrays import as_sample
from snpexp.diagnostics import Ties
from snpexp.selection.rules import Curves, choose
from snpexp.snp import crossval
from snpexp.snp.crossval import LeaveOneOut, Method
from snpexp.snp.fitted import SNPFit
from snpexp.snp.path import Search

if TYPE_CHECKING:
    import xarray as xr

MAX_THREADS = 6  # two rounds for the usual eleven folds; each thread holds copies of the sample

CRITERIA = {
    "loglik": "log-likelihood",
    "bic": "Bayesian information criterion",
    "aic": "Akaike information criterion",
    "cvh": "hold-out cross-validation criterion, without M3",
    "cvl": "leave-one-out cross-validation criterion, without M3",
}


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
