"""What an EMM estimation found."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from scipy.special import chdtrc, ndtri

from snpexp.arrays import FloatArray
from snpexp.errors import InputError

QUANTILE = float(ndtri(0.975))  # the intervals' ends are searched for at 95%
REJECTION = 0.01  # below this p-value the printed table says that the model does not fit


@dataclass(frozen=True, eq=False)
class Result:
    """Estimates of a model's parameters, their precision, and a test of the model.

    Attributes:
        names: The parameters' names, in the order of ``start``.
        parameters: The estimates.
        covariance: Their covariance matrix, which includes the simulation's share.
        stretches: The lower and upper margins of the 95% intervals, over 1.96 standard errors.
        J: The test statistic, which is χ² with ``df`` degrees of freedom if the model is true.
        df: The number of conditions less the number of parameters.
        t_ratios: For each condition, its mean over the data less its mean over the model, in
            standard errors. Large ones show where the model fails.
        K: The degree of the SNP density whose scores are the conditions.
        n: The number of observations.
        draws: The number of simulated values at each value of the parameters.
        notes: What else a reader of the estimates must know.
    """

    names: tuple[str, ...]
    parameters: FloatArray
    covariance: FloatArray
    stretches: FloatArray
    J: float
    df: int
    t_ratios: dict[str, float]
    K: int
    n: int
    draws: int
    notes: tuple[str, ...] = ()

    @property
    def se(self) -> FloatArray:
        """The standard errors."""
        return np.sqrt(np.diag(self.covariance))

    @property
    def p_value(self) -> float:
        """The chance of a larger J if the model is true; NaN with no degree of freedom."""
        return float(chdtrc(self.df, self.J)) if self.df else np.nan

    def interval(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """The lower and the upper ends of each parameter's confidence interval."""
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level!r}")
        z = ndtri((1 + level) / 2)
        # A hyperbola in z, with the standard error's slope at 0 and the margin found at 95%.
        with np.errstate(divide="ignore"):
            below, above = z * self.se / np.maximum(1 + (1 / self.stretches - 1) * z / QUANTILE, 0)
        return self.parameters - below, self.parameters + above

    def __repr__(self) -> str:
        columns = zip(self.names, self.parameters, self.se, *self.interval(), strict=True)
        estimates = [[name, *_rounded(row, se=row[1])] for name, *row in columns]
        ratios = [f"{ratio:.2f}" for ratio in self.t_ratios.values()]
        test = f"J = {self.J:.2f} on {self.df} degree{'s' * (self.df != 1)} of freedom"
        test += f", p = {self.p_value:.3g}" if self.df else ": a test needs a higher K"
        if self.p_value < REJECTION:
            test += ". The model does not fit, so do not trust the intervals."
        parts = [
            f"EMM on {self.n:,} observations, with K = {self.K} and {self.draws:,} draws",
            _table([["parameter", "estimate", "std. error", "2.5%", "97.5%"], *estimates]),
            test,
        ]
        if self.df:
            rows = zip(self.t_ratios, ratios, strict=True)
            parts.append(_table([["data less model", "t-ratio"], *rows]))
        return "\n\n".join([*parts, *self.notes])


def _rounded(values: list[float], se: float) -> list[str]:
    """Each of ``values`` down to the third digit of ``se``."""
    last = int(np.floor(np.log10(se))) - 2
    if -9 <= last <= 6:
        return [f"{value:,.{max(-last, 0)}f}" for value in values]
    sizes = np.maximum(np.abs(np.nan_to_num(values, posinf=0, neginf=0)), se)
    digits = np.floor(np.log10(sizes)).astype(int) - last
    return [f"{value:.{count}e}" for value, count in zip(values, digits, strict=True)]


def _table(rows: list) -> str:
    """Aligned columns: the first to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "   ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in rows
    )
