"""Figures of one sample: Coppejans and Gallant's Figures 1 to 7."""

import contextlib
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from snpexp.analysis.figures import style
from snpexp.analysis.figures.style import CURVES, GREY, AxesLike, finish, panels, styled
from snpexp.analysis.samples import baselines, in_blocks, pick
from snpexp.analysis.summaries import estimated_mse
from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.errors import InputError
from snpexp.study import stored_density, stored_fit

KERNEL_LINES = {"lscv": ("cross-validated kernel", (0, (1, 3))), "best": ("best kernel", ":")}


@styled
def densities(
    cube: xr.Dataset, names: Sequence[str] | None = None, axes: AxesLike = None
) -> Figure:
    """Figure 1: the true densities. Those in users' code are left out, since it is never run."""
    truths = {name: stored_density(cube, name) for name in names or []}
    for name in cube.density.values if names is None else []:
        with contextlib.suppress(InputError):
            truths[name] = stored_density(cube, name)
    axes = panels(list(truths), axes, height=1.6)
    for ax, truth in zip(axes, truths.values(), strict=True):
        grid = _truth_grid(truth)
        ax.plot(grid, truth.pdf(grid), **CURVES["mse"])
        ax.set_ylim(bottom=0)
    return finish(axes, "x", "density")


@styled
def curves(
    cube: xr.Dataset,
    density: str,
    replicate: int = 0,
    n: Sequence[int] | None = None,
    centred: bool = False,
    axes: AxesLike = None,
) -> Figure:
    """Figures 2 to 4, 6 and 7: the MSE, CVL + M₃ and CVH + M₃ of one replicate, a panel for each n.

    Vertical lines mark the choices of BIC, CVL and CVH, and dotted ones the kernel estimates' MSE.
    ``centred`` takes from CVL and CVH most of the noise that they share at every K.
    """
    samples = pick(pick(cube, "density", density), "replicate", replicate)
    names = ["mse", "cvl", "cvh", "selected_K", "sample_m3", "m3"]
    samples = in_blocks(samples, names + ["baseline_mse"] * bool(baselines(cube)), lambda b: b)
    sizes = samples.mse.dropna("n", how="all").n.values if n is None else np.ravel(n)
    axes = panels([f"{density}, n = {size:,}" for size in sizes], axes, columns=2, height=2.4)
    for ax, size in zip(axes, sizes, strict=True):
        sample = pick(samples, "n", size)
        ax.plot(sample.K, sample.mse, label="MSE", **CURVES["mse"])
        for name in ("cvl", "cvh"):
            curve = estimated_mse(sample, name) if centred else sample[name] + sample.m3
            if curve.notnull().any():
                ax.plot(sample.K, curve, label=f"{name.upper()} + $M_3$", **CURVES[name])
        for name in KERNEL_LINES:
            if name in baselines(cube) and (mse := sample.baseline_mse.sel(baseline=name)) >= 0:
                label, dots = KERNEL_LINES[name]
                ax.axhline(float(mse), color=GREY, linestyle=dots, label=label)
        chosen = sample.selected_K.sel(rule=["bic", "cvl", "cvh"]).to_series().dropna()
        style.mark_choices(ax, chosen.to_dict())
    return finish(axes, "K", "MSE")


@styled
def fits(
    cube: xr.Dataset,
    density: str,
    n: int,
    replicate: int = 0,
    degrees: Sequence[int] | None = None,
    axes: AxesLike = None,
) -> Figure:
    """Figure 5: one sample's fits over the true density, by default at K = 0 to 10 and the top."""
    if degrees is None:
        sample = pick(pick(pick(cube, "density", density), "n", n), "replicate", replicate)
        fitted = in_blocks(sample, ["loglik"], lambda block: block.loglik).dropna("K").K.values
        degrees = [*fitted[:-1][:11], *fitted[-1:]]
    truth = stored_density(cube, density)
    grid = _truth_grid(truth)
    axes = panels([f"K = {K}" for K in degrees], axes, columns=4, height=1.5)
    for ax, K in zip(axes, degrees, strict=True):
        fit = stored_fit(cube, density, n, replicate, int(K))
        ax.plot(grid, fit.pdf(grid), label=f"SNP fit, n = {n:,}", **CURVES["mse"])
        ax.plot(grid, truth.pdf(grid), label=style.text(density), **CURVES["cvl"])
        ax.set_ylim(bottom=0)
    return finish(axes, "x", "density")


def _truth_grid(truth: Density) -> FloatArray:
    return style.grid_across(truth.rvs(2000, random_state=np.random.default_rng(0)))
