"""A few numbers for each sample, read from the cube in blocks that fit in memory.

An estimator that is pending or failed on a sample reads as NaN here, whatever a running study has
written. The other estimators on that sample still count.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import xarray as xr

from snpexp.errors import InputError, unknown
from snpexp.selection.rules import last_drop
from snpexp.study.schema import SAMPLE_DIMS, SNP, STATUSES, VARIABLES, Status

Reduced = TypeVar("Reduced", xr.DataArray, xr.Dataset)

LOSSES = {"mse": "MSE", "l1": "L1 error", "hellinger": "Hellinger distance"}
BLOCK_BYTES = 32 * 2**20  # a reduction holds several temporaries of this size


def has_snp(cube: xr.Dataset) -> bool:
    return "selected_K" in cube


def baselines(cube: xr.Dataset) -> list[str]:
    return list(cube.baseline.values) if "baseline" in cube.coords else []


def in_memory(cube: xr.Dataset) -> xr.Dataset:
    """``cube`` with one reading of its status, and of each variable that is small enough to keep.

    Every table then counts the same samples, even while the study runs.
    """
    cube = cube.assign({name: cube[name].compute() for name in STATUSES if name in cube})
    return cube.assign(cube[[name for name in cube if cube[name].nbytes < BLOCK_BYTES]].compute())


def in_blocks(
    cube: xr.Dataset,
    names: Sequence[str],
    reduce: Callable[[xr.Dataset], Reduced],
    along: Sequence[str] = SAMPLE_DIMS,
) -> Reduced:
    """``reduce`` of the finished cells of the variables ``names``, halved ``along`` to fit."""
    if absent := [name for name in names if name not in cube]:
        owner = {"snp": "SNP fits", "chiu": "chiu baseline"}.get(VARIABLES[absent[0]].owner)
        raise InputError(f"this study has no {owner or 'baselines'}")
    block = cube[[*(name for name in STATUSES if name in cube), *names]]
    for dim in along:
        if block.nbytes > BLOCK_BYTES and (half := block.sizes.get(dim, 1) // 2):
            halves = (block.isel({dim: part}) for part in (slice(half), slice(half, None)))
            return xr.concat([in_blocks(part, names, reduce, along) for part in halves], dim)
    # The status first: a run writes it last, so whatever it calls done has been written.
    done = {name: _done(block, name) for name in names}
    values = block[list(names)].compute().astype(float)
    return reduce(values.assign({name: values[name].where(done[name]) for name in names}))


def _done(block: xr.Dataset, name: str) -> xr.DataArray | bool:
    """Where the estimator that computes the variable ``name`` has finished."""
    owner = VARIABLES[name].owner if name in VARIABLES else None
    if owner in (SNP, "baseline"):
        return block[f"{owner}_status"].compute() == Status.DONE
    if owner == "chiu":
        return block.baseline_status.sel(baseline=owner, drop=True).compute() == Status.DONE
    return True  # any other is either right or NaN


def at_degree(curve: xr.DataArray, degree: xr.DataArray) -> xr.DataArray:
    """Each sample's ``curve`` at its own ``degree``; NaN where it has none."""
    known = degree.where(degree.isin(curve.K))
    return curve.sel(K=known.fillna(curve.K[0]).astype(int)).drop_vars("K").where(known.notnull())


def sample_losses(cube: xr.Dataset, loss: str = "mse") -> xr.DataArray:
    """Each sample's loss by ``estimator``: SNP at the degree of each rule, then the baselines."""
    if loss not in LOSSES:
        raise unknown("loss", loss, LOSSES)
    parts = []
    if has_snp(cube):
        chosen = in_blocks(cube, [loss, "selected_K"], lambda b: at_degree(b[loss], b.selected_K))
        parts.append(chosen.rename(rule="estimator"))
    if baselines(cube):
        others = in_blocks(cube, [f"baseline_{loss}"], lambda b: b[f"baseline_{loss}"])
        parts.append(others.rename(baseline="estimator"))
    labelled = [part.assign_coords(estimator=part.estimator.astype(object)) for part in parts]
    return xr.concat(labelled, "estimator").transpose(..., "estimator").rename(loss)


def sample_degrees(cube: xr.Dataset) -> xr.DataArray:
    """Each sample's degree by ``rule``, and the last drops of CVL and of the true MSE curve."""

    def reduce(block: xr.Dataset) -> xr.DataArray:
        drops = [
            xr.apply_ufunc(last_drop, block[name], input_core_dims=[["K"]]).expand_dims(
                rule=np.array([f"{name}_drop"], dtype=object)
            )
            for name in ("cvl", "mse")
        ]
        rules = block.selected_K.assign_coords(rule=block.rule.astype(object))
        return xr.concat([rules, *drops], "rule")

    return in_blocks(cube, ["selected_K", "cvl", "mse"], reduce).rename("K")


def regret(cube: xr.Dataset, loss: str = "mse") -> xr.DataArray:
    """Each estimator's loss on each sample, as a multiple of the loss at the oracle's degree."""
    losses = sample_losses(cube, loss)
    return (losses / pick(losses, "estimator", "oracle")).rename("regret")


def pick(values: Reduced, dim: str, label: object) -> Reduced:
    """``values`` at one ``label`` of ``dim``, with a clear error if the study lacks it."""
    known = list(values[dim].values)
    if label not in known:
        raise unknown(dim, label, [str(each) for each in known])
    return values.isel({dim: known.index(label)}, drop=True)
