"""The sample, the true density and the fits behind any cell of a cube."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.errors import InputError, unknown
from snpexp.families.snp import SNPFamily
from snpexp.snp.fitted import SNPFit
from snpexp.store.layout import manifest_in
from snpexp.store.manifest import Manifest
from snpexp.store.writer import check_fingerprints
from snpexp.study.design import Truth, fingerprint
from snpexp.wording import sample_name

if TYPE_CHECKING:  # a worker imports this package, and needs neither
    import xarray as xr

    from snpexp.study.experiment import Experiment


def _manifest(cube: xr.Dataset) -> Manifest:
    if not {"design", "format_version", "methods_revision"} <= cube.attrs.keys():
        raise InputError("this is not a cube of snpexp: it has no design among its attributes")
    return manifest_in(cube.attrs, cube.sizes.get("fold", 0))


def stored_truth(manifest: Manifest, density: str, experiment: Experiment | None = None) -> Truth:
    from snpexp.study.experiment import read_study

    densities = manifest.densities
    if density not in densities:
        raise unknown("density", density, densities)
    if not densities[density]["source"]:
        return Truth(density, densities[density]["name"], densities[density]["parameters"])
    if experiment is None or density not in (truths := read_study(experiment).truths):
        raise InputError(
            f'"{density}" is own code, which a store never runs: name the experiment that has it'
        )
    return truths[density]


def stored_density(cube: xr.Dataset, density: str, experiment: Experiment | None = None) -> Density:
    """The true density with the label ``density``.

    Parameters
    ----------
    cube
        What ``snpexp.open_results`` gives.
    density
        The density's label.
    experiment
        The experiment file, which is needed only if the density is your own code.

    Examples
    --------
    >>> stored_density(cube, "trimodal").pdf(0.0)
    """
    return stored_truth(_manifest(cube), density, experiment).density


def stored_row(cube: xr.Dataset, density: str, n: int, replicate: int) -> xr.Dataset:
    """What the cube holds for one sample."""
    key: dict[str, Any] = {"density": density, "n": n, "replicate": replicate}
    for dim, label in key.items():
        held: Collection[Any] = np.atleast_1d(cube[dim]).tolist()
        if label not in held:
            if dim == "density":
                raise unknown(dim, label, held)
            has = f"{min(held)} to {max(held)}" if dim == "replicate" else held
            raise InputError(f"the cube has no {dim} = {label}; it has {has}")
    return cube.sel({dim: label for dim, label in key.items() if dim in cube.dims})


def stored_sample(
    cube: xr.Dataset, density: str, n: int, replicate: int, experiment: Experiment | None = None
) -> FloatArray:
    """The points of one sample, drawn again and checked against their stored fingerprint.

    Parameters
    ----------
    cube
        What ``snpexp.open_results`` gives.
    density
        The density's label.
    n
        The sample size.
    replicate
        The sample's number, from 0.
    experiment
        The experiment file, which is needed only if the density is your own code.

    Examples
    --------
    >>> x = stored_sample(cube, "trimodal", n=400, replicate=2)
    """
    stored = float(stored_row(cube, density, n, replicate).fingerprint)
    truth = stored_truth(_manifest(cube), density, experiment)
    x = truth.draw(_manifest(cube).seed, int(n), int(replicate))
    check_fingerprints(stored, fingerprint(x), density)
    return x


def stored_fit(cube: xr.Dataset, density: str, n: int, replicate: int, K: int) -> SNPFit:
    """The full-sample SNP fit of degree ``K``, from its stored parameters.

    Parameters
    ----------
    cube
        What ``snpexp.open_results`` gives.
    density
        The density's label.
    n
        The sample size.
    replicate
        The sample's number, from 0.
    K
        The degree.

    Examples
    --------
    >>> fit = stored_fit(cube, "trimodal", n=400, replicate=2, K=6)
    """
    row = stored_row(cube, density, n, replicate)
    if "theta" not in row:
        raise InputError("the cube holds no SNP fits")
    if K not in row.K.values:
        raise InputError(f"the cube has no K = {K}; it has 0 to {int(row.K.max())}")
    K = int(K)  # selected_K holds floats
    fit = row[["loglik", *SNPFamily.extras]].sel(K=K).compute()
    if np.isnan(fit.mu):
        raise InputError(f"no fit is stored for {sample_name(density, n, replicate)}, K = {K}")
    return SNPFamily().rebuild(K, {str(name): fit[name].values for name in fit})
