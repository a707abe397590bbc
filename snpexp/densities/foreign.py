"""Densities from elsewhere: SciPy's distributions, and users' own objects."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.densities.base import Density, Size, number
from snpexp.errors import InputError
from snpexp.quadrature.outline import Outline, explore, guarded

# SciPy draws from some distributions by a root search, so many draws are taken only in doubt.
PILOT_DRAWS, MANY_DRAWS = 256, 8192
# Kolmogorov's statistic exceeds these with chances 0.05 and 5e-11.
DOUBTFUL_GAP, IMPOSSIBLE_GAP = 1.36, 3.5
LANDMARK_COUNTS = (32, 2048, 32_768)  # the last finds a spike that holds one draw in 10,000
MASS_TOLERANCE = 1e-5
INFINITIES = (-np.inf, np.inf)


def call_with_copy(function: Callable[[FloatArray], Any], x: ArrayLike) -> FloatArray:
    """A user's function of a vector, at ``x`` of any shape. No array is shared with it."""
    x = np.asarray(x, dtype=float)
    if not x.size:
        return np.empty(x.shape)
    try:
        with np.errstate(all="ignore"):
            values = np.array(function(x.flatten()), dtype=float)
    except OverflowError:  # Python and some of SciPy raise it where NumPy would end with NaN
        if x.size == 1:
            return np.full(x.shape, np.nan)[()]
        halves = np.array_split(x.ravel(), 2)
        values = np.concatenate([call_with_copy(function, half) for half in halves])
    if values.size != x.size:
        raise InputError(
            "a pdf, and each method like it, must return one value for each point of an array: "
            f"it gave {values.size:,} for {x.size:,}"
        )
    return values.reshape(x.shape)[()]


class Wrapped(Density):
    """A density that uses the methods that its ``source`` has, and derives the others."""

    source: Any

    def cdf(self, x: ArrayLike) -> FloatArray:
        own = self._method("cdf")
        return call_with_copy(own, x) if own else self._derived_cdf(x)

    def ppf(self, q: ArrayLike) -> FloatArray:
        own = self._method("ppf") or self._method("icdf")  # the name in SciPy's newer style
        return call_with_copy(own, q) if own else super().ppf(q)

    def _derived_cdf(self, x: ArrayLike) -> FloatArray:
        return super().cdf(x)

    def _own_logpdf(self) -> Any:
        return self._method("logpdf")

    def _plain_log(self, x: FloatArray) -> FloatArray:
        own = self._own_logpdf()
        if own is None:
            return super()._plain_log(x)
        logs = np.full(x.size, np.nan)
        logs[np.isfinite(x)] = call_with_copy(own, x[np.isfinite(x)])
        undefined = np.isnan(logs)  # outside the support, or where a formula overflows
        logs[undefined] = super()._plain_log(x[undefined])
        return logs

    def _method(self, name: str) -> Any:
        method = getattr(self.source, name, None)
        return method if callable(method) else None


