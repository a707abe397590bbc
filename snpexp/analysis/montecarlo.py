"""Estimates over replicates, each with its Monte Carlo standard error and its count.

Each function returns a dataset of ``estimate``, ``se`` and ``replicates``. NaN is no observation,
and infinity is one: it makes a mean infinite, and leaves it without an error.
"""

import numpy as np
import xarray as xr

from snpexp.arrays import FloatArray
from snpexp.errors import InputError


def estimates(estimate: xr.DataArray, se: xr.DataArray, replicates: xr.DataArray) -> xr.Dataset:
    summary = xr.Dataset({"estimate": estimate, "se": se, "replicates": replicates})
    for name in summary:
        summary.variables[name].attrs = {}  # the cube's long_name is no longer true
    return summary


def mean(values: xr.DataArray, known: xr.DataArray | None = None) -> xr.Dataset:
    """The mean of the ``known`` values, by default of all but NaN. One NaN among them spoils it."""
    known = values.notnull() if known is None else known
    count = known.sum("replicate")

    def total(terms: xr.DataArray) -> xr.DataArray:
        with np.errstate(invalid="ignore"):  # infinities of both signs
            return terms.where(known, 0).sum("replicate", skipna=False)

    estimate = total(values) / count.where(count > 0)
    variance = total((values - estimate) ** 2) / (count - 1).where(count > 1)
    return estimates(estimate, (variance / count) ** 0.5, count)


def infinite_share(*values: xr.DataArray) -> xr.DataArray:
    """Of the replicates that all of ``values`` have, the share where any is infinite."""
    sizes = sum((abs(each) for each in values[1:]), abs(values[0]))
    return frequency(sizes == np.inf, sizes).estimate


def frequency(event: xr.DataArray, observed: xr.DataArray) -> xr.Dataset:
    """How often ``event`` holds, among the replicates where ``observed`` is not NaN."""
    known = observed.notnull()
    return proportion((event & known).sum("replicate"), known.sum("replicate"))


def proportion(times: xr.DataArray, count: xr.DataArray) -> xr.Dataset:
    share = times / count.where(count > 0)
    se = (share * (1 - share) / (count - 1).where(count > 1)) ** 0.5
    return estimates(share, se, count.broadcast_like(share))


def ratio_of_means(top: xr.DataArray, bottom: xr.DataArray) -> xr.Dataset:
    """The ratio of two means over the same replicates, with the delta method's error."""
    top, bottom = top.where(bottom.notnull()), bottom.where(top.notnull())
    scale = mean(bottom)
    ratio = mean(top).estimate / scale.estimate
    residual = mean(top - ratio * bottom, top.notnull())
    return estimates(ratio, residual.se / abs(scale.estimate), scale.replicates)


def geometric_mean(summary: xr.Dataset, dim: str) -> xr.Dataset:
    """The geometric mean along ``dim`` of estimates that come from independent samples."""
    pooled = xr.apply_ufunc(np.log, summary.estimate).mean(dim, skipna=False)
    pooled = xr.apply_ufunc(np.exp, pooled)
    variance = ((summary.se / summary.estimate) ** 2).sum(dim, skipna=False)
    se = pooled * variance**0.5 / summary.sizes[dim]
    return estimates(pooled, se, summary.replicates.sum(dim))


def quantile(values: xr.DataArray, share: float | xr.DataArray) -> xr.DataArray:
    """The linearly interpolated quantile, at a ``share`` that may differ from cell to cell."""
    return xr.apply_ufunc(_quantile, values, share, input_core_dims=[["replicate"], []])


def _quantile(values: FloatArray, share: FloatArray) -> FloatArray:
    last = np.maximum(np.count_nonzero(~np.isnan(values), axis=-1) - 1, 0)
    place, ordered = (last * np.nan_to_num(share))[..., None], np.sort(values)
    low, high = (
        np.take_along_axis(ordered, side(place).astype(int), -1) for side in (np.floor, np.ceil)
    )
    with np.errstate(invalid="ignore"):  # between two infinite values
        return np.where(low == high, low, low + (high - low) * (place % 1))[..., 0]


def median(values: xr.DataArray) -> xr.Dataset:
    """The median; its error is a quarter of its distribution-free interval of two errors."""
    count = values.count("replicate")
    reach = (count.where(count > 1) ** -0.5).clip(max=0.5)
    width = quantile(values, 0.5 + reach) - quantile(values, 0.5 - reach)
    return estimates(quantile(values, 0.5), (width / 4).where(count > 1), count)


def log_slope(summary: xr.Dataset) -> xr.Dataset:
    """The least-squares slope of log ``estimate`` on log n; samples are independent across n.

    There is none where an estimate is infinite.
    """
    positive = summary.where((summary.estimate > 0) & ~np.isinf(summary.estimate).any("n"))
    log_n = xr.apply_ufunc(np.log, summary.n).where(positive.estimate.notnull())
    centred = log_n - log_n.sum("n") / log_n.count("n")
    weights = centred / (centred**2).sum("n").where(log_n.count("n") > 1)
    slope = (weights * np.log(positive.estimate)).sum("n", min_count=2)
    variance = ((weights * positive.se / positive.estimate) ** 2).where(log_n.notnull(), 0)
    se = variance.sum("n", skipna=False).where(slope.notnull()) ** 0.5
    return estimates(slope, se, summary.replicates.sum("n"))


def replicates_needed(summary: xr.Dataset, se: float | xr.DataArray) -> xr.DataArray:
    """The replicates that would bring each standard error of ``summary`` down to ``se``.

    Parameters
    ----------
    summary
        What a summary such as ``mean_loss`` returns.
    se
        The standard error that is wanted: one for all entries, or one for each.

    Examples
    --------
    >>> replicates_needed(mean_loss(cube), se=0.0001)
    """
    if not isinstance(se, xr.DataArray) and not 0 < se < np.inf:
        raise InputError(f"the wanted standard error must be positive, not {se}")
    return xr.apply_ufunc(np.ceil, summary.replicates * (summary.se / se) ** 2).rename("replicates")
