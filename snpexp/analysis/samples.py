"""A few numbers for each sample: its losses, and the choices of the rules.

An estimator that is pending or failed on a sample reads as NaN here. The other estimators on that
sample still count.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from snpexp.analysis.datasets import Labelled, in_blocks, pick
from snpexp.analysis.results import Cube, Family, Results
from snpexp.selection.rules import last_drop


def stack(dim: str, parts: Mapping[Any, Labelled]) -> Labelled:
    """``parts`` side by side along a new ``dim``, which their keys label."""
    return xr.concat(list(parts.values()), dim).assign_coords({dim: list(parts)})


def positions(values: xr.DataArray, index: xr.DataArray) -> xr.DataArray:
    """Where each of ``values`` stands along ``index``, counting from 0; NaN if it is not there."""
    found = index.to_index().astype(float).get_indexer(values.values.ravel().astype(float))
    return values.copy(data=np.where(found < 0, np.nan, found).reshape(values.shape))


def at_index(curve: xr.DataArray, chosen: xr.DataArray, index: str = "K") -> xr.DataArray:
    """Each sample's ``curve`` at its own ``chosen`` value of ``index``; NaN where it has none."""
    places = positions(chosen, curve[index])
    values = curve.isel({index: places.fillna(0).astype(int)}).drop_vars(index)
    return values.where(places.notnull())


def _choices(block: xr.Dataset, family: Family, loss: str) -> xr.DataArray:
    """The rules' choices in ``block``, with the oracle of ``loss``."""
    stored = block[family.selected]
    if loss == "mse" and "oracle" in stored.rule:
        return stored  # whose oracle exists even where the true density's square has no integral
    curve = block[loss].fillna(np.inf)
    oracle = curve.idxmin(family.index).where(curve.min(family.index) < np.inf)
    chosen = stored.reindex(rule=np.array(family.rules, dtype=object))
    return chosen.where(chosen.rule != "oracle", oracle)


def choices(family: Family, loss: str = "mse") -> xr.DataArray:
    """Each sample's value of the index by ``rule``. The oracle has the least ``loss``."""
    return family.read([family.selected, loss], lambda block: _choices(block, family, loss))


def _family_losses(family: Family, loss: str) -> xr.DataArray:
    def reduce(block: xr.Dataset) -> xr.DataArray:
        losses = at_index(block[loss], _choices(block, family, loss), family.index)
        return losses.where((losses.rule != "oracle") | (losses < np.inf))

    losses = family.read([family.selected, loss], reduce).rename(rule="estimator")
    return losses.assign_coords(estimator=np.array(family.estimators, dtype=object))


def _baseline_losses(baselines: xr.Dataset, loss: str) -> xr.DataArray:
    if (name := f"baseline_{loss}") in baselines:
        losses = in_blocks(baselines, [name], lambda block: block[name])
    else:
        losses = xr.full_like(baselines.status, np.nan, float).broadcast_like(baselines.baseline)
    return losses.rename(baseline="estimator")


def sample_losses(cube: Cube, loss: str = "mse") -> xr.DataArray:
    """Each sample's ``loss`` by ``estimator``: each family at each rule's choice, then baselines.

    The oracle has the least ``loss`` among the indices that the rules choose from, and is NaN where
    all of them have an infinite one.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.

    Examples
    --------
    >>> sample_losses(cube, "l1").sel(estimator="cvh")
    """
    results = Results.of(cube)
    if ("losses", loss) not in results.remembered:
        results.check_loss(loss)
        parts = [_family_losses(family, loss) for family in results.families.values()]
        if results.baselines is not None:
            parts.append(_baseline_losses(results.baselines, loss))
        losses = xr.concat(parts, "estimator", join="outer", coords="minimal", compat="override")
        losses = losses.transpose("density", "n", "replicate", ..., "estimator")
        results.remembered["losses", loss] = losses.drop_attrs().rename(loss)
    return results.remembered["losses", loss]


def oracle_losses(results: Results, loss: str) -> xr.DataArray:
    """By ``estimator``, the loss of its own family's oracle; the first family's for a baseline."""
    losses, first = sample_losses(results, loss), results.family()
    prefixes = {label: f.prefix for f in results.families.values() for label in f.estimators}
    oracles = [prefixes.get(label, first.prefix) + "oracle" for label in results.estimators]
    return losses.sel(estimator=oracles).assign_coords(estimator=losses.estimator)


def regret(cube: Cube, loss: str = "mse") -> xr.DataArray:
    """Each estimator's ``loss`` on each sample, as a multiple of the oracle's for that loss.

    A rule is measured against its own family's oracle, and a baseline against the first family's.

    Parameters
    ----------
    cube
        The results.
    loss
        The label of a loss.

    Examples
    --------
    >>> regret(cube, "hellinger").median("replicate")
    """
    results = Results.of(cube)
    return (sample_losses(results, loss) / oracle_losses(results, loss)).rename("regret")


def sample_degrees(cube: Cube, family: str | None = None) -> xr.DataArray:
    """Each sample's value of the index by ``rule``, with the last drops of CVL and of the MSE.

    Parameters
    ----------
    cube
        The results.
    family
        The label of a family: by default, the first.

    Examples
    --------
    >>> sample_degrees(cube).sel(rule="mse_drop")
    """
    own = Results.of(cube).family(family)

    def reduce(block: xr.Dataset) -> xr.DataArray:
        chosen = _choices(block, own, "mse")
        rules = {rule: pick(chosen, "rule", rule) for rule in own.rules}
        for name in ("cvl", "mse"):
            curve = block[name].where(np.isfinite(block[name]))
            place = xr.apply_ufunc(last_drop, curve, input_core_dims=[[own.index]])
            values = block[own.index].values[place.fillna(0).values.astype(int)]
            rules[f"{name}_drop"] = place.copy(data=values).where(place.notnull())
        return xr.Dataset(rules).to_dataarray("rule").transpose(..., "rule")

    return own.read([own.selected, "cvl", "mse"], reduce).rename(own.index)


def estimated_mse(block: xr.Dataset, criterion: str, centred: bool = True) -> xr.DataArray:
    """CV + M₃. If ``centred``, the control variate 2(``sample_m3`` − M₃) cancels most noise."""
    m3 = block.m3.where(np.isfinite(block.m3))
    return block[criterion] + m3 + (2 * (block.sample_m3 - m3) if centred else 0)
