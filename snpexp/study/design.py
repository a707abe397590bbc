"""A checked study, as the workers get it, and the random streams of its samples."""

import hashlib
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from snpexp import kernel
from snpexp.arrays import FloatArray, as_sample
from snpexp.densities import Density, as_density, density
from snpexp.snp.crossval import Method
from snpexp.study.own import OwnCode
from snpexp.study.schema import SNP

# Samples agree if their fingerprints do to this share: processors differ in the last bits only.
FINGERPRINT_TOLERANCE = 1e-9


def stream(*key: object) -> np.random.Generator:
    """The random stream that belongs to ``key``, whatever else is in the study."""
    entropy = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(entropy)))


def fingerprint(x: FloatArray) -> float:
    """A number that changes with the values or their order, but hardly with rounding."""
    return float(np.mean(np.abs(x) * np.linspace(1, 2, x.size)))


@dataclass(frozen=True)
class Truth:
    """A true density. ``name`` and ``parameters`` key its samples; ``label`` is for people."""

    label: str
    name: str
    parameters: dict[str, Any]
    code: OwnCode | None = None

    @cached_property
    def density(self) -> Density:
        return as_density(self.code.load()) if self.code else density(self.name, **self.parameters)

    def draw(self, seed: int, n: int, replicate: int) -> FloatArray:
        rng = stream(seed, self.name, self.parameters, n, replicate)
        return as_sample(self.density.rvs(n, random_state=rng))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "density"}


@dataclass(frozen=True)
class Baseline:
    """An estimator scored beside SNP: a bandwidth rule with its ``settings``, or a user's code."""

    label: str
    settings: dict[str, float]
    code: OwnCode | None = None

    @cached_property
    def function(self) -> Callable[..., Any]:
        assert self.code
        return self.code.load()

    def estimate(self, x: FloatArray, truth: Density, rng: Callable[[], object]) -> Any:
        if not self.code:
            return kernel.baseline(self.label, x, truth, **self.settings)
        try:
            takes_rng = "rng" in inspect.signature(self.function).parameters
        except ValueError:  # a compiled function may have no signature
            takes_rng = False
        # A copy, since the function may sort or scale its argument in place.
        return self.function(x.copy(), **({"rng": rng()} if takes_rng else {}))

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "function"}


@dataclass(frozen=True)
class Study:
    """Everything that an experiment file asks for. ``method`` is None without SNP."""

    seed: int
    truths: dict[str, Truth]
    n: list[int]
    replicates: int
    baselines: dict[str, Baseline]
    method: Method | None
    max_K: int | Literal["sqrt"]
    timeout: float | None = None  # seconds for one fit

    @property
    def estimators(self) -> list[str]:
        return [SNP] * bool(self.method) + list(self.baselines)
