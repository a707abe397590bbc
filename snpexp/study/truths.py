"""The entries of an experiment's densities."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from snpexp.densities import DENSITIES, Density, density
from snpexp.densities.foreign import scipy_families, scipy_signature
from snpexp.errors import InputError
from snpexp.study.design import Truth
from snpexp.study.entries import (
    MOST_INDICES,
    Table,
    checked_settings,
    default_label,
    distinct_numbers,
    own_code,
)


def truths(table: Table, folder: Path, taken: Collection[str]) -> list[Truth]:
    """The density of an entry, or one for each point of its ``sweep``.

    A swept parameter whose name is ``taken`` in the cube becomes the coordinate density_NAME.
    """
    name, label, sweep = table.pop("name"), table.pop("label", None), table.pop("sweep", None)
    if sweep is None:
        return [_truth(name, label, table, folder)]
    if not isinstance(sweep, Mapping) or not sweep:
        raise InputError(f"sweep must be a table such as {{ df = [3, 5] }}, not {sweep!r}")
    values = {key: distinct_numbers(f"sweep.{key}", listed) for key, listed in sweep.items()}
    if (count := math.prod(map(len, values.values()))) > MOST_INDICES:
        raise InputError(f"the sweep has {count:,} densities; the limit is {MOST_INDICES:,}")
    for key in values:
        if key in table or not str(key).isidentifier():
            raise InputError(f'"{key}" must be the name of a parameter that is not also fixed')
    found = []
    for combination in product(*values.values()):
        point = dict(zip(values, combination, strict=True))
        truth = _truth(name, label, table | point, folder)
        swept = {f"density_{k}" if k.casefold() in taken else k: float(v) for k, v in point.items()}
        found.append(
            replace(truth, label=_call(label, point) if label else truth.label, swept=swept)
        )
    return found


def _truth(name: Any, label: str | None, parameters: Table, folder: Path) -> Truth:
    if not isinstance(name, str):
        name, given = _as_named(name)
        parameters = given | parameters
    if isinstance(name, str) and ".py" not in name:
        known = density(name, **parameters)
        return Truth(label or _label(name, known), known.name, known.parameters)
    key = Path(name).as_posix() if isinstance(name, str) else label or default_label(name)
    parameters = checked_settings(parameters)
    truth = Truth(label or _call(key, parameters), key, parameters, own_code(name, folder))
    try:
        truth.density  # noqa: B018 (loads and checks it before any work starts)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"calling {_call(key, parameters)} raised {error!r}") from error
    return truth


def _call(name: str, parameters: Table) -> str:
    listed = ", ".join(f"{key}={value}" for key, value in parameters.items())
    return f"{name}({listed})" if parameters else name


def _as_named(thing: Any) -> tuple[Any, dict[str, Any]]:
    """The name and parameters of a built-in or SciPy density; any other object as it is."""
    if isinstance(thing, Density) and (thing.name in DENSITIES or "scipy.stats." in thing.name):
        return thing.name, thing.parameters
    family = getattr(thing, "dist", thing)
    name = getattr(family, "name", None)
    if type(family).__module__.startswith("scipy") and name in scipy_families():
        positional = zip(scipy_signature(family), getattr(thing, "args", ()), strict=False)
        return f"scipy.stats.{name}", dict(positional) | getattr(thing, "kwds", {})
    return thing, {}


def _label(name: str, known: Density) -> str:
    """The density's name, with those of its parameters that are not the default."""
    try:
        defaults = density(name).parameters if known.name in DENSITIES else {"loc": 0, "scale": 1}
    except InputError:
        defaults = {}
    own = {key: value for key, value in known.parameters.items() if value != defaults.get(key)}
    return _call(name, own)
