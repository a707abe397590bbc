"""One style for all figures: type, panels, labels and files."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any, cast

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from snpexp.analysis.datasets import Labelled
from snpexp.analysis.figures.looks import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION, look
from snpexp.analysis.names import ESTIMATORS
from snpexp.analysis.results import Results
from snpexp.arrays import FloatArray
from snpexp.errors import InputError

AxesLike = Axes | Iterable[Axes] | None

WIDTH = 7.0  # inches: the text width of a journal page
PANEL_HEIGHT = 2.1
MANY_PANELS = 12  # more are drawn small, five abreast, so that thirty fit on a page
LINE_CHARACTERS = 115  # that fit across the width; in a legend, a key and its gap take eleven

# The MSE curve has the look of the oracle, which is its minimum.
CURVES = {
    "mse": look("oracle", marker=False),
    "cvl": look("cvl", marker=False),
    "cvh": look("cvh", marker=False),
}

SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,  # or else each drawing searches for a free place
    "figure.labelsize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
}


@contextmanager
def _settings() -> Iterator[None]:
    """Put back only what was changed here.

    The first figure starts the backend, and a notebook's then turns on the showing of plots.
    ``rc_context`` would turn that off again.
    """
    before = {key: plt.rcParams[key] for key in SETTINGS}
    plt.rcParams.update(SETTINGS)
    try:
        yield
    finally:
        plt.rcParams.update(before)


styled = _settings()  # a decorator


def series(position: int) -> dict[str, Any]:
    """The colour, dashes and marker of one of several lines that are not estimators."""
    colours, dashes = ["black", BLUE, VERMILION, GREEN, ORANGE, PURPLE], ["-", "-.", "--", ":"]
    return {
        "color": colours[position % 6],
        "linestyle": dashes[position % 4],
        "marker": "os^Dv<>PX*h"[position % 11],
    }


def text(label: object) -> str:
    """A user's label, kept from being read as mathematics, or as one to leave out of a legend."""
    plain = str(label).replace("$", r"\$")
    return f" {plain}" if plain.startswith("_") else plain


def facets(
    results: Results, values: Labelled, within: Sequence[str], lead: str = ""
) -> list[tuple[str, Labelled]]:
    """A title and a part of ``values`` for each panel, which shows the dimensions ``within``."""
    dims: list[str] = [str(dim) for dim in values.dims if dim not in within]
    dims.sort(key=lambda dim: (dim != "density", dim != "rule", dim != "n"))
    found = []
    for places in product(*(range(values.sizes[dim]) for dim in dims)):
        part: Labelled = values.isel(dict(zip(dims, places, strict=True)))
        words = [lead, *(results.name(dim, part[dim].item()) for dim in dims)]
        found.append((", ".join(filter(None, words)), part))
    return found


def panels(
    titles: Sequence[str],
    axes: AxesLike,
    columns: int = 3,
    height: float = PANEL_HEIGHT,
    small_height: float = 1.4,
) -> list[Axes]:
    """One titled panel for each of ``titles``: the caller's ``axes``, or a new grid."""
    if not titles:
        raise InputError("there is nothing to draw: no finished sample has these results")
    if axes is None:
        return _grid_of_panels(titles, columns, height, small_height)
    given = list(np.ravel(np.array(axes, dtype=object)))
    if len(given) < len(titles):
        raise InputError(f"this figure needs {len(titles)} axes, not {len(given)}")
    for ax, title in zip(given, titles, strict=False):
        ax.set_title(text(title))
    return given[: len(titles)]


def _grid_of_panels(
    titles: Sequence[str], columns: int, height: float, small_height: float
) -> list[Axes]:
    if small := len(titles) > MANY_PANELS:
        columns, height = 5, small_height
    columns = 2 if len(titles) == 4 and columns == 3 else min(columns, len(titles))
    rows = math.ceil(len(titles) / columns)
    figure = plt.figure(figsize=(WIDTH, max(rows * height, 2.6) + 0.4), layout="constrained")
    parts = [title.split(", ") for title in titles]
    common = [part for part in parts[0] if small and all(part in others for others in parts)]
    if common:
        figure.suptitle(text(", ".join(common)), fontsize=8.5)
    grid, axes = figure.add_gridspec(rows, columns), []
    for place, own in enumerate(parts):
        title = _wrapped([part for part in own if part not in common], columns, small)
        axes.append(ax := figure.add_subplot(grid[place]))
        ax.set_title(text(title), fontsize=7 if small else 8.5, pad=3 if small else 6)
        if small:
            ax.tick_params(labelsize=6, length=2, pad=1.5)
    return axes


