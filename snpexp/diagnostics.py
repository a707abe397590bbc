"""Checks for real data: ties, dependent rows, and SNP fits that miss."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.fitting.ties import point_masses
from snpexp.snp.fitted import SNPFit

MIN_DISTINCT = 8  # fewer values are categories, not rounded measurements
MAX_GAIN = 0.05  # beyond the normal's; smooth fits stay under half of it, and spikes gain 0.2 up
MAX_MISS = 0.1  # between the fitted and the empirical cdf, where that is beyond chance too
LAGS = 10  # at which rows are compared
PLAIN_CHANCE = (
    1e-4  # rows are plainly dependent if chance explains their correlations so rarely, ...
)
PLAIN_SIZE = 0.2  # ... and these add up to this much, which makes an interval a fifth too short


def refuse_discrete(x: FloatArray, qualifier: str = "") -> None:
    """Raise an ``InputError`` if ``x`` has too few distinct values to have a density."""
    if (distinct := np.unique(x).size) < MIN_DISTINCT:
        raise InputError(
            f"{qualifier}the data are discrete, with {distinct} distinct values among {x.size:,}; "
            f"a density needs at least {MIN_DISTINCT}. Tabulate their frequencies instead."
        )


class Ties:
    """The distinct values of a sample that is not too discrete to have a density."""

    def __init__(self, x: FloatArray) -> None:
        self.values, self.counts = np.unique(x, return_counts=True)
        self.n = x.size
        refuse_discrete(x)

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
        """A warning if any value is far more common than rounding would make it."""
        atoms, _ = point_masses(self.values, self.counts)
        shares = [
            f"{100 * count / self.n:.2g}% of the data are ties at {at + 0.0:g}"
            for at, count in atoms.items()
        ]
        if not shares:
            return None
        return (
            f"{'; '.join(shares)}. SNP has no point mass, so its fit bends towards the ties and "
            "its choice of K is too high. The automatic estimate holds a point mass apart."
        )


def doubts(x: FloatArray, fit: SNPFit) -> list[str]:
    """Reasons not to trust ``fit`` as the density of ``x``."""
    values, counts = np.unique(x, return_counts=True)
    miss = np.abs(fit.cdf(values) - (counts.cumsum() - counts / 2) / x.size).max()
    found = [] if fit.converged else ["The SNP fit did not converge to a maximum."]
    if miss > max(MAX_MISS, 2 / x.size**0.5):
        found.append(
            f"The SNP fit is poor: its cdf misses the data's by {miss:.2f}. It has normal tails, "
            "so a far outlier or a very heavy tail can cause this. Use the estimate instead."
        )
    return found


def dependence(x: FloatArray) -> str | None:
    """A warning if the rows, in their order, are plainly not independent.

    It rests on the Ljung–Box test, of the ranks and of their distances from the middle rank.
    """
    assumption = "The intervals and the band assume independent rows"
    if np.all(x[1:] >= x[:-1]) or np.all(x[1:] <= x[:-1]):
        return f"The rows are sorted. {assumption}, which their order can no longer show."
    _, position, counts = np.unique(x, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[position] - x.size / 2
    lags = np.arange(1, min(LAGS, x.size // 4) + 1)
    for series, what in ((ranks, "values"), (np.abs(ranks), "distances from the median")):
        centred = series - series.mean()
        found = np.array([centred[lag:] @ centred[:-lag] for lag in lags]) / (centred @ centred)
        chance = chdtrc(lags.size, x.size * (x.size + 2) * np.sum(found**2 / (x.size - lags)))
        if chance < PLAIN_CHANCE and np.abs(found).sum() > PLAIN_SIZE:
            worst = np.argmax(np.abs(found))
            return (
                f"The rows are not independent: their {what} have a rank correlation of "
                f"{found[worst]:.2f} at lag {lags[worst]}. {assumption}, and may be too narrow."
            )
    return None
