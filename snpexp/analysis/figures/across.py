"""Figures across replicates. Error bars reach two Monte Carlo standard errors either way."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from snpexp.analysis import samples, summaries
from snpexp.analysis.figures import style
from snpexp.analysis.figures.style import CURVES, GREY, AxesLike, finish, panels, styled
from snpexp.analysis.samples import LOSSES, pick


@styled
def selection_map(cube: xr.Dataset, density: str, axes: AxesLike = None) -> Figure:
    """Heat maps of how often each K is selected, by n, with a panel for each rule."""
    study = _only(cube, density)
    searched = samples.in_blocks(
        study, ["loglik"], lambda b: b.loglik.notnull().any("replicate"), ["n"]
    )
    shares = summaries.selection_frequency(study).estimate.where(searched).isel(density=0)
    shares = shares.dropna("rule", how="all").dropna("n", how="all")
    axes = panels(list(shares.rule.values), axes, 4, height=1.9)
    for ax, cells in zip(axes, shares.transpose("rule", "K", "n").values, strict=True):
        edges = (np.arange(size + 1) - 0.5 for size in cells.shape[::-1])
        # The root keeps rare choices visible beside a sure one.
        image = ax.pcolormesh(*edges, cells, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
        ax.patch.set(hatch="////", edgecolor="0.8", linewidth=0)  # shows where K was not searched
        ax.set_xticks(range(shares.n.size), shares.n.values, rotation=45 * (shares.n.size > 3))
        style.degree_axis(ax.yaxis)
    figure = finish(axes, "n", "selected K")
    figure.colorbar(image, ax=axes, label=f"share of samples, {style.text(density)}", aspect=30)
    return figure


@styled
def curve_bands(cube: xr.Dataset, density: str, axes: AxesLike = None) -> Figure:
    """The mean MSE, CVL and CVH by K, with bands from the 10% to the 90% quantile, for each n."""
    curves = summaries.mean_curves(_only(cube, density), (0.1, 0.9)).isel(density=0)
    sizes = curves.estimate.dropna("n", how="all").n.values
    axes = panels([f"{density}, n = {n:,}" for n in sizes], axes, columns=2, height=2.4)
    for ax, n in zip(axes, sizes, strict=True):
        for name, look in CURVES.items():
            curve = curves.sel(n=n, curve=name)
            if curve.estimate.notnull().any():
                low, high = curve.band.transpose("quantile", "K")
                ax.plot(curve.K, curve.estimate, label=name.upper(), **look)
                ax.fill_between(curve.K, low, high, color=look["color"], alpha=0.13, linewidth=0)
        # CVL and CVH can be negative, so the MSE alone sets the foot of the scale.
        ax.set_yscale("log")
        ax.set_ylim(bottom=0.7 * float(curves.band.sel(n=n, curve="mse").min()))
        _plain_ticks(ax, "y")
        style.degree_axis(ax.xaxis)
    return finish(axes, "K", "MSE")


@styled
def regret(cube: xr.Dataset, loss: str = "mse", axes: AxesLike = None) -> Figure:
    """Each rule's loss over the oracle's, pooled over n: quartiles, and whiskers at 5% and 95%."""
    ratios = samples.regret(cube, loss).drop_sel(estimator="oracle")
    ratios = ratios.dropna("density", how="all").dropna("estimator", how="all")
    names = [style.text(name) for name in ratios.estimator.values]
    axes = panels(list(ratios.density.values), axes, height=0.8 + 0.16 * len(names))
    for ax, by_rule in zip(axes, ratios.transpose("density", "estimator", ...).values, strict=True):
        ax.boxplot(
            [values[np.isfinite(values)] for values in by_rule],
            tick_labels=names,
            orientation="horizontal",
            whis=(5, 95),
            widths=0.6,
            showfliers=False,
            showcaps=False,
            medianprops={"color": style.VERMILION, "linewidth": 1.5},
        )
        ax.axvline(1, color=GREY, linewidth=0.6)
        ax.set_xscale("log")
        _plain_ticks(ax, "x")
        ax.invert_yaxis()
    return finish(axes, f"{LOSSES[loss]} / oracle's", "")


@styled
def versus_baseline(
    cube: xr.Dataset,
    baseline: str = "best",
    estimators: Sequence[str] = ("oracle", "cvh", "bic"),
    loss: str = "mse",
    axes: AxesLike = None,
) -> Figure:
    """SNP against another estimator: the ratio of mean losses, which is below 1 where SNP wins."""
    axes = _against_n(summaries.loss_ratio(cube, loss, baseline), estimators, axes)
    for ax in axes:
        ax.axhline(1, color=GREY, linewidth=0.6)
    return finish(axes, "n", f"{LOSSES[loss]} / that of {style.text(baseline)}")


@styled
def rates(
    cube: xr.Dataset,
    loss: str = "hellinger",
    estimators: Sequence[str] | None = None,
    axes: AxesLike = None,
) -> Figure:
    """The mean loss against n on log scales, beside the parametric rate."""
    means = summaries.mean_loss(cube, loss)
    if estimators is None:
        estimators = ["oracle", "cvh"] * samples.has_snp(cube) + samples.baselines(cube)
    axes = _against_n(means, estimators, axes)
    power, label = (-1, "$n^{-1}$") if loss == "mse" else (-0.5, "$n^{-1/2}$")
    for ax in axes:
        points = np.concatenate([lines[0].get_xydata() for lines in ax.containers])
        n, first = np.unique(points[:, 0]), points[points[:, 0] == points[:, 0].min(), 1].min()
        ax.plot(n, 0.85 * first * (n / n[0]) ** power, color="0.7", linewidth=2, label=label)
    return finish(axes, "n", LOSSES[loss])


@styled
def chiu_failure(cube: xr.Dataset, axes: AxesLike = None) -> Figure:
    """Devroye's Theorem 2: where Chiu's rule fails, its L1 error grows with n while nH falls."""
    errors = summaries.mean_loss(cube, "l1")
    chiu = pick(errors, "estimator", "chiu")
    widths = pick(summaries.bandwidths(cube), "baseline", "chiu")
    shown = {"Chiu's rule": chiu, "Chiu's bandwidth": widths}
    if "silverman" in errors.estimator:
        shown["Silverman's rule"] = pick(errors, "estimator", "silverman")
    axes = panels(list(shown) if chiu.replicates.any() else [], axes, height=2.8)
    for ax, summary in zip(axes, shown.values(), strict=True):
        _lines(ax, summary, "density", cube.density.values)
        ax.set_ylabel("median nH" if summary is widths else "mean L1 error")
    return finish(axes, "n", "")


def _only(cube: xr.Dataset, density: str) -> xr.Dataset:
    return pick(cube, "density", density).expand_dims(density=[density])


def _against_n(summary: xr.Dataset, estimators: Sequence[str], axes: AxesLike) -> list[Axes]:
    """A panel for each density that has results, with a line for each estimator."""
    shown = summary.estimate.where(summary.estimator.isin(estimators))
    names = list(shown.dropna("density", how="all").density.values)
    axes = panels(names, axes)
    for ax, name in zip(axes, names, strict=True):
        _lines(ax, summary.sel(density=name), "estimator", estimators)
    return axes


def _lines(ax: Axes, summary: xr.Dataset, dim: str, labels: Sequence[str]) -> None:
    """Estimates against n on log scales, one line for each of ``labels``."""
    for position, label in enumerate(labels):
        line = pick(summary, dim, label).dropna("n", subset=["estimate"])
        if line.n.size:
            bars, look = 2 * line.se.fillna(0), style.series(position)
            ax.errorbar(line.n, line.estimate, bars, label=style.text(label), **look)
    ax.set_yscale("log")
    _plain_ticks(ax, "y")
    style.size_axis(ax, list(summary.n.values))


def _plain_ticks(ax: Axes, which: str) -> None:
    """Label a logarithmic axis with plain numbers, more finely the less it spans."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    steps = [1] if high > 100 * low else [1, 3] if high > 20 * low else [1, 2, 5]
    axis.set_major_locator(LogLocator(subs=steps if high > 5 * low else [1, 1.5, 2, 3, 5, 7]))
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(NullFormatter())
