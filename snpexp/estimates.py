"""What a user's estimator returns, checked once and given every method that a loss may ask for."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray, as_sample
from snpexp.densities.base import Density, Size
from snpexp.densities.foreign import Wrapped, call_with_copy
from snpexp.errors import InputError
from snpexp.kernel.estimate import SincEstimate
from snpexp.quadrature.outline import SAME_MASS, Outline, explore, guarded, outline
from snpexp.snp.fitted import SNPFit

MASS_TOLERANCE = 0.01
LANDMARK_COUNTS = (16, 512, 16_384)  # sample points from which an estimate is explored
CHECKED_POINTS = 4096  # of a larger sample, since each may cost the user's pdf a pass over it
FAR_OUT = 100  # ranges of the sample; beyond them an infinite value is taken for an overflow
OWN_KINDS = (SNPFit, SincEstimate, Density)  # which need no checks and have losses of their own


class Estimate(Wrapped):
    """A user's estimate with ``pdf``, ``logpdf``, ``cdf`` and ``ppf``. ``adopt`` makes one.

    ``source`` is the user's object, ``m1`` is ∫f̂², and ``signed`` says whether f̂ is ever negative.
    """

    def __init__(self, source: Any, sample: FloatArray) -> None:
        self.source, self.name, self.parameters = source, type(source).__name__, {}
        self._sample = np.sort(sample)
        if self._method("pdf"):
            self._pdf = source.pdf
        elif self._method("score_samples"):
            self._pdf = lambda x: np.exp(source.score_samples(x[:, None]))
        elif callable(source):
            self._pdf = source
        else:
            raise InputError(
                "an estimate must be a function or have a pdf or score_samples method, "
                f"not be a {self.name}"
            )
        self._heights = guarded(self._finite_pdf, self._sample)

    def pdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        values = np.where(np.isnan(x), np.nan, 0.0)
        finite = np.isfinite(x)
        values[finite] = call_with_copy(self._pdf, x[finite])
        return np.where(np.isnan(values) & finite, 0.0, values)[()]  # outside its support

    @property
    def m1(self) -> float:
        return self.source.m1 if isinstance(self.source, SNPFit | SincEstimate) else self.m3

    @property
    def signed(self) -> bool:
        if isinstance(self.source, SNPFit | SincEstimate):
            return isinstance(self.source, SincEstimate)
        return self.outline.signed

    def _own_logpdf(self) -> Any:
        if self._method("pdf") is None and self._method("score_samples"):
            return lambda x: self.source.score_samples(x[:, None])
        return super()._own_logpdf()

    def _derived_cdf(self, x: ArrayLike) -> FloatArray:
        """The share of the mass, which may be up to 1% from 1, that lies below ``x``."""
        share = self.outline.mass_below(x) / self.outline.mass_below(np.inf)
        return share if self.signed else np.clip(share, 0, 1)

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        return self.ppf(rng.random(size))

    def _outline(self) -> Outline:
        if isinstance(self.source, Density):
            return self.source.outline
        found = explore(self._heights, map(self._spread, LANDMARK_COUNTS))
        if abs(found.table.integral() - 1) > SAME_MASS:
            found = self._with_spikes(found, *self._checked_points)
        if abs(found.table.integral() - 1) > MASS_TOLERANCE and self._sample.size > CHECKED_POINTS:
            found = self._with_spikes(found, self._sample, self._at_sample_points(self._sample))
        return found

    def _with_spikes(self, found: Outline, points: FloatArray, heights: FloatArray) -> Outline:
        """The outline again, if it missed a spike at one of these sample points."""
        missed = np.abs(heights) > 2 * np.abs(found.table(points))
        if not missed.any():
            return found
        inside = found.table.edges.clip(self._sample[0], self._sample[-1])
        return outline(self._heights, np.union1d(inside, points[missed]))

    def _check(self) -> None:
        x = self._sample
        _ = self._checked_points  # each step raises if it meets a value that is not finite
        distances = (x[-1] - x[0]) * np.geomspace(1e-3, FAR_OUT, 32)
        self._heights(np.append(x[0] - distances, x[-1] + distances))
        mass = self.outline.table.integral()
        if not abs(mass - 1) <= MASS_TOLERANCE + SAME_MASS:
            hint = "a histogram's counts" if mass > 1 else "partly a spike away from the sample"
            raise InputError(
                f"the estimate must integrate to 1, but its mass was found to be {mass:.4g}. "
                f"Is it unscaled, or {hint}?"
            )

    def _spread(self, count: int) -> FloatArray:
        """Up to ``count`` sample points, evenly spaced in rank."""
        return np.unique(self._sample[np.linspace(0, self._sample.size - 1, count).astype(int)])

    @cached_property
    def _checked_points(self) -> tuple[FloatArray, FloatArray]:
        points = self._spread(CHECKED_POINTS)
        return points, self._at_sample_points(points)

    def _at_sample_points(self, points: FloatArray) -> FloatArray:
        heights = call_with_copy(self._pdf, points)
        if (bad := np.flatnonzero(~np.isfinite(heights))).size:
            value = "NaN" if np.isnan(heights[bad[0]]) else heights[bad[0]]
            raise InputError(
                f"the estimate is not finite: it is {value} at {points[bad[0]]:g}, a sample point"
            )
        return heights

    def _finite_pdf(self, x: FloatArray) -> FloatArray:
        """The user's pdf, which may be infinite only at a pole or where its formula overflows."""
        values = call_with_copy(self._pdf, x)
        low, high = self._sample[[0, -1]]
        span = high - low
        near = (low - FAR_OUT * span <= x) & (x <= high + FAR_OUT * span)
        suspects = x[np.isinf(values) & near]
        aside = np.maximum(1e-12 * span, 1e3 * np.spacing(np.abs(suspects)))
        beside = call_with_copy(self._pdf, suspects + np.array([[-1], [1]]) * aside)
        for at in suspects[np.isinf(beside).any(axis=0)]:
            if low <= at <= high or not self._overflows(at):
                raise InputError(f"the estimate is not finite: it is infinite at {at:g}")
        return values

    def _overflows(self, at: float) -> bool:
        try:
            with np.errstate(all="ignore", over="raise", divide="raise"):
                self._pdf(np.array([at]))
        except FloatingPointError:
            return True
        return False


def adopt(result: Any, sample: ArrayLike) -> Estimate:
    """What an estimator returned for ``sample``, as an ``Estimate``.

    An InputError says why, if it is not finite or its mass is more than 1% from 1.

    Parameters
    ----------
    result
        A function, an object with ``pdf``, or a fitted scikit-learn model with ``score_samples``.
    sample
        The points that it was fitted to, which show where it may have narrow peaks.

    Examples
    --------
    >>> adopt(scipy.stats.gaussian_kde(x), x).ppf(0.99)
    """
    if isinstance(result, Estimate):
        return result
    estimate = Estimate(result, as_sample(sample))
    if not isinstance(result, OWN_KINDS):
        estimate._check()
    return estimate
