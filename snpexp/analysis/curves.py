"""The MSE along a family's index, beside its estimates by cross-validation."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from snpexp.analysis import montecarlo as mc
from snpexp.analysis.results import Cube, Family, Results
from snpexp.analysis.samples import estimated_mse, stack
from snpexp.analysis.summaries import counted


def _along_index(family: Family, reduce: Callable[[xr.Dataset], xr.Dataset]) -> xr.Dataset:
    """``reduce`` of the MSE and its two estimates."""

    def with_estimates(block: xr.Dataset) -> xr.Dataset:
        estimates = {name: estimated_mse(block, name) for name in ("cvl", "cvh")}
        return reduce(xr.Dataset({"mse": block.mse} | estimates))

    variables = ["mse", "cvl", "cvh", "sample_m3", "m3"]
    summary = family.read(variables, with_estimates, ("density", "n", family.index))
    return summary.transpose(..., "curve", family.index)


def curves_of(family: Family, quantiles: Sequence[float]) -> xr.Dataset:
    def reduce(curves: xr.Dataset) -> xr.Dataset:
        values = curves.to_dataarray("curve")
        if not len(quantiles):
            return mc.mean(values)
        band = stack("quantile", {share: mc.quantile(values, share) for share in quantiles})
        return mc.mean(values).assign(band=band)

    return _along_index(family, reduce)


def mean_curves(
    cube: Cube, quantiles: Sequence[float] = (0.1, 0.5, 0.9), family: str | None = None
) -> xr.Dataset:
    """The mean of each ``curve`` along the index: the MSE, and its estimates by CVL and CVH.

    Parameters
    ----------
    cube
        The results.
    quantiles
        The levels of the variable ``band``, which shows how the replicates spread.
    family
        The label of a family: by default, the first.

    Examples
    --------
    >>> mean_curves(cube).sel(curve="cvh")
    """
    results = Results.of(cube)
    return counted(results, curves_of(results.family(family), np.ravel(quantiles).tolist()))


def cv_bias(cube: Cube, family: str | None = None) -> xr.Dataset:
    """The bias of each ``curve``, CVL and CVH, as an estimate of the full-sample fit's MSE.

    Parameters
    ----------
    cube
        The results.
    family
        The label of a family: by default, the first.

    Examples
    --------
    >>> cv_bias(cube).sel(curve="cvh", K=4)
    """

    def reduce(curves: xr.Dataset) -> xr.Dataset:
        return mc.mean((curves[["cvl", "cvh"]] - curves.mse).to_dataarray("curve"))

    results = Results.of(cube)
    return counted(results, _along_index(results.family(family), reduce))
