"""The choice of SNP's degree K for one's own data."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numba.core.config import NUMBA_NUM_THREADS  # type: ignore[attr-defined]
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.diagnostics import Ties
from snpexp.families import Context
from snpexp.families.snp import SNPFamily
from snpexp.selection import folds
from snpexp.selection.criteria import Scores, along_index, full_sample_criteria, holdout_criteria
from snpexp.selection.folds import FULL, Fold, LeaveOneOut
from snpexp.selection.rules import DATA_RULES, RULES, Curves, choose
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
    "cv_loglik": "log-likelihood of the held-out blocks",
}


@dataclass(frozen=True)
class Method:
    """The settings that, with the sample and K, fix every result."""

    holdout: float = 0.1
    leave_one_out: LeaveOneOut = "fast"
    search: Search = "default"

    def __post_init__(self) -> None:
        folds.check_share(self.holdout)
        folds.check_leave_one_out(self.leave_one_out)


class Selection(NamedTuple):
    """A sample's fits and curves at each degree that it can bear, and the rules' choices."""

    fits: list[SNPFit]
    curves: dict[str, FloatArray]
    selected_K: dict[str, int]
    warnings: list[str]

    def warn(self) -> None:
        for message in self.warnings:
            warnings.warn(message, stacklevel=3)


def cross_validate(
    x: ArrayLike, max_K: int | Literal["sqrt"], method: Method, shuffle: bool = True
) -> Selection:
    """Fit every fold of ``x`` on this process's threads, as a study does on its workers."""
    sample = as_sample(x, folds.MIN_POINTS)
    ties = Ties(sample)
    if shuffle:
        # RandomState's stream is frozen, so the blocks are the same in every NumPy release.
        sample = np.sort(sample)[np.random.RandomState(0).permutation(sample.size)]
    fits, curves = _fits_and_curves(SNPFamily(max_K, method.search), sample, method)
    notes = [message] if (message := ties.point_mass()) else []
    if (sound := ties.sound_degrees(fits)) < len(fits):
        notes.append(
            f"The data are discrete or coarsely rounded, with {ties.values.size} distinct values. "
            f"From K = {sound} the fit spikes at the ties, so only lower degrees are considered."
        )
        fits, curves = fits[:sound], {name: curve[:sound] for name, curve in curves.items()}
    seen = Curves(sample.size, np.arange(len(fits)), curves)
    choices = {name: choose(RULES[name], seen) for name in DATA_RULES}
    return Selection(fits, curves, {name: K for name, K in choices.items() if K is not None}, notes)


def _fits_and_curves(
    family: SNPFamily, x: FloatArray, method: Method
) -> tuple[list[SNPFit], dict[str, FloatArray]]:
    degrees = folds.bearable_indices(family, x.size, method.holdout)
    held = folds.block_folds(x.size, method.holdout)
    points = folds.point_folds(x.size, method.leave_one_out)

    def fit_fold(fold: Fold) -> tuple[list[SNPFit], Scores]:
        path = list(folds.fit_fold(family, x, fold, degrees, method.leave_one_out, Context()))
        fits = [fit.estimate for fit, _ in path] if fold == FULL else []
        return fits, along_index([scores for _, scores in path])

    with ThreadPoolExecutor(min(NUMBA_NUM_THREADS, MAX_THREADS)) as threads:
        (fits, full), *others = threads.map(fit_fold, [FULL, *held, *points])
    scores = [scores for _, scores in others]
    curves = full_sample_criteria(x.size, full, scores[len(held) :])
    return fits, curves | holdout_criteria(x.size, method.holdout, scores[: len(held)])


def select(
    x: ArrayLike,
    max_K: int | Literal["sqrt"] = 24,
    holdout: float = 0.1,
    leave_one_out: LeaveOneOut = "fast",
    shuffle: bool = True,
    search: Search = "default",
) -> "xr.Dataset":
    """The criteria of ``x`` at K = 0..``max_K``, and the degree that each rule selects.

    Parameters
    ----------
    x
        The sample, of 20 to 10⁶ points.
    max_K
        The highest degree, or "sqrt" for ⌊√n⌋. Degrees that ``x`` is too small to bear read as NaN.
    holdout
        The share of the sample in each held-out block.
    leave_one_out
        "fast" approximates CVL, "refit" fits n times more, and "off" leaves it out.
    shuffle
        By default the blocks come from a fixed permutation of the sorted data, so that the order of
        ``x`` does not matter. Otherwise they are consecutive, as in a study.
    search
        How hard to search for each maximum, as in ``fit_path``.

    Examples
    --------
    >>> curves = snpexp.select(x, max_K=12)
    >>> fit = snpexp.fit(x, K=curves.selected_K.sel(rule="cvh_bic"))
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
