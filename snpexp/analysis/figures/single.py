"""Figures of one sample: Coppejans and Gallant's Figures 1 to 7, and a user's own data."""

import contextlib
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from snpexp.analysis.figures import style
from snpexp.analysis.figures.style import CURVES, GREY, AxesLike, finish, panels, styled
from snpexp.analysis.samples import baselines, in_blocks, pick
from snpexp.analysis.summaries import estimated_mse
from snpexp.arrays import FloatArray
from snpexp.densities import Density
from snpexp.errors import InputError
from snpexp.kernel import KernelDensity, NoBandwidth, bandwidth
from snpexp.selection.choice import Selection
from snpexp.snp.fitted import SNPFit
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
        _mark_choices(ax, chosen.to_dict())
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


@styled
def own_data(x: FloatArray, selection: Selection, fit: SNPFit, axes: AxesLike = None) -> Figure:
    """The criteria of ``x`` by K, and ``fit`` over its histogram beside a kernel estimate."""
    if axes is None:
        figure = style.plt.figure(figsize=(style.WIDTH, 5.6), layout="constrained")
        axes = list(figure.subplot_mosaic("ab;cc", height_ratios=[2, 3]).values())
    titles = ["Information criteria", "Cross-validation", f"Density, n = {x.size:,}"]
    information, validation, density = panels(titles, axes)
    for ax, names in ((information, ["bic", "aic"]), (validation, ["cvl", "cvh"])):
        chosen = {name: K for name, K in selection.selected_K.items() if name in names}
        for name in chosen:
            look = CURVES["cvl" if name == names[0] else "cvh"]
            ax.plot(selection.curves[name], label=name.upper(), **look)
        _mark_choices(ax, chosen)
        ax.set_xlabel("K")
        ax.legend()

    grid, step = _grid(x), np.median(np.diff(np.unique(x)))
    heights, edges = np.histogram(x, _bins(x, grid[0], grid[-1], step))
    heights = heights / (x.size * np.diff(edges))
    beyond = np.count_nonzero((x < edges[0]) | (x > edges[-1]))
    label = f"data, {beyond:,} beyond the plot" if beyond else "data"
    density.stairs(heights, edges, fill=True, color="0.85", label=label)
    density.plot(grid, fit.pdf(grid), label=f"SNP, K = {fit.K}", **CURVES["mse"])
    with contextlib.suppress(NoBandwidth):
        h = max(bandwidth(x, "sheather_jones"), step / 2)  # any narrower, it spikes at ties
        kernel = KernelDensity(x, h).pdf(grid)
        density.plot(grid, kernel, label=f"kernel, h = {h:.3g}", **CURVES["cvl"])
    density.legend()
    return density.get_figure(root=True)  # type: ignore[return-value]


def _grid(x: FloatArray) -> FloatArray:
    """Points across ``x``, with a margin, but not as far as its outliers."""
    ordered = np.sort(x)
    low, high = ordered[x.size // 100 + 1], ordered[-2 - x.size // 100]
    low, high = max(ordered[0], low - (high - low) / 3), min(ordered[-1], high + (high - low) / 3)
    margin = (high - low or np.ptp(x)) / 15
    return np.linspace(low - margin, high + margin, 1000)


def _bins(x: FloatArray, low: float, high: float, step: float) -> FloatArray:
    """Edges a whole number of ``step``s apart, or else rounded data would alias."""
    width = step * max(1, round((high - low) / min(3 * x.size**0.4, 150) / step))
    origin = np.sort(x)[x.size // 2] - step / 2
    return origin + width * np.arange((low - origin) // width, (high - origin) // width + 2)


def _truth_grid(truth: Density) -> FloatArray:
    return _grid(truth.rvs(2000, random_state=np.random.default_rng(0)))


def _mark_choices(ax: Axes, chosen: Mapping[str, float]) -> None:
    """A vertical line at each chosen K, labelled at heights that keep neighbours apart."""
    low, high = ax.get_xlim()
    for level, K in enumerate(sorted(set(chosen.values()))):
        right = (high + low) / 2 < K
        ax.axvline(K, color="0.6", linewidth=0.6, zorder=0)
        ax.annotate(
            ", ".join(rule.upper() for rule in chosen if chosen[rule] == K),
            (K, 0.98 - 0.08 * level),
            xycoords=("data", "axes fraction"),
            xytext=(-2 if right else 2, 0),
            textcoords="offset points",
            ha="right" if right else "left",
            va="top",
            fontsize=7,
        )
    style.degree_axis(ax.xaxis)
