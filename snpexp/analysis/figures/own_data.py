"""The figure of a user's own data."""

import contextlib

import numpy as np
from matplotlib.figure import Figure

from snpexp.analysis.figures import style
from snpexp.analysis.figures.style import CURVES, AxesLike, panels, styled
from snpexp.arrays import FloatArray
from snpexp.kernel import KernelDensity, NoBandwidth, bandwidth
from snpexp.selection.choice import Selection
from snpexp.snp.fitted import SNPFit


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
        style.mark_choices(ax, chosen)
        ax.set_xlabel("K")
        ax.legend()

    grid, step = style.grid_across(x), np.median(np.diff(np.unique(x)))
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


def _bins(x: FloatArray, low: float, high: float, step: float) -> FloatArray:
    """Edges a whole number of ``step``s apart, or else rounded data would alias."""
    width = step * max(1, round((high - low) / min(3 * x.size**0.4, 150) / step))
    origin = np.sort(x)[x.size // 2] - step / 2
    return origin + width * np.arange((low - origin) // width, (high - origin) // width + 2)
