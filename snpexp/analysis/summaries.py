"""From a cube to means and frequencies over its replicates."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from snpexp.analysis import montecarlo as mc
from snpexp.analysis.datasets import in_blocks, pick, withdrawn
from snpexp.analysis.results import Cube, Family, Results
from snpexp.analysis.samples import (
    choices,
    oracle_losses,
    positions,
    sample_losses,
    stack,
)
from snpexp.store.schema import Status


def counts(cube: Cube) -> xr.Dataset:
    """Samples ``done``, ``pending`` and ``failed``, and full-sample fits ``unconverged``.

    ``baseline_failed`` counts by baseline the samples without its estimate, and where there are
    several families, ``family_failed`` does the same for them.

    Parameters
    ----------
    cube
        The results.

    Examples
    --------
    >>> counts(cube).sum()
    """
    results = Results.of(cube)
    if "counts" not in results.remembered:
        status, families = results.root.status.reset_coords(drop=True), results.families
        cells = {
            "done": status == Status.DONE,
            "pending": (status == Status.PENDING) & ~withdrawn(results.root),
            "failed": status > Status.DONE,
        }
        if unconverged := [_unconverged(f) for f in families.values() if "converged" in f.cube]:
            cells["unconverged"] = sum(unconverged[1:], unconverged[0])
        if len(families) > 1:
            failed = {label: f.cube.status > Status.DONE for label, f in families.items()}
            cells["family_failed"] = stack("family", failed)
        if results.baselines is not None and "baseline" in results.baselines.status.dims:
            cells["baseline_failed"] = results.baselines.status > Status.DONE
        tally = xr.Dataset(cells).sum("replicate").astype(int).drop_attrs()
        results.remembered["counts"] = tally.transpose("density", "n", ...)
    return results.remembered["counts"]


def _unconverged(family: Family) -> xr.DataArray:
    return in_blocks(family.cube, ["converged"], lambda b: (b.converged == 0).sum(family.index))


def counted(results: Results, summary: xr.Dataset) -> xr.Dataset:
    """``summary`` with the failed samples and unconverged fits behind it, and the swept values."""
    tally = counts(results)
    tally = tally[[name for name in ("failed", "unconverged") if name in tally]]
    tally = tally.sum([dim for dim in tally.dims if dim not in summary.dims])
    factors = [dim for dim in ("density", "n", "holdout") if dim in summary.dims]
    beside = xr.Dataset(dict(tally.data_vars) | results.swept).reindex_like(summary)
    return summary.transpose(*factors, ...).assign_coords(beside.data_vars)


def _with_family(cube: Cube, family: str | None, loss: str) -> tuple[Results, Family]:
    results = Results.of(cube)
    if loss != "mse":  # whose oracle is stored
        results.check_loss(loss)
    return results, results.family(family)


def shares_of(family: Family, loss: str) -> xr.Dataset:
    chosen, values = choices(family, loss), family.cube[family.index].values
    times = xr.apply_ufunc(
        lambda rows: np.stack([(rows == value).sum(axis=-1) for value in values], axis=-1),
        chosen,
        input_core_dims=[["replicate"]],
        output_core_dims=[[family.index]],
    ).assign_coords({family.index: values})
    return mc.proportion(times, chosen.count("replicate")).transpose(..., "rule", family.index)


def selection_frequency(cube: Cube, family: str | None = None, loss: str = "mse") -> xr.Dataset:
    """How often each ``rule`` selects each value of the index.

    Parameters
    ----------
    cube
        The results.
    family
        The label of a family: by default, the first.
    loss
        The loss whose oracle is shown.

    Examples
    --------
    >>> selection_frequency(cube).sel(rule="cvh", K=4)
    """
    results, own = _with_family(cube, family, loss)
    return counted(results, shares_of(own, loss))


def mean_degree(cube: Cube, family: str | None = None, loss: str = "mse") -> xr.Dataset:
    """The mean of the index that each ``rule`` selects.

    Parameters
    ----------
    cube
        The results.
    family
        The label of a family: by default, the first.
    loss
        The loss whose oracle is shown.

    Examples
    --------
    >>> mean_degree(study, family="histogram")
    """
    results, own = _with_family(cube, family, loss)
    return counted(results, mc.mean(choices(own, loss)))


def at_max_K(cube: Cube, family: str | None = None, loss: str = "mse") -> xr.Dataset:
    """How often each ``rule`` selects the last index searched, where its choice is cut off.

    Parameters
    ----------
    cube
        The results.
    family
        The label of a family: by default, the first.
    loss
        The loss whose oracle is shown.

    Examples
    --------
    >>> at_max_K(cube).sel(rule="cvh")
    """
    results, own = _with_family(cube, family, loss)
    chosen, index = choices(own, loss), own.cube[own.index]
    last = (searched(own) * positions(index, index)).max(own.index)
    return counted(results, mc.frequency(positions(chosen, index) == last, chosen))


def searched(family: Family) -> xr.DataArray:
    """By density and n, whether the rules have chosen among each value of the index."""

    def reduce(block: xr.Dataset) -> xr.DataArray:
        return (block.loglik.notnull() | block.mse.notnull()).any("replicate")

    return family.read(["loglik", "mse"], reduce, ("density", "n", family.index))


def mean_loss(cube: Cube, loss: str = "mse") -> xr.Dataset:
    """The mean ``loss`` of each ``estimator``.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.

    Examples
    --------
    >>> mean_loss(cube, "l1").sel(estimator="cvh")
    """
    results = Results.of(cube)
    losses = sample_losses(results, loss)
    return counted(results, mc.mean(losses).assign(infinite=mc.infinite_share(losses)))


def loss_ratio(cube: Cube, loss: str = "mse", versus: str | None = None) -> xr.Dataset:
    """The mean ``loss`` of each ``estimator`` over that of ``versus``, on the same samples.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.
    versus
        An estimator. By default a rule is measured against its own family's oracle for ``loss``,
        and a baseline against the first family's.

    Examples
    --------
    >>> loss_ratio(cube, "mse", versus="best")
    """
    results = Results.of(cube)
    losses = sample_losses(results, loss)
    other = oracle_losses(results, loss) if versus is None else pick(losses, "estimator", versus)
    ratios = mc.ratio_of_means(losses, other).assign(infinite=mc.infinite_share(losses, other))
    return counted(results, ratios.transpose(..., "estimator"))


def _pairs(
    cube: Cube,
    loss: str,
    versus: Sequence[str] | None,
    summarise: Callable[[xr.DataArray, xr.DataArray], xr.Dataset],
) -> xr.Dataset:
    results, pairs = Results.of(cube), {}
    losses = sample_losses(results, loss)
    for label in Results.of(results, versus).shown:
        other = pick(losses, "estimator", label)
        pairs[label] = summarise(losses, other).assign(infinite=mc.infinite_share(losses, other))
    return counted(results, stack("versus", pairs).transpose(..., "versus"))


def paired_difference(
    cube: Cube, loss: str = "mse", versus: Sequence[str] | None = None
) -> xr.Dataset:
    """The mean of the ``loss`` of ``estimator`` less that of ``versus``, sample by sample.

    It is NaN if both have an infinite mean.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.
    versus
        The estimators to compare with: by default, all.

    Examples
    --------
    >>> paired_difference(cube).sel(estimator="cvh", versus="cvl")
    """
    return _pairs(cube, loss, versus, lambda a, b: mc.mean(a - b, a.notnull() & b.notnull()))


def win_frequency(cube: Cube, loss: str = "mse", versus: Sequence[str] | None = None) -> xr.Dataset:
    """How often ``estimator`` has a strictly lower ``loss`` than ``versus`` on the same sample.

    Two infinite losses are a tie.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.
    versus
        The estimators to compare with: by default, all.

    Examples
    --------
    >>> win_frequency(cube).sel(estimator="cvh", versus="bic")
    """
    return _pairs(cube, loss, versus, lambda a, b: mc.frequency(a < b, a.where(b.notnull())))


def rates(cube: Cube, loss: str = "hellinger") -> xr.Dataset:
    """The exponent r in mean ``loss`` ∝ nʳ, for each ``estimator``.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.

    Examples
    --------
    >>> rates(cube, "mse").sel(estimator="cvh")
    """
    results = Results.of(cube)
    return counted(results, mc.log_slope(mc.mean(sample_losses(results, loss))))
