"""A user's simulator, run with common random numbers and checked for the usual faults."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.errors import InputError

Simulate = Callable[[FloatArray, int, np.random.Generator], ArrayLike]

BATCH = 100_000  # draws in one call, which bounds the memory of a simulator with many per value
CHECK_DRAWS = 1000


class NoDraws(InputError):
    """The simulator fails at these parameters. A search takes them as outside the model."""


class Simulator:
    """Calls ``simulate`` with the same random numbers at every value of the parameters."""

    def __init__(self, simulate: Simulate, names: tuple[str, ...], entropy: int) -> None:
        self.simulate, self.names, self.entropy = simulate, names, entropy

    def batches(self, point: FloatArray, draws: int) -> Iterator[FloatArray]:
        """``draws`` values from the model at ``point``, a batch at a time."""
        for stream, done in enumerate(range(0, draws, BATCH)):
            yield self.draw(point, min(BATCH, draws - done), stream)

    def draw(self, point: FloatArray, size: int, stream: int = 0) -> FloatArray:
        """One call's values, all finite. Each ``stream`` has random numbers of its own."""
        rng = np.random.default_rng([self.entropy, stream])
        try:
            with np.errstate(all="ignore"):
                returned = self.simulate(point.copy(), size, rng)
        except Exception as error:
            raise NoDraws(
                f"simulate(parameters, size, rng) raised {error!r} at {self.describe(point)}"
            ) from error
        values = np.asarray(returned)
        if values.dtype.kind not in "fiubc":
            raise InputError(f"simulate must return an array of numbers, not {returned!r:.60}")
        if values.squeeze().shape != (size,):
            raise InputError(
                f"simulate must return one value for each of size = {size:,} draws, "
                f"not an array of shape {values.shape}"
            )
        if values.dtype.kind == "c":  # as from a fractional power of a negative float
            raise NoDraws(f"simulate returned complex numbers at {self.describe(point)}")
        if bad := np.count_nonzero(~np.isfinite(values)):
            raise NoDraws(
                f"simulate returned NaN or infinite values ({bad:,} of {size:,}) "
                f"at {self.describe(point)}"
            )
        return values.astype(np.float64, copy=False).ravel()

    def check(self, start: FloatArray) -> None:
        """Refuse a simulator that fails at ``start``, or whose randomness is not all ``rng``'s."""
        first, again, other = (self.draw(start, CHECK_DRAWS, stream).copy() for stream in (0, 0, 1))
        if not np.array_equal(first, again):
            raise InputError(
                "simulate ignores rng, at least in part: the same state of rng gave different "
                "draws. Take every random number from rng, as in rng.normal(size=size) or "
                "SciPy's rvs(size=size, random_state=rng)."
            )
        if first.min() == first.max():
            raise InputError(
                f"every draw is {first[0]:g} at {self.describe(start)}. Either simulate ignores "
                "rng, or the model has no spread at this start and needs another."
            )
        if np.array_equal(first, other):
            raise InputError(
                "simulate ignores rng: different states of rng gave the same draws. Take every "
                "random number from rng, and set no seed of your own."
            )

    def describe(self, point: FloatArray) -> str:
        return ", ".join(f"{name} = {v:.6g}" for name, v in zip(self.names, point, strict=True))
