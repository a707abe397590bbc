"""The sample, the true density and the fits behind any cell of a cube."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.errors import InputError, unknown
from snpexp.snp.fitted import SNPFit
from snpexp.study.design import FINGERPRINT_TOLERANCE, Truth, fingerprint
from snpexp.study.experiment import Experiment, read_study
from snpexp.study.manifest import Manifest


def manifest_of(cube: xr.Dataset) -> Manifest:
    if "design" not in cube.attrs:
        raise InputError("this is not a cube of snpexp: it has no design among its attributes")
    return Manifest.from_json(cube.attrs["design"])


def stored_truth(cube: xr.Dataset, density: str, experiment: Experiment | None = None) -> Truth:
    densities = manifest_of(cube).densities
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
    """The true density with the label ``density``. Own code is taken from ``experiment``."""
    return stored_truth(cube, density, experiment).density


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
    """The points of one sample, drawn again and checked against their stored fingerprint."""
    stored = float(stored_row(cube, density, n, replicate).fingerprint)
    truth = stored_truth(cube, density, experiment)
    x = truth.draw(manifest_of(cube).seed, int(n), int(replicate))
    check_fingerprints(stored, fingerprint(x), density)
    return x


def check_fingerprints(stored: Any, drawn: Any, density: str) -> None:
    """Refuse samples that are not the stored ones. NaN stands for a sample not yet drawn."""
    if np.any(np.abs(stored - drawn) > FINGERPRINT_TOLERANCE * stored):
        raise InputError(
            f'the random stream of "{density}" has changed: it no longer draws the stored samples. '
            "Install the library versions in the cube's attributes, or use another --store."
        )


def stored_fit(cube: xr.Dataset, density: str, n: int, replicate: int, K: int) -> SNPFit:
    """The full-sample SNP fit of degree ``K``, from its stored parameters."""
    row = stored_row(cube, density, n, replicate)
    if "theta" not in row:
        raise InputError("the cube holds no SNP fits")
    if K not in row.K.values:
        raise InputError(f"the cube has no K = {K}; it has 0 to {int(row.K.max())}")
    K = int(K)  # selected_K holds floats
    fit = row[["mu", "sigma", "theta", "loglik", "converged"]].sel(K=K).compute()
    theta = fit.theta.values[: K + 1].copy()
    if np.isnan([*theta, fit.mu, fit.sigma]).any():
        raise InputError(f"no fit is stored for {density}, n = {n}, replicate {replicate}, K = {K}")
    return SNPFit(float(fit.mu), float(fit.sigma), theta, float(fit.loglik), bool(fit.converged))
