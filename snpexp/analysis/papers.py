"""Summaries that test the claims of Coppejans and Gallant, and of Devroye."""

import numpy as np
import xarray as xr

from snpexp.analysis import montecarlo as mc
from snpexp.analysis.datasets import in_blocks, pick
from snpexp.analysis.results import Cube, Results
from snpexp.analysis.samples import at_index, positions, sample_degrees, stack
from snpexp.analysis.summaries import counted
from snpexp.errors import InputError


def consistency_ratio(cube: Cube, family: str | None = None) -> xr.Dataset:
    """The hold-out fits' MSE at CVH's choice over its minimum: 1 in the limit, by Theorem 2.

    Parameters
    ----------
    cube
        The results.
    family
        The label of a family: by default, the first.

    Examples
    --------
    >>> consistency_ratio(cube).sel(statistic="median")
    """
    results = Results.of(cube)
    own = results.family(family)
    if "fold" not in own.cube.get("fold_mse", xr.DataArray()).dims:
        raise InputError("this dataset has no fold_mse along fold")

    def reduce(block: xr.Dataset) -> xr.DataArray:
        total = block.fold_mse.sum("fold", min_count=1)
        least = total.fillna(np.inf).min(own.index)
        return at_index(total, pick(block[own.selected], "rule", "cvh"), own.index) / least

    ratio = own.read(["fold_mse", own.selected], reduce)
    statistics = {"mean": mc.mean(ratio), "median": mc.median(ratio)}
    return counted(results, stack("statistic", statistics))


def agreement(cube: Cube, versus: str = "mse_drop", family: str | None = None) -> xr.Dataset:
    """How each ``rule``'s choice lies to that of another rule.

    Each ``statistic`` is a frequency, but for ``distance``, the mean number of steps along the
    index.

    Parameters
    ----------
    cube
        The results.
    versus
        A rule; or ``mse_drop`` or ``cvl_drop``, the last drop of the true MSE or of CVL.
    family
        The label of a family: by default, the first.

    Examples
    --------
    >>> agreement(cube, "oracle").sel(statistic="below")
    """
    results = Results.of(cube)
    own = results.family(family)
    places = positions(sample_degrees(results, family), own.cube[own.index])
    gap = places - pick(places, "rule", versus)
    events = {"below": gap < 0, "equal": gap == 0, "above": gap > 0, "within_2": abs(gap) <= 2}
    frequencies = {name: mc.frequency(event, gap) for name, event in events.items()}
    return counted(results, stack("statistic", frequencies | {"distance": mc.mean(abs(gap))}))


def bandwidths(cube: Cube) -> xr.Dataset:
    """The median of nH for each ``baseline``. A consistent estimate needs it to grow with n.

    Parameters
    ----------
    cube
        The results.

    Examples
    --------
    >>> bandwidths(cube).sel(baseline="chiu")
    """
    results = Results.of(cube)
    if results.baselines is None or "bandwidth" not in results.baselines:
        raise InputError("this study has no baselines with a bandwidth")
    widths = in_blocks(results.baselines, ["bandwidth"], lambda block: block.bandwidth * block.n)
    return counted(results, mc.median(widths))


def chiu_cutoff(cube: Cube) -> xr.Dataset:
    """The median of Λ, the frequency at which Chiu's rule cuts off.

    Parameters
    ----------
    cube
        The results.

    Examples
    --------
    >>> chiu_cutoff(cube).estimate
    """
    results = Results.of(cube)
    if results.baselines is None or "chiu_lambda" not in results.baselines:
        raise InputError("this study has no chiu baseline")
    chiu = pick(results.baselines, "baseline", "chiu")
    cutoffs = in_blocks(chiu, ["chiu_lambda"], lambda block: block.chiu_lambda)
    return counted(results, mc.median(cutoffs))
