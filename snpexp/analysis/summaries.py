"""From a cube to means and frequencies over its replicates.

Each summary is a dataset of ``estimate``, ``se`` and ``replicates`` by density and n. Its
coordinates ``failed`` and ``unconverged`` count the samples left out and the doubtful fits kept.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np
import xarray as xr

from snpexp.analysis import montecarlo as mc
from snpexp.analysis.samples import (
    Reduced,
    at_degree,
    baselines,
    has_snp,
    in_blocks,
    pick,
    sample_degrees,
    sample_losses,
)
from snpexp.study.schema import Status

P = ParamSpec("P")
Summary = Callable[Concatenate[xr.Dataset, P], xr.Dataset]


def counts(cube: xr.Dataset) -> xr.Dataset:
    """Samples done, pending and failed; full-sample fits unconverged; baselines without a value."""
    status = cube.status.compute()
    done, pending = status == Status.DONE, status == Status.PENDING
    cells = {"done": done, "pending": pending, "failed": ~done & ~pending}
    if has_snp(cube):
        cells["unconverged"] = in_blocks(cube, ["converged"], lambda b: (b.converged == 0).sum("K"))
    if baselines(cube):
        cells["baseline_failed"] = cube.baseline_status.compute() > Status.DONE
    return xr.Dataset(cells).sum("replicate", keep_attrs=False).drop_attrs()


def counted(summarise: Summary[P]) -> Summary[P]:
    """Attach the failed samples and unconverged fits that stand behind a summary."""

    @wraps(summarise)
    def with_counts(cube: xr.Dataset, /, *args: P.args, **kwargs: P.kwargs) -> xr.Dataset:
        summary, tally = summarise(cube, *args, **kwargs), counts(cube)
        tally = tally.sum([dim for dim in tally.dims if dim not in summary.dims])
        summary = summary.transpose("density", "n", ..., missing_dims="ignore")
        return summary.assign_coords({k: tally[k] for k in ("failed", "unconverged") if k in tally})

    return with_counts


def stack(dim: str, parts: Mapping[Any, Reduced]) -> Reduced:
    """``parts`` side by side along a new ``dim``, which their keys label."""
    return xr.concat(list(parts.values()), dim).assign_coords({dim: list(parts)})


def _selected(cube: xr.Dataset) -> xr.DataArray:
    return in_blocks(cube, ["selected_K"], lambda block: block.selected_K)


@counted
def selection_frequency(cube: xr.Dataset) -> xr.Dataset:
    """How often each ``rule`` selects each ``K``."""
    chosen = _selected(cube)
    times = stack("K", {K: (chosen == K).sum("replicate") for K in cube.K.values})
    return mc.proportion(times, chosen.count("replicate")).transpose(..., "K")


@counted
def mean_degree(cube: xr.Dataset) -> xr.Dataset:
    """The mean of the K that each ``rule`` selects."""
    return mc.mean(_selected(cube))


@counted
def at_max_K(cube: xr.Dataset) -> xr.Dataset:
    """How often each ``rule`` selects the highest degree fitted, where its choice is cut off."""
    chosen = _selected(cube)
    highest = in_blocks(cube, ["loglik"], lambda b: (b.K * b.loglik.notnull()).max("K"))
    return mc.frequency(chosen == highest, chosen)


@counted
def mean_loss(cube: xr.Dataset, loss: str = "mse") -> xr.Dataset:
    """The mean ``loss`` (mse, l1 or hellinger) of each ``estimator``: rules, then baselines."""
    return mc.mean(sample_losses(cube, loss))


@counted
def loss_ratio(cube: xr.Dataset, loss: str = "mse", versus: str = "oracle") -> xr.Dataset:
    """The mean loss of each ``estimator`` over that of ``versus``, on the same samples."""
    losses = sample_losses(cube, loss)
    return mc.ratio_of_means(losses, pick(losses, "estimator", versus))


def _pairs(
    cube: xr.Dataset, loss: str, summarise: Callable[[xr.DataArray], xr.Dataset]
) -> xr.Dataset:
    losses = sample_losses(cube, loss)
    others = {name: pick(losses, "estimator", name) for name in losses.estimator.values}
    pairs = {name: summarise(losses - other) for name, other in others.items()}
    return stack("versus", pairs).transpose(..., "versus")


@counted
def paired_difference(cube: xr.Dataset, loss: str = "mse") -> xr.Dataset:
    """The mean of the loss of ``estimator`` less that of ``versus``, sample by sample."""
    return _pairs(cube, loss, mc.mean)


@counted
def win_frequency(cube: xr.Dataset, loss: str = "mse") -> xr.Dataset:
    """How often ``estimator`` has a strictly lower loss than ``versus`` on the same sample."""
    return _pairs(cube, loss, lambda difference: mc.frequency(difference < 0, difference))


@counted
def rates(cube: xr.Dataset, loss: str = "hellinger") -> xr.Dataset:
    """The exponent r in mean loss ∝ nʳ, for each ``estimator``."""
    return mc.log_slope(mc.mean(sample_losses(cube, loss)))


def estimated_mse(block: xr.Dataset, criterion: str) -> xr.DataArray:
    """CV + M₃, less most of its noise: the control variate 2(``sample_m3`` − M₃) has mean 0."""
    m3 = block.m3.where(np.isfinite(block.m3))
    return block[criterion] + m3 + 2 * (block.sample_m3 - m3)


def _by_degree(
    cube: xr.Dataset, names: Sequence[str], reduce: Callable[[xr.Dataset], xr.Dataset]
) -> xr.Dataset:
    return in_blocks(cube, [*names, "sample_m3", "m3"], reduce, ("density", "n", "K"))


@counted
def mean_curves(cube: xr.Dataset, quantiles: Sequence[float] = (0.1, 0.5, 0.9)) -> xr.Dataset:
    """The MSE by ``K``, and its estimates by CVL and CVH, with a ``band`` of ``quantile``s."""

    def reduce(block: xr.Dataset) -> xr.Dataset:
        curves = {"mse": block.mse} | {name: estimated_mse(block, name) for name in ("cvl", "cvh")}
        values = xr.Dataset(curves).to_dataarray("curve")
        band = stack("quantile", {share: mc.quantile(values, share) for share in quantiles})
        return mc.mean(values).assign(band=band)

    return _by_degree(cube, ["mse", "cvl", "cvh"], reduce)


@counted
def cv_bias(cube: xr.Dataset) -> xr.Dataset:
    """The bias of each ``curve``, CVL and CVH, as an estimate of the full-sample fit's MSE."""

    def reduce(block: xr.Dataset) -> xr.Dataset:
        errors = {name: estimated_mse(block, name) - block.mse for name in ("cvl", "cvh")}
        return mc.mean(xr.Dataset(errors).to_dataarray("curve"))

    return _by_degree(cube, ["mse", "cvl", "cvh"], reduce)


