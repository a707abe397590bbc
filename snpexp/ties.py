"""Tied data. On them the likelihood and cross-validation both reward a spike at each value."""

from collections.abc import Sequence

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.snp.fitted import SNPFit

MIN_DISTINCT = 8  # fewer values are categories, not rounded measurements
MAX_SPIKE_GAIN = 0.05  # log-likelihood a point; a normal with sd of 2 rounding steps gains 0.0005
ATOM_SHARE = 0.1  # one value with this share of the data, and ...
ATOM_RATIO = 4  # ... this many times the count of any other, is a point mass


class Ties:
    """The distinct values of a sample that is not too discrete to have a density."""

    def __init__(self, x: FloatArray) -> None:
        self.values, self.counts = np.unique(x, return_counts=True)
        self.n = x.size
        if self.values.size < MIN_DISTINCT:
            raise InputError(
                f"the data are discrete, with {self.values.size} distinct values among {x.size:,}; "
                f"a density needs at least {MIN_DISTINCT}. Tabulate their frequencies instead."
            )

    def sound_degrees(self, fits: Sequence[SNPFit]) -> int:
        """How many of ``fits``, from K = 0 up, come before the first that spikes at the values."""
        if self.values.size > self.n / 2:
            return len(fits)
        spiky = (fit.K for fit in fits[1:] if self._spike_gain(fit) > MAX_SPIKE_GAIN)
        return next(spiky, len(fits))

    def _spike_gain(self, fit: SNPFit) -> float:
        """The mean log of the density at a value over its average across the value's own cell."""
        gaps = np.diff(self.values)
        # The nearer neighbour sets the cell, so that a true gap in the data counts as no spike.
        width = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        across = self.values[:, None] + width[:, None] * np.linspace(-0.4, 0.4, 5)
        heights = fit.logpdf(across)
        gain = heights[:, 2] - np.logaddexp.reduce(heights, axis=1) + np.log(5)
        return float(gain @ self.counts / self.n)

    def point_mass(self) -> str | None:
        """A warning if one value is far more common than rounding would make it."""
        second, first = np.argsort(self.counts)[-2:]
        count = self.counts[first]
        if count < max(ATOM_SHARE * self.n, ATOM_RATIO * self.counts[second], 10):
            return None
        return (
            f"{count / self.n:.0%} of the data are ties at {self.values[first]:g}. No density has "
            "such a point mass, and the fit bends towards it: fit the other values by themselves."
        )
