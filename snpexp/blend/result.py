"""What ``estimate`` returns."""

import json
import math
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snpexp.arrays import FloatArray
from snpexp.blend import uncertainty
from snpexp.blend.forms import Blend, as_bounds, restore
from snpexp.errors import InputError
from snpexp.fitting.distribution import Bounds, Distribution
from snpexp.fitting.nodes import Nodes
from snpexp.fitting.scale import Rescaled, Scale

FORMAT = 1  # of the JSON


@dataclass(frozen=True, eq=False, repr=False)
class DensityEstimate(Distribution):
    """An estimated distribution, with the methods of a frozen SciPy one.

    Attributes
    ----------
    n
        The size of the sample.
    atoms
        The mass at each value that is a point mass. ``cdf``, ``ppf``, ``rvs`` and the moments
        include them, and ``pdf`` holds the remaining mass.
    outliers
        The far points that were set aside. Each has a wide bump of mass 1/n.
    effective_parameters
        The members' numbers of parameters, averaged with their weights.
    """

    standard: Blend  # the continuous part on `scale`: the members, then the parts for the far tails
    scale: Scale
    bounds: Bounds
    n: int
    atoms: dict[float, float]
    outliers: list[float]
    effective_parameters: float
    families: list[str]  # of each member
    nodes: Nodes  # what the members were fitted to

    name = "estimate"

    @property
    def members(self) -> list[tuple[float, Distribution]]:
        """The weight and the density of each fit in the blend, heaviest first."""
        weights = self.standard.weights[: len(self.families)]
        pairs = zip((weights / weights.sum()).tolist(), self.standard.parts, strict=False)
        return [(weight, Rescaled(part, self.scale)) for weight, part in pairs]

    @property
    def weights(self) -> dict[str, float]:
        """The weight that each family of fits carries, heaviest first."""
        totals: dict[str, float] = defaultdict(float)
        for family, (weight, _) in zip(self.families, self.members, strict=True):
            totals[family] += weight
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def __repr__(self) -> str:
        shares = ", ".join(f"{family} {weight:.0%}" for family, weight in self.weights.items())
        atoms = f"; atoms at {', '.join(f'{at:g}' for at in self.atoms)}" if self.atoms else ""
        return f"<estimate from {self.n:,} points: {shares}{atoms}>"

    def logpdf(self, x: ArrayLike) -> FloatArray:
        x = np.asarray(x, dtype=float)
        logs = self.standard.logpdf(self.scale.forward(x)) + math.log(
            self._share / self.scale.width
        )
        return np.where((x < self.bounds[0]) | (x > self.bounds[1]), -np.inf, logs)[()]

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The probability of a draw at or below ``x``."""
        values, below = self._steps
        atoms = below[np.searchsorted(values, x, "right")]
        return np.minimum(self._share * self.standard.cdf(self.scale.forward(x)) + atoms, 1)

    def sf(self, x: ArrayLike) -> FloatArray:
        """1 − cdf, without its loss of digits in the upper tail."""
        values, below = self._steps
        atoms = below[-1] - below[np.searchsorted(values, x, "right")]
        return np.minimum(self._share * self.standard.sf(self.scale.forward(x)) + atoms, 1)

    def locate(self, below: FloatArray, above: FloatArray) -> FloatArray:
        values, earlier = self._steps
        tops = self.cdf(values) if self.atoms else values
        passed = np.searchsorted(tops, below)  # the atoms that lie wholly below each level
        lower = ((below - earlier[passed]) / self._share).clip(0, 1)
        upper = ((above - (earlier[-1] - earlier[passed])) / self._share).clip(0, 1)
        x = self.scale.inverse(self.standard.locate(lower, upper))
        # A level within an atom's step gives a point beyond the atom, which the atom then caps.
        x = np.minimum(x, np.append(values, np.inf)[passed]).clip(*self.bounds)
        x = np.select([below == 0, above == 0], self.bounds, x)
        return np.where((below >= 0) & (above >= 0), x, np.nan)[()]

    def support(self) -> Bounds:
        return self.bounds

    def band(self, x: ArrayLike, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """The low and high ends of a pointwise confidence band for ``pdf`` at ``x``.

        The first call makes the whole estimate again on up to 50 bootstrap samples.
        """
        level, root = uncertainty.checked_level(level), np.sqrt(self.pdf(x) * self.scale.width)
        reach = self._errors.reach(self.scale.forward(x), root, level)
        return np.maximum(root - reach, 0) ** 2 / self.scale.width, (
            root + reach
        ) ** 2 / self.scale.width

    def quantile_interval(self, q: ArrayLike, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """The low and high ends of a confidence interval for each quantile ``ppf(q)``."""
        level = uncertainty.checked_level(level)
        q = np.asarray(q, dtype=float)
        low, high = uncertainty.level_interval(q, self.n, self.effective_parameters, level)
        return self.ppf(low), self.ppf(high)

    def landmarks(self) -> FloatArray:
        return np.unique(self.scale.inverse(self.standard.landmarks()).clip(*self.bounds))

    def to_dict(self) -> dict[str, Any]:
        return {
            "form": "estimate",
            "format": FORMAT,
            "n": self.n,
            "support": [bound if math.isfinite(bound) else None for bound in self.bounds],
            "atoms": [{"value": value, "mass": mass} for value, mass in self.atoms.items()],
            "outliers": self.outliers,
            "weights": self.weights,
            "effective_parameters": self.effective_parameters,
            "families": self.families,
            "scale": asdict(self.scale),
            "standard": self.standard.to_dict(),
            "nodes": [self.nodes.values.tolist(), self.nodes.weights.tolist()],
        }

    def to_json(self) -> str:
        """All that ``from_json`` needs. For the band's sake it holds the sample, or a summary."""
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str | bytes) -> "DensityEstimate":
        """The estimate that ``to_json`` or ``snpexp fit --json`` wrote, bit for bit."""
        try:
            saved = json.loads(text)
            saved = saved.get("estimate", saved)
            if saved["format"] != FORMAT:
                raise ValueError(f"its format is {saved['format']!r}, not {FORMAT}")
            found = cls(
                standard=restore(saved["standard"]),
                scale=Scale(**saved["scale"]),
                bounds=as_bounds(saved["support"]),
                n=int(saved["n"]),
                atoms={float(atom["value"]): float(atom["mass"]) for atom in saved["atoms"]},
                outliers=saved["outliers"],
                effective_parameters=float(saved["effective_parameters"]),
                families=saved["families"],
                nodes=Nodes(*np.array(saved["nodes"], dtype=float)),
            )
            if not np.isfinite(found.logpdf(found.scale.inverse(found.nodes.mean))):
                raise ValueError("its numbers do not make a density")
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"not the JSON of an estimate: {error!r}") from None
        return found

    @cached_property
    def masses(self) -> tuple[FloatArray, FloatArray]:
        points, masses = self.standard.masses
        return (
            np.append(self.scale.inverse(points), list(self.atoms)),
            np.append(self._share * masses, list(self.atoms.values())),
        )

    @cached_property
    def _steps(self) -> tuple[FloatArray, FloatArray]:
        """The atoms' increasing values, and the mass of the first 0, 1, 2, … of them."""
        return np.array(list(self.atoms), dtype=float), np.cumsum([0.0, *self.atoms.values()])

    @property
    def _share(self) -> float:
        """The mass that is not in atoms."""
        return 1 - float(self._steps[1][-1])

    @cached_property
    def _errors(self) -> uncertainty.Errors:
        limits = self.nodes.enclose(self.standard.bounds)
        return uncertainty.Errors(self.nodes, limits, max(self.n - self.nodes.n, 0))