def _wrapped(parts: Sequence[str], columns: int, small: bool) -> str:
    """A title in lines that fit its panel, broken between its ``parts`` where that is enough."""
    width = (LINE_CHARACTERS if small else LINE_CHARACTERS - 15) // columns - (3 if small else 5)
    unbroken = (part.replace(" ", "\xa0") if len(part) < width else part for part in parts)
    return textwrap.fill(", ".join(unbroken), width).replace("\xa0", " ")


def inches_across(ax: Axes) -> float:
    """About how wide the panel is, before its figure is laid out."""
    return float(ax.bbox.width / ax.figure.dpi)


def finish(axes: Sequence[Axes], xlabel: str, ylabel: str, shared: str = "") -> Figure:
    """Label the panels at the edges, and give them one legend.

    ``shared`` has "x", "y" or both, if that axis is the same in all panels: only those at the edge
    then number it.
    """
    figure = cast(Figure, axes[0].get_figure(root=True))
    ylabel = textwrap.fill(ylabel, 18 if len(axes) > MANY_PANELS else 30)  # a panel's height
    places = [tuple(ax.get_position(original=True).min) for ax in axes]
    for ax, (x, y) in zip(axes, places, strict=True):
        lowest = not any(left == x and bottom < y for left, bottom in places)
        leftmost = not any(bottom == y and left < x for left, bottom in places)
        for which, axis, label, outer in (
            ("x", ax.xaxis, xlabel, lowest),
            ("y", ax.yaxis, ylabel, leftmost),
        ):
            if outer and label:
                axis.set_label_text(label)
            if not outer and which in shared:
                if len(axes) > MANY_PANELS:
                    axis.set_ticks([])  # ticks are the greater part of the cost of a small panel
                axis.set_tick_params(label1On=False)
                axis.set_label_coords(0, 0)  # or else each drawing finds a place for no label
    _legend(figure, axes)
    return figure


def _legend(figure: Figure, axes: Sequence[Axes]) -> None:
    lines = {
        label: handle
        for ax in axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    if lines and figure.get_constrained_layout() and len(figure.axes) == len(axes):
        if sum(len(label) + 11 for label in lines) <= LINE_CHARACTERS:
            rows = 1
        else:
            rows = math.ceil(len(lines) / max(1, LINE_CHARACTERS // (max(map(len, lines)) + 11)))
        columns = math.ceil(len(lines) / rows)
        figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns)
        figure.set_figheight(figure.get_figheight() + 0.17 * (rows - 1))
    elif lines:
        axes[0].legend(lines.values(), lines)


def degree_axis(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))


def grid_across(x: FloatArray) -> FloatArray:
    """Points across ``x``, with a margin, but not as far as its outliers."""
    ordered = np.sort(x)
    low, high = ordered[x.size // 100 + 1], ordered[-2 - x.size // 100]
    low, high = max(ordered[0], low - (high - low) / 3), min(ordered[-1], high + (high - low) / 3)
    margin = (high - low or np.ptp(x)) / 15
    return np.linspace(low - margin, high + margin, 1000)


def mark_choices(ax: Axes, chosen: Mapping[str, float]) -> None:
    """A vertical line at each rule's choice, labelled at heights that keep neighbours apart."""
    low, high = ax.get_xlim()
    for level, place in enumerate(sorted(set(chosen.values()))):
        right = (high + low) / 2 < place
        ax.axvline(place, color=GREY, alpha=0.6, linewidth=0.6, zorder=0)
        ax.annotate(
            ", ".join(text(ESTIMATORS.get(rule, rule)) for rule in chosen if chosen[rule] == place),
            (place, 1),
            xycoords=("data", "axes fraction"),
            xytext=(-2 if right else 2, -2 - 9 * level),
            textcoords="offset points",
            ha="right" if right else "left",
            va="top",
            fontsize=7 if inches_across(ax) > 1.5 else 5.5,
            in_layout=False,
        )
    degree_axis(ax.xaxis)


@styled
def save(figure: Figure, *paths: str | Path) -> None:
    """Write ``figure`` to each path, in the format of its suffix, and close it.

    Parameters
    ----------
    figure
        Any Matplotlib figure.
    *paths
        The files to write.

    Examples
    --------
    >>> save(regret(cube), "regret.pdf", "regret.png")
    """
    try:
        if engine := figure.get_layout_engine():  # laying out is much of the work: do it once
            figure.set_dpi(200)
            engine.execute(figure)
            figure.set_layout_engine(None)
        for path in paths:
            figure.savefig(path, dpi=200)
    finally:
        plt.close(figure)
