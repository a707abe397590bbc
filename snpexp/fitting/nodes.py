"""A sample as a few weighted nodes, so that the cost of a fit hardly depends on n."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, IntArray

CELLS = 9.5  # times the cube root of n: a smooth density's log-likelihood is then right to 0.1
GAP_POWER = 0.4  # 0 would give the cells equal counts, and 1 equal widths
LEAST_GAP = 1e-13  # between nodes, relative to their size; rounding can bring two closer
EVEN_SHARE = 0.2  # more cells, by count alone, so that none near a pole holds much of the sample
END_GROWTH = 1.4  # of the cells' counts from each end inwards, where edges are judged


@dataclass(frozen=True, eq=False)
class Nodes:
    """Increasing ``values``, each of which stands for ``weights`` points of a sample."""

    values: FloatArray
    weights: FloatArray

    @classmethod
    def of(cls, x: FloatArray) -> "Nodes":
        """The sample ``x`` itself if it is small, and else two nodes for each cell of neighbours.

        The two match the cell's count and its first three moments, and the extremes are kept.
        """
        values, counts = np.unique(x, return_counts=True)
        cells = round(CELLS * x.size ** (1 / 3))
        if values.size <= 3.5 * cells:
            return cls(values, counts.astype(float))
        return cls(*_two_a_cell(values, counts.astype(float), _cell_starts(values, cells)))

    @cached_property
    def n(self) -> float:
        return round(float(self.weights.sum()), 4)

    @property
    def span(self) -> float:
        return float(self.values[-1] - self.values[0])

    @cached_property
    def mean(self) -> float:
        return float(self.weights @ self.values / self.n)

    @cached_property
    def variance(self) -> float:
        return float(self.weights @ (self.values - self.mean) ** 2 / self.n)

    def enclose(self, bounds: tuple[float, float]) -> tuple[float, float]:
        """``bounds``, moved outwards if rounding has carried a node past one."""
        return min(bounds[0], float(self.values[0])), max(bounds[1], float(self.values[-1]))

    def ranked(self, rank: ArrayLike) -> FloatArray:
        """The value of each ``rank``, from 1 for the least to n for the greatest."""
        return np.interp(np.asarray(rank, dtype=float), self._ranks, self.values)

    def quantile(self, q: ArrayLike) -> FloatArray:
        return self.ranked(np.multiply(q, self.n) + 0.5)

    @cached_property
    def _ranks(self) -> FloatArray:
        return np.cumsum(self.weights) - self.weights / 2 + 0.5


def _cell_starts(values: FloatArray, cells: int) -> IntArray:
    """Where each cell begins. Cells are narrow in the body, and hold few points in the tails."""
    steps = np.diff(values) ** GAP_POWER
    while steps.max() > 2 * (one_cell := steps.sum() / cells):
        steps = np.minimum(steps, 1.5 * one_cell)  # a wide gap ends a cell, and takes no more
    steps = steps / one_cell + EVEN_SHARE * cells / steps.size
    cell = np.floor(np.append(0, np.cumsum(steps)) + 1 / np.pi)  # no round sum lies on a border
    count = np.log(values.size / cells) / np.log(END_GROWTH)
    ends = np.cumsum(END_GROWTH ** np.arange(count)).astype(int)
    return np.unique(np.r_[np.flatnonzero(np.diff(cell, prepend=-1)), ends, values.size - ends])


def _two_a_cell(
    values: FloatArray, counts: FloatArray, starts: IntArray
) -> tuple[FloatArray, FloatArray]:
    """The two-point Gauss rule of each cell, or its one value."""
    sizes = np.diff(starts, append=values.size)
    total = np.add.reduceat(counts, starts)
    first, several = values[starts], sizes > 1
    width = np.where(several, values[starts + sizes - 1] - first, 1)
    along = (values - np.repeat(first, sizes)) / np.repeat(width, sizes)
    mean = np.add.reduceat(counts * along, starts) / total
    along -= np.repeat(mean, sizes)
    variance = np.add.reduceat(counts * along * along, starts) / total
    third = np.add.reduceat(counts * along * along * along, starts) / total
    centre = third / np.where(several, 2 * variance, 1)
    reach = np.sqrt(centre**2 + variance)
    lower_share = np.where(several, (1 + centre / np.where(several, reach, 1)) / 2, 1)
    nodes = first[:, None] + width[:, None] * ((mean + centre)[:, None] + np.outer(reach, [-1, 1]))
    weights = total[:, None] * np.column_stack([lower_share, 1 - lower_share])
    nodes, weights = nodes[weights > 0], weights[weights > 0]
    apart = np.flatnonzero(np.diff(nodes, prepend=-np.inf) > LEAST_GAP * np.abs(nodes))
    return nodes[apart], np.add.reduceat(weights, apart)
