"""The change of scale, which lets any family fit skewed and heavy-tailed data.

y = asinh((x − centre) / width) is x itself when the width is large. When it is small, it draws in
both tails if the centre lies amid the data, and is a shifted logarithm if it lies at one end.
"""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.fitting.distribution import Distribution, Fit
from snpexp.fitting.nodes import Nodes

BITS = 36  # that a standardised value keeps; the rest would let a change of units show
SMALLEST = 1e-40  # in IQRs: a value below it counts as 0
NEAR_ZERO = 4.0  # in IQRs: data this near 0 are not shifted, which would blur those nearest to it
MAX_SPAN = 1e30  # in IQRs; the fits take powers of it
SCALE_PARAMETERS = 2  # of a bent scale: its centre and its width
ZOOMS = 5  # rounds of the search, each on a grid of a third of the last one's step
WIDEST = 3.0  # in spans of the sample; the scale is all but straight by then
FARTHEST = 230.0  # on the bent scale: 1e100 widths, which leaves room for the data's own units


@dataclass(frozen=True)
class Scale:
    """y = (x − centre) / width, or the asinh of that if the scale is ``bent``."""

    centre: float
    width: float
    bent: bool = False

    def forward(self, x: ArrayLike) -> FloatArray:
        with np.errstate(over="ignore"):
            z = (np.asarray(x, dtype=float) - self.centre) / self.width
        return np.arcsinh(z) if self.bent else z

    def inverse(self, y: ArrayLike) -> FloatArray:
        z = np.sinh(np.clip(y, -FARTHEST, FARTHEST)) if self.bent else np.asarray(y)
        return self.centre + self.width * z

    def log_slope(self, x: ArrayLike) -> FloatArray | float:
        """log dy/dx."""
        if not self.bent:
            return -math.log(self.width)
        return -np.log(np.hypot(np.asarray(x, dtype=float) - self.centre, self.width))

    def apply(self, nodes: Nodes) -> Nodes:
        return Nodes(self.forward(nodes.values), nodes.weights)

    def undo(self, fits: Iterable[Fit], nodes: Nodes, parameters: float = 0) -> list[Fit]:
        """``fits`` to ``apply(nodes)`` as fits to ``nodes``, with this many ``parameters`` more."""
        gain = float(np.sum(nodes.weights * self.log_slope(nodes.values)))
        return [
            Fit(Rescaled(fit.density, self), fit.loglik + gain, fit.parameters + parameters)
            for fit in fits
        ]


class Rescaled(Distribution):
    """The density of x, where ``inner`` is that of y on this ``scale``."""

    def __init__(self, inner: Distribution, scale: Scale) -> None:
        self.inner, self.scale = inner, scale

    @property
    def name(self) -> str:  # type: ignore[override]
        return f"{self.inner.name}, on the asinh scale" if self.scale.bent else self.inner.name

    def logpdf(self, x: ArrayLike) -> FloatArray:
        return self.inner.logpdf(self.scale.forward(x)) + self.scale.log_slope(x)

    def landmarks(self) -> FloatArray:
        marks = self.inner.landmarks()
        if self.scale.bent:  # no panel in a tail may span many powers of ten
            low, high = np.clip(marks[[0, -1]] / 2, -FARTHEST, FARTHEST)
            marks = np.append(marks, 2 * np.arange(np.ceil(low), high))
        return np.unique(self.scale.inverse(marks))

    def to_dict(self) -> dict[str, Any]:
        return {"form": "rescaled", "scale": asdict(self.scale), "inner": self.inner.to_dict()}


def standardise(x: FloatArray) -> tuple[Scale, Nodes]:
    """The straight scale on which the values lie near 0 with IQR 1, and the nodes on it."""
    lower, median, upper = np.quantile(np.unique(x), [0.25, 0.5, 0.75]).tolist()
    scale = Scale(median if abs(median) > NEAR_ZERO * (upper - lower) else 0.0, upper - lower)
    y = scale.forward(x)
    if not np.ptp(y) < MAX_SPAN:
        raise InputError(
            f"the data's range is over {MAX_SPAN:g} times their interquartile range: "
            "fit their logarithms instead"
        )
    fractions, powers = np.frexp(np.where(np.abs(y) < SMALLEST, 0, y))
    return scale, Nodes.of(np.ldexp(np.rint(fractions * 2.0**BITS), powers - BITS))


def normalising_scale(nodes: Nodes) -> Scale:
    """The bent scale on which a normal density fits best.

    The width is at least the spread of the few points nearest the centre. A narrower one would
    gain likelihood without limit, by a spike at one of them.
    """
    x, weights = nodes.values, nodes.weights / nodes.n
    outside = nodes.span * np.array([1, 0.3, 0.1, 0.01])
    ranks = np.geomspace(1, nodes.n / 2, 5)
    inside = nodes.ranked(np.r_[ranks, nodes.n + 1 - ranks[-2::-1]])
    stops = np.r_[x[0] - outside, inside, x[-1] + outside[::-1]]
    padded = np.pad(x, 2, mode="edge")
    spread = padded[4:] - padded[:-4]

    # The centre moves along `stops`, and the width from its least (0) to its greatest (1).
    place, breadth = np.arange(len(stops), dtype=float), np.linspace(0, 1, 7)
    for zoom in range(1, ZOOMS + 1):
        centres = np.interp(place, np.arange(len(stops)), stops)[:, None]
        least = np.interp(centres, x, spread)
        widths = least * (WIDEST * nodes.span / least) ** breadth.clip(0, 1)
        z = (x - centres[..., None]) / widths[..., None]
        root = np.sqrt(1 + z * z)
        y = np.copysign(np.log(np.abs(z) + root), z)
        variance = (y - (y @ weights)[..., None]) ** 2 @ weights
        cost = np.log(widths * np.sqrt(variance)) + np.log(root) @ weights
        row, column = np.unravel_index(np.argmin(cost.round(12)), cost.shape)
        steps = np.arange(-2, 3) / 3**zoom
        place, breadth = place[row] + steps, breadth[column] + steps / 6
    return Scale(float(centres[row, 0]), float(widths[row, column]), bent=True)


def bending_gain(nodes: Nodes, scale: Scale) -> float:
    """How much higher the log-likelihood of a normal fit is on ``scale``."""
    stretch = np.sum(nodes.weights * scale.log_slope(nodes.values))
    return float(stretch - nodes.n / 2 * math.log(scale.apply(nodes).variance / nodes.variance))


def gentle_scale(nodes: Nodes, centre: float) -> Scale:
    """The bent scale that is nearly straight across the half of the sample nearest ``centre``."""
    centre = min(max(centre, float(nodes.values[0])), float(nodes.values[-1]))
    distances = np.abs(nodes.values - centre)
    order = np.argsort(distances)
    half = np.searchsorted(nodes.weights[order].cumsum(), (nodes.n + 0.5) / 2)
    return Scale(centre, float(distances[order[max(int(half), 1)]]), bent=True)
