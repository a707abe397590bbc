"""The densities that only the blend needs, and how any fitted density is read back from JSON."""

import json
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.fitting.distribution import UNBOUNDED, Bounds, Distribution
from snpexp.fitting.scale import Rescaled, Scale
from snpexp.mixture.density import Mixture
from snpexp.snp.fitted import SNPFit
from snpexp.spline.basis import Knots
from snpexp.spline.density import LogSpline, gauss_rule
from snpexp.spline.edges import End

OUTSIDE_RULE = leggauss(24)  # for the mass beyond a bound; it has no node at a jump on the bound
BATCH = 1 << 14  # points at which the parts of a blend are evaluated together


class Series(Distribution):
    """An SNP fit as a member of a blend."""

    def __init__(self, fit: SNPFit) -> None:
        self.fit, self.name = fit, f"SNP of degree {fit.K}"

    def logpdf(self, x: ArrayLike) -> FloatArray:
        return self.fit.logpdf(x)

    def landmarks(self) -> FloatArray:
        reach = (2 * math.sqrt(self.fit.K + 0.5) + 9) * self.fit.sigma  # the mass beyond is < 1e-18
        step = 2.0 ** math.ceil(math.log2(self.fit.sigma))  # a lattice that similar fits share
        low, high = (self.fit.mu - reach) // step, (self.fit.mu + reach) // step
        return step * np.arange(low, high + 2)

    def to_dict(self) -> dict[str, Any]:
        return {"form": "snp", "fit": self.fit.to_dict()}


class Peak(Distribution):
    """The asymmetric Laplace density: exponentials of means ``left`` and ``right`` from a cusp."""

    name = "Laplace"

    def __init__(self, cusp: float, left: float, right: float) -> None:
        self.cusp, self.left, self.right = cusp, left, right

    def logpdf(self, x: ArrayLike) -> FloatArray:
        offset = np.asarray(x, dtype=float) - self.cusp
        with np.errstate(over="ignore"):
            fall = np.maximum(-offset / self.left, offset / self.right)
        return -fall - math.log(self.left + self.right)

    def landmarks(self) -> FloatArray:
        return self.cusp + np.array([-42 * self.left, 0, 42 * self.right])  # exp(−42) < 1e-18

    def to_dict(self) -> dict[str, Any]:
        return {"form": "peak", "cusp": self.cusp, "left": self.left, "right": self.right}


class Symmetric(Distribution):
    """The average of ``inner`` and its mirror image about ``centre``."""

    def __init__(self, inner: Distribution, centre: float) -> None:
        self.inner, self.centre, self.name = inner, centre, f"{inner.name}, made symmetric"

    def logpdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        with np.errstate(invalid="ignore"):
            return np.logaddexp(*self.inner.logpdf([x, 2 * self.centre - x])) - math.log(2)

    def landmarks(self) -> FloatArray:
        marks = self.inner.landmarks()
        return np.union1d(marks, 2 * self.centre - marks)

    def to_dict(self) -> dict[str, Any]:
        return {"form": "symmetric", "centre": self.centre, "inner": self.inner.to_dict()}


class Blend(Distribution):
    """The average of ``parts`` with these ``weights``, cut off at ``bounds``, with mass 1."""

    name = "blend"

    def __init__(
        self, parts: Sequence[Distribution], weights: ArrayLike, bounds: Bounds = UNBOUNDED
    ) -> None:
        self.parts, self.weights, self.bounds = parts, np.asarray(weights, dtype=float), bounds

    def logpdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        batches = np.array_split(x.ravel(), x.size // BATCH + 1)
        logs = np.concatenate([self._log_uncut(batch) for batch in batches]).reshape(x.shape)
        outside = (x < self.bounds[0]) | (x > self.bounds[1]) | np.isinf(x)
        return np.where(outside, -np.inf, logs - self._log_mass)[()]

    def landmarks(self) -> FloatArray:
        return np.unique(self._all_landmarks.clip(*self.bounds))

    def support(self) -> Bounds:
        return self.bounds

    def to_dict(self) -> dict[str, Any]:
        return {
            "form": "blend",
            "parts": [part.to_dict() for part in self.parts],
            "weights": self.weights.tolist(),
            "bounds": [bound if math.isfinite(bound) else None for bound in self.bounds],
        }

    def _log_uncut(self, x: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            logs = np.array([part.logpdf(x) for part in self.parts])
            top = logs.max(axis=0).clip(-1e300)
            return top + np.log((self.weights[:, None] * np.exp(logs - top)).sum(axis=0))

    @cached_property
    def _all_landmarks(self) -> FloatArray:
        return np.unique(np.concatenate([part.landmarks() for part in self.parts]))

    @cached_property
    def _log_mass(self) -> float:
        """The log of the mass within the bounds."""
        mass = float(self.weights.sum())
        for bound, beyond in zip(self.bounds, (np.minimum, np.maximum), strict=True):
            if math.isfinite(bound):
                edges = np.unique(beyond(self._all_landmarks, bound))
                points, weights = gauss_rule(edges, OUTSIDE_RULE)
                mass -= float(weights @ np.exp(self._log_uncut(points)))
        return math.log(mass)


def as_bounds(pair: Sequence[float | None]) -> Bounds:
    """Two bounds as floats, where ``None`` stands for no bound."""
    low, high = pair
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


def restore(saved: dict[str, Any]) -> Any:
    """The density that ``to_dict`` described."""
    match saved["form"]:
        case "mixture":
            weights, means, sds = np.array(saved["components"], dtype=float)
            return Mixture([weights, means, sds])
        case "spline":
            knots, (left, right) = Knots(**saved["knots"]), (End(**end) for end in saved["ends"])
            coefficients = np.array(saved["coefficients"], dtype=float)
            if knots.intervals < 1 or coefficients.shape != (knots.intervals + 3,):
                raise ValueError("a spline's coefficients do not match its knots")
            return LogSpline(knots, coefficients, (left, right))
        case "snp":
            return Series(SNPFit.from_json(json.dumps(saved["fit"])))
        case "peak":
            return Peak(saved["cusp"], saved["left"], saved["right"])
        case "rescaled":
            return Rescaled(restore(saved["inner"]), Scale(**saved["scale"]))
        case "symmetric":
            return Symmetric(restore(saved["inner"]), saved["centre"])
        case "blend":
            parts = [restore(part) for part in saved["parts"]]
            return Blend(parts, saved["weights"], as_bounds(saved["bounds"]))
    raise ValueError(f"no density has the form {saved['form']!r}")
