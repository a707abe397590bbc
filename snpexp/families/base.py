"""What every family of estimators offers: a path of fits along an index."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from snpexp.arrays import MAX_POINTS, FloatArray
from snpexp.densities import Density
from snpexp.errors import InputError


class Fit(NamedTuple):
    """One fitted density, and what its family knows about it."""

    # An SNPFit, a Density, or a user's estimate after `estimates.adopt`.
    estimate: Any
    # The number of free parameters. Without it there is no BIC or AIC.
    parameters: float = math.nan
    # A value for each of the family's `extras`.
    extras: Mapping[str, Any] = {}
    # The log-likelihood, if fitting has found it anyway.
    loglik: float | None = None
    # Gives the mean over the points of the density that the fit without a point has there.
    # Without it there is no fast CVL.
    leave_one_out: Callable[[], float] | None = None


class Extra(NamedTuple):
    """Something of a family's own that a study stores for each full-sample fit."""

    meaning: str
    dimension: str | None = None  # for a vector, which has no more entries than there are indices
    dtype: str = "float64"


class Context(NamedTuple):
    """What a fit may use beside its points. Most families use neither."""

    rng: Callable[[], np.random.Generator] = lambda: np.random.default_rng(0)
    truth: Density | None = None  # for yardsticks such as the best bandwidth


@dataclass(frozen=True)
class Family(ABC):
    """An estimator with one tuning parameter, its *index*. A baseline has a single index.

    The dataclass's fields are the settings that an experiment file may give. A field that only
    limits the indices has ``compare=False``, so that a store may grow when it changes.
    """

    index: ClassVar[str] = "index"
    index_meaning: ClassVar[str] = "tuning parameter"
    # Raised whenever a change alters the fits. A store never mixes two revisions of a family.
    revision: ClassVar[int | str] = 1
    extras: ClassVar[Mapping[str, Extra]] = {}

    def indices(self, n: int, training: int) -> Sequence[Any]:
        """The indices for a sample of ``n`` whose smallest fold has ``training`` points.

        The simplest comes first, and more points can only add indices at the end.
        """
        return [0]

    @abstractmethod
    def path(self, x: FloatArray, indices: Sequence[Any], context: Context) -> Iterator[Fit]:
        """The fit to ``x`` at each of ``indices``. None depends on which others are asked for."""

    def check_index(self, value: float) -> None:
        """Refuse a value of a user's grid at which the family cannot be fitted."""
        if value not in (known := list(self.indices(MAX_POINTS, MAX_POINTS))):
            raise InputError(f"{self.index} must be one of {known}, not {value}")

    def rebuild(self, index: Any, extras: Mapping[str, Any]) -> Any:
        """The estimate whose ``extras`` were stored. A family without this is fitted again."""
        raise NotImplementedError

    @property
    def can_rebuild(self) -> bool:
        return type(self).rebuild is not Family.rebuild

    @property
    def settings(self) -> dict[str, Any]:
        """The settings on which the fits depend."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.compare}
