"""Trying a rule on the curves of an open cube."""

import numpy as np
import xarray as xr

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.selection.rules import CURVES, Curves, Rule, choose


def add_rule(cube: xr.Dataset, rule: Rule, label: str | None = None) -> xr.Dataset:
    """A copy of ``cube`` with one more label on ``rule``. The store is not touched.

    Parameters
    ----------
    cube
        What ``snpexp.open_results`` gives, for SNP or for another family.
    rule
        A function from one sample's curves to the position that it chooses along the index.
    label
        The rule's name in the cube: by default, that of the function.

    Examples
    --------
    >>> tried = snpexp.add_rule(cube, lambda curves: np.argmin(curves["aic"]), "mine")
    >>> snpexp.analysis.mean_loss(tried).sel(estimator="mine")
    """
    label = label or getattr(rule, "__name__", "rule")
    index = next((str(dim) for dim in cube.dims if f"selected_{dim}" in cube), None)
    if index is None or "rule" not in cube.dims:
        raise InputError("this cube has no curves and choices to add a rule to")
    if label in cube.rule.values:
        raise InputError(f'the cube has a rule "{label}" already; give yours another label')
    if "parameters" not in cube:  # as in a store of format 1, where it is a whole number
        cube = cube.assign(parameters=(cube.aic / 2 + cube.loglik).round())
    names = [name for name in CURVES if name in cube]

    def one_sample(n: int, status: int, *values: FloatArray) -> float:
        searched = ~np.isnan(values[names.index("cvh")])
        if "searched" in cube:
            *values, wanted = values  # type: ignore[assignment]
            searched = wanted == 1
        if status != 1 or not searched.any():
            return np.nan
        indices = cube[index].values[searched]
        curves = {name: curve[searched] for name, curve in zip(names, values, strict=True)}
        position = choose(rule, Curves(int(n), indices, curves))
        return np.nan if position is None else indices[position]

    status = cube["snp_status" if "snp_status" in cube else "status"]
    inputs = [cube[name] for name in (*names, "searched") if name in cube]
    along = [[dim for dim in (index, "fold") if dim in curve.dims] for curve in inputs]
    chosen = xr.apply_ufunc(
        one_sample,
        cube.n,
        status,
        *inputs,
        input_core_dims=[[], [], *along],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[float],
    )
    selected = cube[f"selected_{index}"].compute()
    # Here and now, so that a fault in the rule shows at once.
    chosen = chosen.compute(scheduler="synchronous").expand_dims(rule=[label])
    joined = xr.concat([selected.assign_coords(rule=selected.rule.astype(object)), chosen], "rule")
    return cube.drop_dims("rule").assign({selected.name: joined.transpose(*selected.dims)})
