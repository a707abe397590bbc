"""Checks for real data: ties, on which every criterion rewards spikes, and fits that miss."""

from collections.abc import Sequence

import numpy as np

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.snp.fitted import SNPFit

MIN_DISTINCT = 8  # fewer values are categories, not rounded measurements
MAX_GAIN = 0.05  # beyond the normal's; smooth fits stay under half of it, and spikes gain 0.2 up
ATOM_SHARE = 0.1  # one value with this share of the data, and ...
ATOM_RATIO = 4  # ... this many times the count of any other, is a point mass
MAX_MISS = 0.1  # between the fitted and the empirical cdf, where that is beyond chance too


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
        gains = [self._gain(fit) for fit in fits]
        return next((K for K, gain in enumerate(gains) if gain - gains[0] > MAX_GAIN), len(fits))

    def _gain(self, fit: SNPFit) -> float:
        """The log-likelihood a point that ``fit`` would lose if the ties were spread evenly."""
        gaps = np.diff(self.values)
        # The nearer neighbour sets the spread, so that a true gap in the data counts as no spike.
        widths = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        spread = self.values[:, None] + widths[:, None] * np.linspace(-0.45, 0.45, 10)
        gains = fit.logpdf(self.values) - fit.logpdf(spread).mean(axis=1)
        return float(gains @ (self.counts - 1) / self.n)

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


def doubts(x: FloatArray, fit: SNPFit) -> list[str]:
    """Reasons not to trust ``fit`` as the density of ``x``."""
    values, counts = np.unique(x, return_counts=True)
    miss = np.abs(fit.cdf(values) - (counts.cumsum() - counts / 2) / x.size).max()
    found = [] if fit.converged else ["The fit did not converge to a maximum."]
    if miss > max(MAX_MISS, 2 / x.size**0.5):
        found.append(
            f"The fit is poor: its cdf misses the data's by {miss:.2f}. SNP has normal tails, so a "
            "far outlier or a very heavy tail can cause this. Try a transformation, such as log."
        )
    return found
