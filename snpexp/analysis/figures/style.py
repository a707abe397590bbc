"""One look for all figures. No series differs from another by its colour alone."""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from snpexp.arrays import FloatArray
from snpexp.errors import InputError

AxesLike = Axes | Iterable[Axes] | None

WIDTH = 7.0  # inches: the text width of a journal page
PANEL_HEIGHT = 2.1
LEGEND_CHARACTERS = 115  # that fit across the width; a line's key and its gap take eleven

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, GREY = (
    "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#666666"
)  # fmt: skip
CURVES: dict[str, dict[str, Any]] = {
    "mse": {"color": "black", "linestyle": "-"},
    "cvl": {"color": VERMILION, "linestyle": "--"},
    "cvh": {"color": BLUE, "linestyle": "-."},
}

styled: Any = plt.rc_context(
    {
        "font.size": 8,
        "axes.titlesize": 8.5,
        "figure.labelsize": 8.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.linewidth": 0.6,
        "lines.linewidth": 1.1,
        "lines.markersize": 3.5,
        "legend.frameon": False,
        "legend.handlelength": 3,
    }
)


def series(position: int) -> dict[str, Any]:
    """The colour, dashes and marker of one of several lines."""
    colours, dashes = ["black", BLUE, VERMILION, GREEN, ORANGE, PURPLE], ["-", "-.", "--", ":"]
    return {
        "color": colours[position % 6],
        "linestyle": dashes[position % 4],
        "marker": "os^Dv<>PX*h"[position % 11],
    }


def text(label: object) -> str:
    """A user's label, kept from being read as mathematics."""
    return str(label).replace("$", r"\$")


def panels(
    titles: Sequence[str], axes: AxesLike, columns: int = 3, height: float = PANEL_HEIGHT
) -> list[Axes]:
    """One titled panel for each of ``titles``: the caller's ``axes``, or a new grid."""
    if not titles:
        raise InputError("there is nothing to draw: no sample with these results is finished")
    if axes is None:
        columns = 2 if len(titles) == 4 and columns == 3 else min(columns, len(titles))
        rows = math.ceil(len(titles) / columns)
        size = (WIDTH, max(rows * height, 2.6) + 0.4)
        figure = plt.figure(figsize=size, layout="constrained")
        axes = [figure.add_subplot(rows, columns, i + 1) for i in range(len(titles))]
    given = list(np.ravel(np.array(axes, dtype=object)))
    if len(given) < len(titles):
        raise InputError(f"this figure needs {len(titles)} axes, not {len(given)}")
    for ax, title in zip(given, titles, strict=False):
        ax.set_title(text(title))
    return given[: len(titles)]


def finish(axes: Sequence[Axes], xlabel: str, ylabel: str) -> Figure:
    """Label the panels at the edges, and give them one legend."""
    figure = cast(Figure, axes[0].get_figure(root=True))
    places = [ax.get_position().min for ax in axes]
    for ax, (x, y) in zip(axes, places, strict=True):
        if xlabel and not any(left == x and bottom < y for left, bottom in places):
            ax.set_xlabel(xlabel)
        if ylabel and not any(bottom == y and left < x for left, bottom in places):
            ax.set_ylabel(ylabel)
    lines = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if lines and figure.get_constrained_layout() and len(figure.axes) == len(axes):
        columns = max(1, LEGEND_CHARACTERS * len(lines) // sum(len(label) + 11 for label in lines))
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns)
    elif lines:
        axes[0].legend(lines.values(), lines)
    return figure


def degree_axis(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 4, 5, 10], min_n_ticks=1))


def size_axis(ax: Axes, sizes: Sequence[int]) -> None:
    """A logarithmic axis of n, with ticks at the study's own sizes."""
    ticks = sizes[:: math.ceil(len(sizes) / 4)]
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{n:,}" for n in ticks])
    ax.xaxis.set_minor_locator(NullLocator())


def grid_across(x: FloatArray) -> FloatArray:
    """Points across ``x``, with a margin, but not as far as its outliers."""
    ordered = np.sort(x)
    low, high = ordered[x.size // 100 + 1], ordered[-2 - x.size // 100]
    low, high = max(ordered[0], low - (high - low) / 3), min(ordered[-1], high + (high - low) / 3)
    margin = (high - low or np.ptp(x)) / 15
    return np.linspace(low - margin, high + margin, 1000)


def mark_choices(ax: Axes, chosen: Mapping[str, float]) -> None:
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
    degree_axis(ax.xaxis)


def save(figure: Figure, *paths: str | Path) -> None:
    """Write ``figure`` to each path, in the format of its suffix, and close it."""
    with plt.rc_context({"pdf.fonttype": 42}):  # journals refuse Type 3 fonts
        if engine := figure.get_layout_engine():  # laying out is half of the work: do it once
            engine.execute(figure)
            figure.set_layout_engine(None)
        for path in paths:
            figure.savefig(path, dpi=200)
    plt.close(figure)
