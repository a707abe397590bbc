"""The logarithm of a density, continued where the density underflows.

A pdf that returns 0 has either reached the end of its support or run out of floats, and the
Kullback–Leibler loss is infinite only in the first case. The last value before the 0 tells which.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.quadrature.bisection import boundary
from snpexp.quadrature.outline import GROWTH, Outline
from snpexp.quadrature.panels import Function, nodes
from snpexp.quadrature.tails import Tail, tail_through

BELOW_FLOATS = -760.0  # no float has so low a logarithm
SUBNORMAL = -600.0  # below this, a factor of the density may already have lost digits
FADED = -200.0  # a formula with a square in it overflows when the density is near exp(−355)
LEVELS = np.array([1.0, 0.9, 0.8, 0.7])  # shares of the last sound logarithm, where a tail is seen
PROBES = 100  # at growing distances beyond each end of the table


@dataclass(frozen=True, eq=False)
class ContinuedLog:
    """``log``, with each tail that underflows replaced by the curve on which it was last seen."""

    log: Function
    outline: Callable[[], Outline]  # asked for only when a value underflows

    def __call__(self, x: FloatArray) -> FloatArray:
        values = self.log(x)
        lost = np.flatnonzero((values < SUBNORMAL) & np.isfinite(x))
        if lost.size:
            continued = np.full(lost.size, -np.inf)
            for tail in self._tails:  # a gap between two peaks has a tail from each
                covered = (tail.low < x[lost]) & (x[lost] < tail.high)
                if covered.any():
                    continued[covered] = np.logaddexp(continued[covered], tail(x[lost[covered]]))
            values[lost] = np.where(continued > -np.inf, continued, values[lost])
        return values

    @cached_property
    def _tails(self) -> list[Tail]:
        edges = self.outline().table.edges
        beyond = np.ptp(edges) * GROWTH ** np.arange(PROBES)
        inside = nodes(edges[:-1], edges[1:]).ravel()
        points = np.concatenate([edges[0] - beyond[::-1], inside, edges[-1] + beyond])
        logs = self.log(points)
        # Each gap lies between two sound points, or runs from one to infinity.
        sound = np.concatenate([[-1], np.flatnonzero(logs > FADED * LEVELS[-1]), [points.size]])
        ends = np.concatenate([points, [np.inf, -np.inf]])
        brackets = []
        for gap in np.flatnonzero(np.diff(sound) > 1):
            before, after = sound[gap], sound[gap + 1]
            zeros = before + 1 + np.flatnonzero(logs[before + 1 : after] < BELOW_FLOATS)
            if zeros.size:
                brackets += [(ends[before], points[zeros[0]], ends[after])]
                brackets += [(ends[after], points[zeros[-1]], ends[before])]
        start, zero, stop = np.reshape([b for b in brackets if np.isfinite(b[0])], (-1, 3)).T

        last, first_lost = boundary(lambda x: self.log(x) > BELOW_FLOATS, start, zero)
        underflows = (self.log(last) < FADED) & (self.log(first_lost) == -np.inf)
        start, last, stop = start[underflows], last[underflows], stop[underflows]
        levels = np.outer(np.maximum(self.log(last), SUBNORMAL), LEVELS).ravel()
        pairs = np.repeat([start, last], LEVELS.size, axis=1)
        x = boundary(lambda x: self.log(x) > levels, *pairs)[0]
        seen = zip(
            x.reshape(-1, LEVELS.size), self.log(x).reshape(-1, LEVELS.size), stop, strict=True
        )
        peak = logs[np.isfinite(logs)].max()
        return [
            tail_through(at, heights, end, peak) for at, heights, end in seen if np.diff(at).all()
        ]