class ForeignDensity(Wrapped):
    """An object with ``pdf`` and ``rvs`` (or ``sample``, in SciPy's newer style), once checked."""

    def __init__(self, source: Any, name: str, parameters: dict[str, Any]) -> None:
        self.source, self.name, self.parameters = source, name, parameters
        try:
            self._check()
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"{name} needs pdf(x) for an array x, and rvs(size, random_state), "
                f"but calling them raised {type(error).__name__}: {error}"
            ) from error

    def pdf(self, x: ArrayLike) -> FloatArray:
        return call_with_copy(self.source.pdf, x)

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        shape = () if size is None else size
        count = int(np.prod(shape))
        if not hasattr(self.source, "rvs"):
            draws = self.source.sample(count, rng=rng)
        elif "rng" in inspect.signature(self.source.rvs).parameters:
            draws = self.source.rvs(count, rng=rng)
        else:
            draws = self.source.rvs(size=count, random_state=rng)
        if np.size(draws) != count:
            raise InputError(f"{self.name} gave {np.size(draws):,} draws when asked for {count:,}")
        return np.array(draws, dtype=float).reshape(shape)[()]

    def _outline(self) -> Outline:
        support = getattr(self.source, "support", None)
        ends = np.array(support() if callable(support) else [], dtype=float)
        tries = (self.rvs(count, 0) for count in LANDMARK_COUNTS)
        return explore(guarded(self.pdf, self.rvs(8, 0)), tries, ends[np.isfinite(ends)])

    def _check(self) -> None:
        name, draws = self.name, self.rvs(PILOT_DRAWS, 0)
        if not np.isfinite(draws).all() or np.ptp(draws) == 0:
            raise InputError(f"the draws of {name} must be finite and not all equal")
        if not np.array_equal(self.rvs(8, 0), self.rvs(8, 0)):
            raise InputError(
                f"the rvs of {name} must draw from the random_state that it is given, "
                "or no sample could be drawn again"
            )
        table = self.outline.table
        if table.values.min() < -MASS_TOLERANCE * table.values.max():
            raise InputError(f"the pdf of {name} is negative in places: {table.values.min():.3g}")
        if not abs(table.integral() - 1) <= MASS_TOLERANCE:
            raise InputError(f"the pdf of {name} must integrate to 1, not {table.integral():.6g}")
        if (
            self._kolmogorov(draws) > DOUBTFUL_GAP
            and self._kolmogorov(self.rvs(MANY_DRAWS, 1)) > IMPOSSIBLE_GAP
        ):
            raise InputError(f"the draws of {name} do not follow its pdf")

    def _kolmogorov(self, draws: FloatArray) -> float:
        gaps = self.outline.cdf(np.sort(draws)) - np.linspace(0, 1, draws.size)
        return float(np.abs(gaps).max() * draws.size**0.5)


def as_density(source: Any) -> Density:
    """Any object with ``pdf`` and ``rvs`` as a ``Density``, if its pdf integrates to 1.

    Parameters
    ----------
    source
        An object with ``pdf(x)`` for an array, and ``rvs(size, random_state)``; or one of SciPy's
        distributions. Its ``logpdf``, ``cdf`` and ``ppf`` are used if it has them.

    Examples
    --------
    >>> as_density(scipy.stats.t(5)).m3
    """
    if isinstance(source, Density):
        return source
    name = getattr(getattr(source, "dist", None), "name", type(source).__name__)
    if not hasattr(source, "pdf") or not (hasattr(source, "rvs") or hasattr(source, "sample")):
        raise InputError(f"a density needs the methods pdf and rvs, and {name} lacks one of them")
    return ForeignDensity(source, name, {})


def scipy_families() -> dict[str, Any]:
    """The continuous distributions of ``scipy.stats``, by name."""
    from scipy import stats  # slow to import, and seldom needed

    found = {
        name: item for name, item in vars(stats).items() if isinstance(item, stats.rv_continuous)
    }
    return found | {"vonmises": stats.vonmises_line}  # the circular one repeats along the line


def scipy_signature(family: Any) -> dict[str, Any]:
    """The parameters of a SciPy distribution, with their defaults where they have any."""
    shapes = (family.shapes or "").replace(",", " ").split()
    return dict.fromkeys(shapes, inspect.Parameter.empty) | {"loc": 0.0, "scale": 1.0}


def scipy_density(family: Any, /, **settings: Any) -> Density:
    """The member of a SciPy family that has these parameters."""
    parameters = {
        # An infinite shape is how SciPy leaves one side of a truncated distribution open.
        key: float(value)
        if key not in ("loc", "scale") and value in INFINITIES
        else number(key, value)
        for key, value in settings.items()
    }
    frozen = family(**parameters)
    name = f"scipy.stats.{family.name}"
    if np.isnan(frozen.support()).any():
        listed = ", ".join(f"{key} = {value:g}" for key, value in parameters.items())
        raise InputError(f"{name} is not defined for {listed}")
    return ForeignDensity(frozen, name, parameters)
