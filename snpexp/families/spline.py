"""Log-splines whose stiffest fit is normal, indexed by how many half waves they follow."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np

from snpexp import spline
from snpexp.densities.base import number
from snpexp.families.scaled import Leverages, ScaledFamily
from snpexp.fitting.distribution import Fit
from snpexp.fitting.nodes import Nodes
from snpexp.spline.density import LogSpline
from snpexp.spline.path import COARSE_WAVES, coarse_splines, fine_splines

ORDER = 3  # of the differences that are penalised
USUAL_WAVES = [0.5, 1, 1.5, 2, 3, 4, 5, 6.5, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64]
FEWEST_WAVES, MOST_WAVES = 0.35, 300


class SplineFamily(ScaledFamily):
    index = "waves"
    index_meaning = "half waves across the sample that the spline can follow"
    revision = spline.REVISION

    def indices(self, n: int, training: int) -> list[float]:
        return [float(waves) for waves in USUAL_WAVES if waves <= 2 * training**0.5]

    def check_index(self, value: float) -> None:
        number("waves", value, FEWEST_WAVES, MOST_WAVES)

    def fits(self, nodes: Nodes, indices: Sequence[float]) -> Iterator[tuple[Fit, Leverages]]:
        coarse, fine = coarse_splines(nodes), fine_splines(nodes)
        for waves in indices:
            splines = coarse if waves <= COARSE_WAVES else fine
            (fit,) = splines.path(ORDER, np.array([waves], dtype=float), splines.tails)
            yield fit, partial(splines.leverages, cast(LogSpline, fit.density), ORDER, waves)
