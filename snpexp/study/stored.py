"""The sample, the true density and the fits behind any cell of a cube."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.errors import InputError, unknown, whole_number
from snpexp.snp.fitted import SNPFit
from snpexp.study.design import FINGERPRINT_TOLERANCE, Truth, fingerprint
from snpexp.study.manifest import Manifest


def manifest_of(cube: xr.Dataset) -> Manifest:
    if "design" not in cube.attrs:
        raise InputError("this is not a cube of snpexp: it has no design among its attributes")
    return Manifest.from_json(cube.attrs["design"])


def stored_truth(cube: xr.Dataset, density: str) -> Truth:
    densities = manifest_of(cube).densities
    if density not in densities:
        raise unknown("density", density, densities)
    if densities[density]["source"]:
        raise InputError(f'"{density}" is a user\'s own code, which a store does not hold')
    return Truth(density, densities[density]["name"], densities[density]["parameters"])


def stored_density(cube: xr.Dataset, density: str) -> Density:
    """The true density that has the label ``density``, unless it is a user's own code."""
    return stored_truth(cube, density).density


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
    cube: xr.Dataset, density: str, n: int, replicate: int, truth: Truth | None = None
) -> FloatArray:
    """The points of one sample, drawn again and checked against their stored fingerprint."""
    stored = float(stored_row(cube, density, n, replicate).fingerprint)
    truth = truth or stored_truth(cube, density)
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
    K = whole_number(
        "K", int(K) if isinstance(K, float) and K.is_integer() else K, 0, int(row.K.max())
    )
    fit = row[["mu", "sigma", "theta", "loglik", "converged"]].sel(K=K).compute()
    theta = fit.theta.values[: K + 1].copy()
    if np.isnan([*theta, fit.mu, fit.sigma]).any():
        raise InputError(f"no fit is stored for {density}, n = {n}, replicate {replicate}, K = {K}")
    return SNPFit(float(fit.mu), float(fit.sigma), theta, float(fit.loglik), bool(fit.converged))
