"""True densities, and the registry that finds them by name."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any

from snpexp.densities.base import Density
from snpexp.densities.foreign import as_density, scipy_density, scipy_families, scipy_signature
from snpexp.densities.mixture import MARRON_WAND, NormalMixture, marron_wand
from snpexp.densities.papers import GammaDifference, SecondLargestLognormal, StochasticVolatility
from snpexp.errors import InputError, unknown

__all__ = ["DENSITIES", "MARRON_WAND", "Density", "NormalMixture", "as_density", "density"]

DENSITIES: dict[str, Callable[..., Density]] = {
    "sv": StochasticVolatility,
    "orln": SecondLargestLognormal,
    **{name: partial(marron_wand, name) for name in MARRON_WAND},
    "gamma_difference": GammaDifference,
    "normal_mixture": NormalMixture,
}


def density(name: str, /, **parameters: Any) -> Density:
    """A built-in density, or a continuous distribution of ``scipy.stats``, by name.

    Parameters
    ----------
    name
        Such as "sv", "trimodal", "gamma_difference", "t" or "scipy.stats.t".
    **parameters
        The density's own. A SciPy distribution has its shapes, ``loc`` and ``scale``.

    Examples
    --------
    >>> snpexp.density("trimodal").rvs(400, random_state=1)
    >>> snpexp.density("t", df=5).pdf(0.0)
    """
    build, defaults = _look_up(name)
    for key in parameters:
        if not defaults:
            raise InputError(f'{name} takes no parameters, but was given "{key}"')
        if key not in defaults:
            raise unknown(f"{name} parameter", key, defaults)
    settings = defaults | parameters
    if missing := [key for key, value in settings.items() if value is inspect.Parameter.empty]:
        raise InputError(f"{name} needs a value for {' and '.join(missing)}")
    return build(**settings)


def _look_up(name: str) -> tuple[Callable[..., Density], dict[str, Any]]:
    """What builds the density, and its parameters with their defaults."""
    if not isinstance(name, str):
        raise InputError(f"the name of a density must be a string, not {name!r}")
    if name in DENSITIES:
        signature = inspect.signature(DENSITIES[name])
        return DENSITIES[name], {key: item.default for key, item in signature.parameters.items()}
    families = scipy_families()
    short = name.removeprefix("scipy.stats.")
    if short in families:
        return partial(scipy_density, families[short]), scipy_signature(families[short])
    if short != name:
        raise unknown("continuous scipy.stats distribution", short, families)
    if get_close_matches(name.lower(), families, cutoff=0.8):
        raise unknown("density", name, [*DENSITIES, *families])
    raise unknown("density", name, [*DENSITIES, "scipy.stats.NAME"])
