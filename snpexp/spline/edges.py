"""How a log-spline ends on each side. An end is a fixed factor that multiplies exp(spline)."""

import math
from typing import Literal, NamedTuple

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.compiled import entry
from snpexp.fitting.nodes import Nodes

Kind = Literal["tail", "jump", "pole", "ramp", "curve"]

# Near an edge the density is this power of the distance from it.
POWERS: dict[Kind, float] = {"pole": -0.5, "jump": 0.0, "ramp": 1.0, "curve": 3.0}
TAIL_WIDTH = 1 / 3  # in spans of the sample


class End(NamedTuple):
    """One end of a density, on the left if ``side`` is −1 and on the right if it is 1.

    A ``tail`` is damped by a normal factor, of standard deviation ``gap``, from ``at`` outwards.
    A ``ramp`` or a ``curve`` falls to zero ``gap`` beyond ``at``. A ``jump`` or a ``pole`` is at an
    unknown place beyond ``at``, and the average over such places is exponential, with mean ``gap``.
    An end that is ``known`` stops at a bound of the support, which is no parameter of the fit.
    """

    kind: Kind
    side: int
    at: float
    gap: float
    known: bool = False

    @property
    def fades(self) -> bool:
        """Whether the density beyond ``at`` is an exponential, with the spline held still."""
        return self.kind in ("jump", "pole") and not self.known

    def add_log_factor(self, x: FloatArray, total: FloatArray) -> FloatArray:
        """Add the log of the factor at ``x`` to ``total``, and return that."""
        power = POWERS.get(self.kind, math.nan)
        _add(x.flatten(), self.side, self.at, self.gap, power, self.known, total.reshape(-1))
        return total

    def landmarks(self, span: float) -> FloatArray:
        """Points between which the factor is smooth, out to where it is negligible."""
        if self.kind == "tail":
            steps = np.array([0, 0.125, 0.25, 0.5, 1, 2, 4, 7, 12])
        elif POWERS[self.kind] > 0:
            steps = np.array([0, 0.25, 0.5, 0.75, 1])
        else:
            steps = np.array([0.0] if self.known else [0, 1, 4, 10, 20, 45])
        if self.kind == "pole":
            steps = np.append(steps, -(3 ** np.arange(math.log(span / self.gap, 3))))
        return self.at + self.side * self.gap * steps


@entry
def _add(
    x: FloatArray, side: int, at: float, gap: float, power: float, known: bool, total: FloatArray
) -> None:
    """The work of ``End.add_log_factor``. A tail's ``power`` is NaN."""
    for i in range(x.size):
        u = max((x[i] - at) * side / gap, -1e100)  # how many gaps outwards
        if math.isnan(power):
            value = -u * u / 2 if u > 0 else 0.0
        elif power > 0:
            value = power * math.log((1 - u) * gap) if u < 1 else -math.inf
        else:
            value = power * math.log((1 - min(u, 0.0)) * gap) if power else 0.0
            if u > 0:
                value -= math.inf if known else u
        total[i] += value


def likely_end(nodes: Nodes, kind: Kind, side: int) -> End:
    """The end of this ``kind`` whose gap holds about one point, to judge by the outermost ones."""
    at = float(nodes.values[0 if side < 0 else -1])
    if kind == "tail":
        return End(kind, side, at, TAIL_WIDTH * nodes.span)
    # The j-th point from an edge lies about j^(1 / (power + 1)) gaps from it.
    rank = max(min(2 * math.sqrt(nodes.n), nodes.n / 3), 2)
    inner = float(nodes.ranked(rank if side < 0 else nodes.n + 1 - rank))
    distance = max(abs(inner - at), abs(nodes.values[1 if side < 0 else -2] - at))
    return End(kind, side, at, float(distance / (rank ** (1 / (POWERS[kind] + 1)) - 1)))
