"""The scales and ticks of a study's figures."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from snpexp.analysis.figures.style import degree_axis, inches_across
from snpexp.arrays import FloatArray

MOST_TICKS = 4  # that stay apart under a small panel
CHARACTER_WIDTH = 0.075  # inches, for a digit beside an axis


def value_axis(ax: Axes, which: str, values: ArrayLike, log: bool | None = None) -> None:
    """A scale for ``values`` with plain numbers: logarithmic if they allow it and spread widely."""
    axis = ax.xaxis if which == "x" else ax.yaxis
    finite = np.ravel(values)[np.isfinite(np.ravel(values))]
    if not finite.size:
        axis.set_ticks([])
        return
    axis.set_major_locator(MaxNLocator(MOST_TICKS, steps=[1, 2, 5, 10]))
    if finite.min() > 0 and (finite.max() > 4 * finite.min() if log is None else log):
        ax.set(**{f"{which}scale": "log"})
        low, high = axis.get_view_interval()
        steps = [1] if high > 100 * low else [1, 3] if high > 12 * low else [1, 2, 5]
        if high > 5 * low:
            axis.set_major_locator(LogLocator(subs=steps, numticks=MOST_TICKS + 2))
        else:
            axis.set_major_locator(MaxNLocator(MOST_TICKS, steps=[1, 2, 5, 10]))
        axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:,g}")


def through_zero(ax: Axes, smallest: float) -> None:
    """A vertical scale that is logarithmic above ``smallest``, and has room for zero and below."""
    ax.set_yscale("symlog", linthresh=smallest, linscale=0.5)
    low, high = ax.get_ylim()
    steps = [1] if high > 40 * smallest else [1, 3] if high > 8 * smallest else [1, 2, 5]
    powers = range(math.floor(math.log10(smallest)) - 1, math.ceil(math.log10(max(high, -low))))
    sizes = [step * 10.0**power for power in powers for step in steps]
    ticks = [0, *(sign * size for size in sizes if size > 0.4 * smallest for sign in (1, -1))]
    ax.set_yticks(sorted(tick for tick in ticks if low <= tick <= high))
    ax.yaxis.set_major_formatter("{x:,g}")
    ax.yaxis.set_minor_locator(NullLocator())


def index_places(values: ArrayLike) -> FloatArray:
    """Where to draw an index: at its values if it counts in ones, and else evenly, in its order."""
    index = np.asarray(values, dtype=float)
    counts = (np.diff(index) == 1).all() and index[0] % 1 == 0
    return index if counts else np.arange(index.size, dtype=float)


def index_axis(axis: Axis, values: ArrayLike) -> None:
    """Ticks for an index that is drawn at its ``index_places``."""
    labels = dict(zip(index_places(values).tolist(), np.asarray(values).tolist(), strict=True))
    degree_axis(axis)
    if list(labels) != list(labels.values()):
        axis.set_major_formatter(lambda place, _: f"{labels[place]:.4g}" if place in labels else "")


def factor_axis(ax: Axes, places: ArrayLike, labels: Sequence[str]) -> None:
    """Horizontal ticks at the study's own values of a factor: the ends, and those that fit."""
    axis, inches = ax.xaxis, inches_across(ax)
    at = axis.get_transform().transform(np.array([*ax.get_xlim(), *np.ravel(places)], dtype=float))
    at = inches * (at[2:] - at[0]) / (at[1] - at[0])

    def apart(one: int, other: int) -> bool:
        characters = (len(labels[one]) + len(labels[other])) / 2 + 1
        return bool(abs(at[one] - at[other]) >= CHARACTER_WIDTH * characters)

    kept = [0]
    for place in (at.size - 1, *range(1, at.size - 1)):
        if all(apart(place, other) for other in kept):
            kept.append(place)
    kept.sort()
    axis.set_ticks(np.asarray(places)[kept], [labels[place] for place in kept])
    axis.set_minor_locator(NullLocator())


def side_by_side(x: FloatArray, count: int, log: bool) -> FloatArray:
    """``count`` copies of ``x``, each a little to the right of the last, for bars to stay apart."""
    scale = np.log(x) if log else x
    gaps = np.diff(scale, prepend=-np.inf, append=np.inf)
    step = np.minimum(0.02 * np.ptp(scale), 0.8 * np.minimum(gaps[:-1], gaps[1:]) / count)
    shifted = scale + step * (np.arange(count)[:, None] - (count - 1) / 2)
    return np.exp(shifted) if log else shifted
