"""A checked study, as the workers get it."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from snpexp.arrays import FloatArray, as_sample
from snpexp.densities import Density, as_density, density
from snpexp.families import Family
from snpexp.selection.folds import bearable_indices
from snpexp.study.own import OwnCode
from snpexp.study.randomness import stream


def fingerprint(x: FloatArray) -> float:
    """A number that changes with the values or their order, but hardly with rounding."""
    return float((np.abs(x) * _rising_weights(x.size)).sum() / x.size)


@lru_cache(maxsize=1)
def _rising_weights(n: int) -> FloatArray:
    return np.linspace(1, 2, n)


class _LoadedWhereUsed:
    """Leaves cached properties out of a pickle, since each process loads users' code itself."""

    __dataclass_fields__: dict[str, Any]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


@dataclass(frozen=True)
class Truth(_LoadedWhereUsed):
    """A true density. ``name`` and ``parameters`` key its samples; ``label`` is for people."""

    label: str
    name: str
    parameters: dict[str, Any]
    code: OwnCode | None = None
    swept: dict[str, float] = field(default_factory=dict)

    @cached_property
    def density(self) -> Density:
        if not self.code:
            return density(self.name, **self.parameters)
        own = self.code.load()
        return as_density(own(**deepcopy(self.parameters)) if self.parameters else own)

    def draw(self, seed: int, n: int, replicate: int) -> FloatArray:
        rng = stream(seed, self.name, self.parameters, n, replicate)
        return as_sample(self.density.rvs(n, random_state=rng))


@dataclass(frozen=True)
class UserFunction(_LoadedWhereUsed):
    """A user's function, to be called with the keyword ``settings`` of its entry."""

    code: OwnCode
    settings: dict[str, Any]

    @cached_property
    def function(self) -> Callable[..., Any]:
        return self.code.load()

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **deepcopy(self.settings), **keywords)


@dataclass(frozen=True)
class Entry:
    """What an estimator, a rule or a loss is. It has a built-in ``name`` or is a user's ``own``."""

    label: str
    name: str | None
    settings: dict[str, Any]
    own: UserFunction | None


@dataclass(frozen=True)
class Estimator(Entry):
    """A family or a baseline. A ``grid`` replaces the family's own indices."""

    family: Family
    grid: tuple[Any, ...] | None = None

    def indices(self, n: int, share: float) -> list[Any]:
        return list(self.grid or bearable_indices(self.family, n, share))


@dataclass(frozen=True)
class Study:
    """Everything that an experiment file asks for. ``rules`` has only users' own."""

    seed: int
    truths: dict[str, Truth]
    n: list[int]
    replicates: int
    families: dict[str, Estimator]
    baselines: dict[str, Estimator]
    rules: dict[str, Entry]
    losses: dict[str, Entry]
    shares: list[float]
    leave_one_out: str
    timeout: float | None = None  # seconds for one fit

    @cached_property
    def estimators(self) -> dict[str, Estimator]:
        return self.families | self.baselines

    def load(self) -> None:
        """Load now the users' functions that a worker calls, so that no fit is charged for it."""
        for entry in (*self.estimators.values(), *self.losses.values()):
            if entry.own:
                entry.own.function  # noqa: B018
