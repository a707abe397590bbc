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
    shares = pick(summaries.selection_frequency(cube).estimate, "density", density)
    shares = shares.dropna("rule", how="all").dropna("n", how="all")
    axes = panels([f"{density}: {rule}" for rule in shares.rule.values], axes, 4, height=1.9)
    for ax, rule in zip(axes, shares.rule.values, strict=True):
        # The root keeps rare choices visible beside a sure one.
        cells = shares.sel(rule=rule).transpose("K", "n")
        image = ax.pcolormesh(
            np.arange(cells.n.size + 1) - 0.5,
            np.arange(cells.K.size + 1) - 0.5,
            cells,
            cmap="Blues",
            norm=PowerNorm(0.5, 0, 1),
        )
        ax.set_title(rule)
        ax.set_xticks(range(cells.n.size), cells.n.values, rotation=45 * (cells.n.size > 4))
        ax.yaxis.get_major_locator().set_params(integer=True)
    figure = finish(axes, "n", "selected K")
    figure.colorbar(image, ax=axes, label=f"share of samples, {style.text(density)}", aspect=30)
    return figure


@styled
def curve_bands(cube: xr.Dataset, density: str, axes: AxesLike = None) -> Figure:
    """The mean MSE, CVL and CVH by K, with bands from the 10% to the 90% quantile, for each n."""
    pick(cube.m3, "density", density)
    curves = summaries.mean_curves(cube.sel(density=[density]), (0.1, 0.9)).isel(density=0)
    sizes = curves.estimate.dropna("n", how="all").n.values
    axes = panels([f"{density}, n = {n:,}" for n in sizes], axes, columns=2, height=2.4)
    for ax, n in zip(axes, sizes, strict=True):
        for name, look in CURVES.items():
            curve = curves.sel(n=n, curve=name)
            if curve.estimate.notnull().any():
                low, high = curve.band.transpose("quantile", "K")
                ax.plot(curve.K, curve.estimate, label=name.upper(), **look)
                ax.fill_between(curve.K, low, high, color=look["color"], alpha=0.13, linewidth=0)
        # CVL and CVH can be negative, so the scale turns linear below the least mean MSE.
        floor = 10 ** np.ceil(np.log10(float(curves.estimate.sel(n=n, curve="mse").min())))
        ax.set_yscale("symlog", linthresh=floor, linscale=1)
        style.degree_axis(ax)
    return finish(axes, "K", "mean, 10% to 90%")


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
    axes = panels(list(shown), axes)
    for ax, summary in zip(axes, shown.values(), strict=True):
        _lines(ax, summary, "density", cube.density.values)
        ax.set_ylabel("median nH" if summary is widths else "mean L1 error")
    return finish(axes, "n", "")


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
            look = style.series(position) | {"label": style.text(label), "elinewidth": 0.6}
            ax.errorbar(line.n, line.estimate, 2 * line.se.fillna(0), **look)
    ax.set_yscale("log")
    _plain_ticks(ax, "y")
    style.size_axis(ax, list(summary.n.values))


def _plain_ticks(ax: Axes, which: str) -> None:
    """Label a logarithmic axis with plain numbers, more finely the less it spans."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    steps = [1] if high > 100 * low else [1, 3] if high > 20 * low else [1, 2, 5]
    axis.set_major_locator(LogLocator(subs=steps if high > 5 * low else [1, 1.5, 2, 3, 5, 7]))
    axis.set_major_formatter("{x:.3g}")
    axis.set_minor_formatter(NullFormatter())