@counted
def consistency_ratio(cube: xr.Dataset) -> xr.Dataset:
    """The hold-out fits' MSE at CVH's choice over its minimum in K: 1 in the limit (Theorem 2)."""

    def reduce(block: xr.Dataset) -> xr.DataArray:
        total = block.fold_mse.sum("fold", min_count=1)
        least = total.fillna(np.inf).min("K")
        return at_degree(total, pick(block.selected_K, "rule", "cvh")) / least

    ratio = in_blocks(cube, ["fold_mse", "selected_K"], reduce)
    return stack("statistic", {"mean": mc.mean(ratio), "median": mc.median(ratio)})


@counted
def agreement(cube: xr.Dataset, versus: str = "mse_drop") -> xr.Dataset:
    """How each ``rule``'s K lies to that of ``versus``, by default the true MSE's last drop.

    The rules include ``cvl_drop`` and ``mse_drop``; ``last_drop`` is the last drop of CVH. Each
    ``statistic`` is a frequency, but for ``distance``, the mean absolute difference in K.
    """
    degrees = sample_degrees(cube)
    gap = degrees - pick(degrees, "rule", versus)
    events = {"below": gap < 0, "equal": gap == 0, "above": gap > 0, "within_2": abs(gap) <= 2}
    frequencies = {name: mc.frequency(event, gap) for name, event in events.items()}
    return stack("statistic", frequencies | {"distance": mc.mean(abs(gap))})


@counted
def bandwidths(cube: xr.Dataset) -> xr.Dataset:
    """The median of nH for each ``baseline``. A consistent estimate needs it to grow with n."""
    return mc.median(in_blocks(cube, ["bandwidth"], lambda block: block.bandwidth * block.n))


@counted
def chiu_cutoff(cube: xr.Dataset) -> xr.Dataset:
    """The median of Λ, the frequency at which Chiu's rule cuts off."""
    return mc.median(in_blocks(cube, ["chiu_lambda"], lambda block: block.chiu_lambda))
