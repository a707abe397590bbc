"""The figure of a user's own data."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from snpexp.analysis.figures import style
from snpexp.analysis.figures.looks import BLUE, GREY, look
from snpexp.analysis.figures.style import AxesLike, panels, styled
from snpexp.arrays import FloatArray

if TYPE_CHECKING:
    from snpexp.blend.result import DensityEstimate
    from snpexp.selection.choice import Selection
    from snpexp.snp.fitted import SNPFit

LINE: dict[str, Any] = {"color": BLUE, "linewidth": 1.4}
BAND: dict[str, Any] = {"color": BLUE, "alpha": 0.2, "linewidth": 0}
SNP_LINE: dict[str, Any] = {"color": GREY, "linewidth": 0.7, "linestyle": (0, (4, 2))}
HEADROOM = 1.2  # above the highest curve or bar, for the legend
MOST_BINS = 150
TAIL_POINTS = 400  # drawn in each tail: all the outermost, and then ever fewer of the rest
LONG_TAIL = 25  # a tail of positive values whose end is this many times its start gets a log axis


@styled
def own_data(
    x: FloatArray,
    best: "DensityEstimate",
    selection: "Selection",
    fit: "SNPFit",
    axes: AxesLike = None,
) -> Figure:
    """The estimate ``best`` with its band and its tails, beside SNP's ``fit`` and criteria.

    Parameters
    ----------
    x
        The sample.
    best
        What ``snpexp.estimate`` made of it.
    selection
        SNP's curves and choices, from ``snpexp.selection.choice.cross_validate``.
    fit
        The SNP fit to draw.
    axes
        Five, for the density, the two tails and the two kinds of criteria: by default, a new
        figure's.

    Examples
    --------
    >>> selection = cross_validate(x, 8, Method())
    >>> own_data(x, snpexp.estimate(x), selection, selection.fits[4])
    """
    if axes is None:
        figure = style.plt.figure(figsize=(style.WIDTH, 7.4), layout="constrained")
        axes = list(figure.subplot_mosaic("aa;bc;de", height_ratios=[3, 1.9, 1.5]).values())
    titles = [f"Density, n = {x.size:,}", "Lower tail", "Upper tail"]
    titles += ["SNP: information criteria", "SNP: cross-validation"]
    density, lower, upper, information, validation = panels(titles, axes)
    x = np.sort(x)
    _density(density, x, best, fit)
    _tail(lower, x, best, fit, upper=False)
    _tail(upper, x, best, fit, upper=True)
    for ax, names in ((information, ["bic", "aic"]), (validation, ["cvl", "cvh"])):
        chosen = {name: K for name, K in selection.selected_K.items() if name in names}
        for name in chosen:
            ax.plot(selection.curves[name], label=name.upper(), **look(name, marker=False))
        style.mark_choices(ax, chosen)
        ax.set_xlabel("K")
        ax.legend()
    return cast(Figure, density.get_figure(root=True))


def _density(ax: Axes, x: FloatArray, best: "DensityEstimate", fit: "SNPFit") -> None:
    continuous = x[~np.isin(x, list(best.atoms))]
    grid = style.grid_across(continuous)
    edges = _bins(continuous, grid[0], grid[-1], best.support())
    heights = np.histogram(continuous, edges)[0] / (x.size * np.diff(edges))
    beyond = np.count_nonzero((continuous < edges[0]) | (continuous > edges[-1]))
    label = f"data; {beyond:,} more in the tail panels" if beyond else "data"
    ax.stairs(heights, edges, fill=True, color="0.87", label=label)

    inside = np.unique(
        np.append(grid, best.ppf(np.linspace(0.01, 0.99, 300))).clip(*best.support())
    )
    inside = inside[(grid[0] <= inside) & (inside <= grid[-1])]
    curve, (low, high) = best.pdf(inside), best.band(inside)
    ax.plot(inside, curve, label="estimate", zorder=3, **LINE)
    ax.fill_between(inside, low, high, label="95% pointwise band", **BAND)
    ax.plot(grid, fit.pdf(grid), label=f"SNP, K = {fit.K}", **SNP_LINE)
    for value, mass in best.atoms.items():
        label = f"point mass of {100 * mass:.3g}% at {value:g}"
        ax.plot(value, 0, "^", color="black", markersize=5, clip_on=False, zorder=4, label=label)
    # Neither a pole nor the band at a sharp peak may flatten the rest.
    top = max(heights.max(), min(high.max(), 2 * curve.max(), 4 * heights.max()))
    ax.set(xlabel="x", ylabel="density", ylim=(0, HEADROOM * top))
    ax.legend(loc="upper center", ncols=3 if best.atoms else 4, handlelength=2)


def _tail(ax: Axes, x: FloatArray, best: "DensityEstimate", fit: "SNPFit", upper: bool) -> None:
    """The share of the mass beyond each point, on a log scale, from the median to the extreme."""
    ranks = np.unique(np.geomspace(1, x.size / 2, TAIL_POINTS).astype(int))
    points, shares = x[-ranks if upper else ranks - 1], (ranks - 0.5) / x.size
    levels = np.geomspace(0.25 / x.size, 0.5, 300)
    q = 1 - levels if upper else levels
    ax.plot(points, shares, "o", color="black", markersize=1.8, zorder=4)
    ax.plot(best.ppf(q), levels, **LINE)
    if x[0] > 0 and points.max() > LONG_TAIL * points.min():
        ax.set_xscale("log")
    ax.set(yscale="log", ylim=(levels[0], 0.6), ylabel="P(X > x)" if upper else "P(X ≤ x)")
    ax.set_xlim(ax.get_xlim())  # the points and the estimate set the range, and nothing else does
    ax.fill_betweenx(levels, *best.quantile_interval(q), **BAND)
    ax.plot(fit.ppf(q), levels, **SNP_LINE)
    ax.set_xlabel("x")
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=5)


def _bins(x: FloatArray, low: float, high: float, bounds: tuple[float, float]) -> FloatArray:
    """Edges a whole number of the data's steps apart, or else rounded data would alias."""
    values = np.unique(x)
    step = float(np.median(np.diff(values)))
    freedman_diaconis = 2 * np.ptp(np.quantile(values, [0.25, 0.75])) / x.size ** (1 / 3)
    wanted = min((high - low) / (3 * x.size**0.4), freedman_diaconis)
    width = step * max(1, round(max(wanted, (high - low) / MOST_BINS) / step))
    origin = x[x.size // 2] - step / 2
    if values.size > x.size / 2:  # no sliver of a bin is left at a bound
        origin = next((bound for bound in bounds if low <= bound <= high), origin)
    edges = origin + width * np.arange((low - origin) // width, (high - origin) // width + 2)
    return np.unique(edges.clip(*bounds))
