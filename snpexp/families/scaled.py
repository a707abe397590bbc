"""What the mixture and spline families share: the nodes, the change of scale and the fast CVL."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.families.base import Context, Family, Fit
from snpexp.fitting import distribution
from snpexp.fitting.nodes import Nodes
from snpexp.fitting.scale import SCALE_PARAMETERS, Rescaled, normalising_scale, standardise

Leverages = Callable[[], FloatArray]


@dataclass(frozen=True)
class ScaledFamily(Family):
    """A family that is fitted in standard units, or with ``asinh`` on the normalising scale."""

    asinh: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.asinh, bool):
            raise InputError(f"asinh must be true or false, not {self.asinh!r}")

    @abstractmethod
    def fits(
        self, nodes: Nodes, indices: Sequence[Any]
    ) -> Iterator[tuple[distribution.Fit, Leverages]]:
        """The fit at each index, with a function that gives each node's leverage on it."""

    def path(self, x: FloatArray, indices: Sequence[Any], context: Context) -> Iterator[Fit]:
        standard, nodes = standardise(x)
        bent = normalising_scale(nodes) if self.asinh else None
        for fit, leverages in self.fits(bent.apply(nodes) if bent else nodes, indices):
            (found,) = bent.undo([fit], nodes, SCALE_PARAMETERS) if bent else [fit]
            leave_one_out = partial(_leave_one_out, found.density, nodes, leverages, standard.width)
            yield Fit(
                Rescaled(found.density, standard), found.parameters, leave_one_out=leave_one_out
            )


def _leave_one_out(
    density: distribution.Distribution, nodes: Nodes, leverages: Leverages, unit: float
) -> float:
    """To first order, leaving a point out takes the share ``leverage`` from the density there."""
    heights = density.pdf(nodes.values) * (1 - leverages()).clip(0)
    return float(nodes.weights @ heights / ((nodes.n - 1) * unit))
