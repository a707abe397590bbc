"""Histograms with equal bins over the range of the points, indexed by the number of bins."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.densities.base import Density, Size
from snpexp.errors import whole_number
from snpexp.families.base import Context, Family, Fit
from snpexp.quadrature.outline import Outline
from snpexp.quadrature.panels import ORDER, Piecewise

# Every number up to 16, and then four for each doubling up to 512: the loss is flat out there.
USUAL_BINS = [*range(1, 16), *(round(16 * 2 ** (step / 4)) for step in range(21))]
MOST_BINS = 10_000


class Histogram(Density):
    """The histogram of the sorted points ``x``. The last bin holds its upper edge too."""

    name = "histogram"

    def __init__(self, x: FloatArray, bins: int) -> None:
        self.parameters = {"bins": bins}
        self.edges = np.linspace(x[0], x[-1], bins + 1)
        self.counts = np.diff(np.append(np.searchsorted(x, self.edges[:-1]), x.size))
        self.heights = self.counts / (x.size * (x[-1] - x[0]) / bins)

    def pdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        outside = (x < self.edges[0]) | (x > self.edges[-1])
        return np.where(outside, 0, self.heights[np.searchsorted(self.edges[1:-1], x, "right")])[()]

    def logpdf(self, x: ArrayLike) -> FloatArray:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        chosen = rng.choice(self.counts.size, size, p=self.counts / self.counts.sum())
        return rng.uniform(self.edges[chosen], self.edges[chosen + 1])

    def _outline(self) -> Outline:
        return Outline(Piecewise(self.edges, np.repeat(self.heights[:, None], ORDER, axis=1)))


class HistogramFamily(Family):
    index = "bins"
    index_meaning = "number of bins"

    def indices(self, n: int, training: int) -> list[int]:
        return [bins for bins in USUAL_BINS if bins <= training]

    def check_index(self, value: float) -> None:
        whole_number("bins", value, 1, MOST_BINS)

    def path(self, x: FloatArray, indices: Sequence[int], context: Context) -> Iterator[Fit]:
        x = np.sort(x)
        for bins in indices:
            histogram = Histogram(x, bins)
            yield Fit(histogram, bins - 1, leave_one_out=partial(_leave_one_out, histogram, x))


def _leave_one_out(histogram: Histogram, x: FloatArray) -> float:
    """Exact: an inner point leaves the bins as they are, and a lone extreme falls outside them."""
    others = histogram.counts - 1
    total = histogram.counts @ others - (x[0] < x[1]) * others[0] - (x[-1] > x[-2]) * others[-1]
    width = (x[-1] - x[0]) / others.size
    return float(total / (x.size * (x.size - 1) * width))
