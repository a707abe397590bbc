"""A user's function as a family: with a grid of values for one argument, or as a baseline."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from snpexp.arrays import FloatArray
from snpexp.errors import InputError
from snpexp.estimates import adopt
from snpexp.families.base import Context, Extra, Family, Fit


@dataclass(frozen=True)
class OwnFamily(Family):
    """``function(x, rng=..., ARGUMENT=index)``; a baseline has no ``argument``.

    ``record`` names attributes of the function's result that the study stores.
    """

    function: Callable[..., Any]
    argument: str | None = None
    takes_rng: bool = False
    record: tuple[str, ...] = ()

    @property
    def index(self) -> str:  # type: ignore[override]
        return self.argument or Family.index

    @property
    def extras(self) -> dict[str, Extra]:  # type: ignore[override]
        return {name: Extra(f"{name}, as the estimate records it") for name in self.record}

    def check_index(self, value: float) -> None:
        """Any number may suit the function."""

    def path(self, x: FloatArray, indices: Sequence[float], context: Context) -> Iterator[Fit]:
        for value in indices:
            keywords: dict[str, Any] = {self.argument: value} if self.argument else {}
            if self.takes_rng:
                keywords["rng"] = context.rng()
            # A copy, since the function may sort or scale its argument in place.
            result = self.function(x.copy(), **keywords)
            extras = {name: _recorded(result, name) for name in self.record}
            extras["bandwidth"] = _optional(result, "bandwidth")
            yield Fit(adopt(result, x), _optional(result, "n_parameters"), extras)


def _optional(result: Any, name: str) -> float:
    value = getattr(result, name, None)
    return float(value) if isinstance(value, Real) else math.nan


def _recorded(result: Any, name: str) -> float:
    try:
        return float(getattr(result, name))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(
            f'to record "{name}", the estimate needs a number as that attribute: {error}'
        ) from None
