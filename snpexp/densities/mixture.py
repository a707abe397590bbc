"""Normal mixtures, among them the fifteen of Marron and Wand (1992)."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from snpexp.arrays import MAX_MAGNITUDE, FloatArray
from snpexp.densities.base import Density, Size, number
from snpexp.errors import InputError
from snpexp.quadrature.outline import Outline, outline
from snpexp.quadrature.underflow import SUBNORMAL

MAX_COMPONENTS = 2_000
WEIGHT_TOLERANCE = 1e-5  # lets 0.333333 stand for a third

# Each component is (weight, mean, standard deviation).
MARRON_WAND: dict[str, list[tuple[float, float, float]]] = {
    "gaussian": [(1, 0, 1)],
    "skewed_unimodal": [(1 / 5, 0, 1), (1 / 5, 1 / 2, 2 / 3), (3 / 5, 13 / 12, 5 / 9)],
    "strongly_skewed": [(1 / 8, 3 * ((2 / 3) ** j - 1), (2 / 3) ** j) for j in range(8)],
    "kurtotic_unimodal": [(2 / 3, 0, 1), (1 / 3, 0, 0.1)],
    "outlier": [(0.1, 0, 1), (0.9, 0, 0.1)],
    "bimodal": [(0.5, -1, 2 / 3), (0.5, 1, 2 / 3)],
    "separated_bimodal": [(0.5, -1.5, 0.5), (0.5, 1.5, 0.5)],
    "skewed_bimodal": [(0.75, 0, 1), (0.25, 1.5, 1 / 3)],
    "trimodal": [(0.45, -1.2, 0.6), (0.45, 1.2, 0.6), (0.1, 0, 0.25)],
    "claw": [(0.5, 0, 1), *((0.1, j / 2 - 1, 0.1) for j in range(5))],
    "double_claw": [
        *((0.49, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 350, j / 2, 0.01) for j in range(-3, 4)),
    ],
    "asymmetric_claw": [
        (0.5, 0, 1),
        *((2 ** (1 - j) / 31, j + 0.5, 2**-j / 10) for j in range(-2, 3)),
    ],
    "asymmetric_double_claw": [
        *((0.46, mean, 2 / 3) for mean in (-1, 1)),
        *((1 / 300, j / 2, 0.01) for j in (-3, -2, -1)),
        *((7 / 300, j / 2, 0.07) for j in (1, 2, 3)),
    ],
    "smooth_comb": [(2 ** (5 - j) / 63, (65 - 96 / 2**j) / 21, 32 / 63 / 2**j) for j in range(6)],
    "discrete_comb": [
        *((2 / 7, (12 * j - 15) / 7, 2 / 7) for j in range(3)),
        *((1 / 21, 2 * j / 7, 1 / 21) for j in range(8, 11)),
    ],
}


def normal_pdf(x: ArrayLike, sd: ArrayLike) -> FloatArray:
    """The centred normal density."""
    with np.errstate(over="ignore"):
        return np.exp(-0.5 * np.divide(x, sd) ** 2) / np.multiply(sd, np.sqrt(2 * np.pi))


class NormalMixture(Density):
    """A finite mixture of normal densities."""

    name = "normal_mixture"

    def __init__(self, weights: ArrayLike, means: ArrayLike, sds: ArrayLike) -> None:
        self.parameters = {
            "weights": _numbers("weights", weights, 0, 1),
            "means": _numbers("means", means),
            "sds": _numbers("sds", sds, 1 / MAX_MAGNITUDE),
        }
        shares, self.means, self.sds = map(np.array, self.parameters.values())
        if not shares.size == self.means.size == self.sds.size:
            raise InputError(
                "weights, means and sds must be equally long, "
                f"not {shares.size}, {self.means.size} and {self.sds.size}"
            )
        if abs(shares.sum() - 1) > WEIGHT_TOLERANCE:
            raise InputError(f"the weights must add up to 1, not {shares.sum():.7g}")
        self.weights = shares / shares.sum()

    def pdf(self, x: ArrayLike) -> FloatArray:
        y = np.asarray(x, dtype=float)
        return self._average(lambda mean, sd: normal_pdf(y - mean, sd))

    def logpdf(self, x: ArrayLike) -> FloatArray:
        y = np.asarray(x, dtype=float)
        with np.errstate(divide="ignore", over="ignore"):
            logs = np.array(np.log(self.pdf(y)))
            far = logs < SUBNORMAL
            z = (y[far][:, None] - self.means) / self.sds
            peaks = np.log(self.weights / (self.sds * np.sqrt(2 * np.pi)))
            logs[far] = np.logaddexp.reduce(peaks - z * z / 2, axis=1)
        return logs[()]

    def cdf(self, x: ArrayLike) -> FloatArray:
        y = np.asarray(x, dtype=float)
        return self._average(lambda mean, sd: ndtr((y - mean) / sd))

    def cf(self, t: ArrayLike) -> np.ndarray:
        u = np.asarray(t, dtype=float)
        return self._average(lambda mean, sd: np.exp(1j * mean * u - (sd * u) ** 2 / 2))

    @cached_property
    def m3(self) -> float:
        return self.overlap(0)

    def overlap(self, variance: float) -> float:
        """∫ f · (f convolved with a centred normal density of this variance)."""
        sds = np.sqrt(np.add.outer(self.sds**2, self.sds**2) + variance)
        heights = normal_pdf(np.subtract.outer(self.means, self.means), sds)
        return float(np.sum(np.outer(self.weights, self.weights) * heights))

    def _average(self, term: Callable[[float, float], Any]) -> Any:
        """The weighted mean of the components' terms; exactly 1 where each of them is."""
        components = zip(self.weights, self.means, self.sds, strict=True)
        return sum(weight * term(mean, sd) for weight, mean, sd in components) / sum(self.weights)

    def _draw(self, size: Size, rng: np.random.Generator) -> FloatArray:
        component = rng.choice(self.weights.size, size, p=self.weights)
        return rng.normal(self.means[component], self.sds[component])

    def _outline(self) -> Outline:
        return outline(self.pdf, self.means + np.outer([-8, 0, 8], self.sds))


def marron_wand(name: str) -> NormalMixture:
    """The mixture of that name in ``MARRON_WAND``."""
    mixture = NormalMixture(*np.transpose(MARRON_WAND[name]))
    mixture.name, mixture.parameters = name, {}
    return mixture


def _numbers(name: str, values: ArrayLike, *limits: float) -> list[float]:
    items = np.asarray(values, dtype=object)
    if items.ndim != 1 or not 1 <= items.size <= MAX_COMPONENTS:
        raise InputError(f"{name} must be a list of 1 to {MAX_COMPONENTS:,} numbers")
    return [number(f"{name}[{j}]", item, *limits) for j, item in enumerate(items)]
