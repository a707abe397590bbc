"""The nodes that stand in for a sample at one degree, refined as roots are found."""

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.snp.compress import compress
from snpexp.snp.likelihood import in_every_lane
from snpexp.snp.moves import amplitudes, find_roots, pilot_amplitude

# Bounds for `compress`, in log-likelihood; a cell's real error is mostly far below its bound.
SCOUTING_ERROR = 2.0  # under 3, so that the points next to a root are never merged
FINE_ERROR = 0.02

# Single precision rounds a log-likelihood by about n / 10⁷, which must not hide a rival maximum.
MOST_POINTS_IN_SINGLE_PRECISION = 150_000
PILOT_BANDWIDTH = 0.2  # as a share of the finest ripple of P

MAX_ROUGHNESS = 4
USUAL_NODES, USUAL_NODES_PER_DEGREE = 60, 4  # for smooth data with no root among them
FEW_VALUES, FEW_VALUES_PER_DEGREE = 20, 3  # up to so many distinct values, P can follow each
MANY_REPEATS = 15  # of each value, on average


class Nodes:
    """``x`` holds the nodes, and ``data`` holds them with their weights as the kernels take them.

    ``pilot`` is the square root of a kernel estimate at the nodes. ``roughness``, from 1 to
    MAX_ROUGHNESS, says how many more maxima than usual the likelihood is likely to have.
    """

    def __init__(self, table: FloatArray, K: int, roots: list[FloatArray]) -> None:
        """Compress a ``table`` from ``tabulate``, finely around each of ``roots``."""
        self.table, self.K, self.n = table, K, table[2, -1]
        values = table[0]
        self.ripple = (values[-1] - values[0]) / (K + 4)  # about the finest that P can make
        # Roots are also likely at the edges of the data, and of any cluster in them.
        gaps = np.flatnonzero(values[1:] - values[:-1] > self.ripple / 2)
        edges = [-np.inf, values[0], values[-1], np.inf], values[gaps], values[gaps + 1]
        self.roots = np.sort(np.concatenate((*edges, *roots)))
        self._use(self._compressed(SCOUTING_ERROR))

    def find_roots(self, points: FloatArray) -> FloatArray:
        """About where the polynomials of ``points`` change sign among the nodes."""
        return find_roots(self.x, amplitudes(self.x, points))

    def refine(self, roots: FloatArray) -> bool:
        """Split the cells around ``roots``, and say whether there were any to split."""
        self.roots = np.sort(np.concatenate((self.roots, roots)))
        nodes = self._compressed(SCOUTING_ERROR)
        if nodes.shape[1] == self.x.size:
            return False
        self._use(nodes)
        return True

    def fine_data(self) -> FloatArray:
        """Like ``data``, but accurate enough to tell the best maxima apart."""
        return in_every_lane(self._compressed(FINE_ERROR))

    def _compressed(self, error: float) -> FloatArray:
        return compress(self.table, self.ripple, self.roots, error)

    def _use(self, nodes: FloatArray) -> None:
        precision = np.float32 if self.n <= MOST_POINTS_IN_SINGLE_PRECISION else np.float64
        self.x, self.data = nodes[0], in_every_lane(nodes, precision)
        self.pilot = pilot_amplitude(nodes, PILOT_BANDWIDTH * self.ripple)
        self.roughness = min(1 + max(self._crowding(), self._ties()), MAX_ROUGHNESS)

    def _crowding(self) -> int:
        """Many more nodes than usual mean roots among dense data, with many gaps to choose from."""
        return self.x.size // (USUAL_NODES + USUAL_NODES_PER_DEGREE * self.K)

    def _ties(self) -> int:
        """P can ripple in step with a few much repeated values, at high and narrow maxima."""
        distinct = self.table.shape[1]
        if distinct >= FEW_VALUES + FEW_VALUES_PER_DEGREE * self.K:
            return 0
        return int(self.n / distinct) // MANY_REPEATS
