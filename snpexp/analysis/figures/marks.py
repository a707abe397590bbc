"""How one panel shows a summary: as lines, as a row for each estimator, or as boxes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from snpexp.analysis.figures import scales, style
from snpexp.analysis.figures.looks import GREY, Look

NARROW_PANEL = 1.2  # inches; on less, lines and markers are drawn finer


def lines(
    ax: Axes,
    summary: xr.Dataset,
    names: Mapping[str, str],
    every_look: Mapping[str, Look],
    log: bool | None = None,
) -> None:
    """A line for each label in ``names``, the first dimension of ``summary``, along its second."""
    against = summary.estimate.dims[1]
    x = summary[against].values.astype(float)
    log_x = x[0] > 0 and (against == "n" or x[-1] > 15 * x[0])
    places = scales.side_by_side(x, len(names), log_x) if np.ptp(x) else [x] * len(names)
    values, errors = summary.estimate.values, 2 * summary.se.fillna(0).values
    infinite = [label for label, row in zip(names, values, strict=True) if np.isinf(row).any()]
    for label, at, means, bars in zip(names, places, values, errors, strict=True):
        look, known = every_look[label], ~np.isnan(means)
        if style.inches_across(ax) < NARROW_PANEL:
            look = look | {"markersize": 2.2, "linewidth": 0.6}
        finite = np.where(np.isinf(means), np.nan, means)
        ax.errorbar(at[known], finite[known], bars[known], label=names[label], **look)
        for place in at[np.isinf(means)]:
            corner = (place, 1 - 0.06 * infinite.index(label))
            _infinity(ax, corner, ("data", "axes fraction"), look, ha="center", va="top")
    ax.update_datalim([(np.min(places), 1), (np.max(places), 1)], updatey=False)
    ax.set_xscale("log" if log_x else "linear")
    ax.autoscale_view()
    ticks = [f"{100 * v:.3g}%" if against == "holdout" else f"{v:,.7g}" for v in x]
    scales.factor_axis(ax, x, ticks)
    scales.value_axis(ax, "y", values, log)


def _infinity(ax: Axes, place: Any, coordinates: Any, look: Look, **alignment: Any) -> None:
    """An infinite value, as its sign at the edge of the panel."""
    ax.annotate("∞", place, xycoords=coordinates, color=look["color"], fontsize=9, **alignment)


def rows(
    ax: Axes, summary: xr.Dataset, names: Mapping[str, str], every_look: Mapping[str, Look]
) -> None:
    """A point with its error bar for each label in ``names``, one above the other."""
    bars = 2 * summary.se.fillna(0).values
    for row, (label, mean, bar) in enumerate(
        zip(names, summary.estimate.values, bars, strict=True)
    ):
        look: Look = {**every_look[label], "linestyle": "none"}
        if np.isinf(mean):
            _infinity(ax, (1, row), ("axes fraction", "data"), look, ha="right", va="center")
        elif not np.isnan(mean):
            ax.errorbar(mean, row, xerr=bar, **look)
    name_rows(ax, list(names.values()))
    scales.value_axis(ax, "x", summary.estimate.values)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Names beside the panels at the left edge; ticks are costly, and the others need none."""
    place = ax.get_subplotspec()
    if place is None or place.is_first_col() or not ax.figure.get_constrained_layout():
        ax.set_yticks(range(len(names)), names)
    else:
        ax.set_yticks([])
    ax.set_ylim(len(names) - 0.4, -0.6)


def boxes(ax: Axes, quantiles: np.ndarray, row_looks: Sequence[Look]) -> None:
    """A box in each row, from five ``quantiles`` with shape (quantile, row)."""
    places, colours = np.arange(len(row_looks)), [look["color"] for look in row_looks]
    edge = 1.5 * np.max(quantiles, where=np.isfinite(quantiles), initial=1)
    least, lower, median, upper, most = np.minimum(quantiles, edge)
    ax.axvline(1, color=GREY, linewidth=0.6, zorder=0)
    ax.hlines(places, least, most, colours, linewidth=0.8)
    ax.hlines(places, lower, upper, colours, linewidth=5)
    ax.plot(median, places, "o", color="white", markeredgecolor="black", markeredgewidth=0.6)
    for row in places[np.isinf(quantiles[-1])]:
        _infinity(ax, (1, row), ("axes fraction", "data"), row_looks[row], ha="left", va="center")
    scales.value_axis(ax, "x", np.minimum(quantiles, edge), log=True)
