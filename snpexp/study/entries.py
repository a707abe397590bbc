"""The entries of an experiment's families, baselines, rules and losses.

Each function takes an entry's table, whose ``name`` is built in, "FILE.py:NAME" or an object.
"""

import inspect
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from snpexp import kernel, losses
from snpexp.densities import density
from snpexp.errors import InputError, unknown
from snpexp.families import FAMILIES, Family
from snpexp.families.own import OwnFamily
from snpexp.selection.rules import RULES
from snpexp.store import schema
from snpexp.study.baselines import BASELINES
from snpexp.study.design import Entry, Estimator, UserFunction
from snpexp.study.own import LiveObject, OwnCode
from snpexp.study.source import REFERENCE, SourceCode

Table = dict[str, Any]

MOST_INDICES = 1000
LARGEST = 1e15  # in a grid or a sweep: up to there, floats tell whole numbers apart
SCORES = ("m1", "m2", "risk")  # a fit has these beside the cube's variables
# These labels become the names of folders in the store, and of files in a report.
FOLDER_NAME = re.compile(r"(?!__)\w[\w .:=()+-]{0,79}(?<![. ])")


def plain(value: Any) -> Any:
    """``value`` with Python's own numbers and lists in place of NumPy's."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple | range) else value


def checked_settings(table: Table) -> Table:
    """The settings as a store will record them."""
    try:
        return json.loads(
            json.dumps({key: plain(value) for key, value in table.items()}, allow_nan=False)
        )
    except (TypeError, ValueError):
        raise InputError(
            f"settings must be finite numbers, text, lists or tables, which {table!r} are not. "
            "Give anything else to the function with functools.partial."
        ) from None


def distinct_numbers(key: str, values: Any) -> list[float]:
    """The values of a grid or a sweep."""
    values = plain(values)
    if not isinstance(values, list) or not 1 <= len(values) <= MOST_INDICES:
        raise InputError(f"{key} must be a list of 1 to {MOST_INDICES:,} numbers, not {values!r}")
    for place, value in enumerate(values):
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not abs(value) < LARGEST
        ):
            raise InputError(f"{key} must hold finite numbers below {LARGEST:g}, not {value!r}")
        if value in values[:place]:
            raise InputError(f"{key}: duplicate: {value} is listed twice")
    return values


def own_code(name: Any, folder: Path) -> OwnCode | None:
    if not isinstance(name, str):
        return LiveObject.capture(name)
    if match := REFERENCE.fullmatch(name):
        return SourceCode.read(folder / Path(match["file"]).expanduser(), match["name"])
    if ".py" in name:
        raise InputError(f'name an object in the file, as in "my_file.py:name", not "{name}"')
    return None


def default_label(name: Any) -> str:
    return name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__)


def family(table: Table, folder: Path) -> Estimator:
    name, label = _name_and_label(table)
    _check_folder_name("the label of a family", label)
    index, grid = _grid(table.pop("grid", None))
    if code := own_code(name, folder):
        if not grid:
            raise InputError(
                f'"{label}" needs a grid, such as grid = {{ h = [0.8, 0.4] }}. '
                "Without one, list it under baselines."
            )
        return _own_estimator(label, code, table, index, grid)
    if name == schema.SNP:
        raise InputError("SNP is set in the table [snp], and not listed here")
    estimator = built_in("family", FAMILIES, label, name, table, grid)
    if grid and index != estimator.family.index:
        raise InputError(f'the index of {name} is "{estimator.family.index}", not "{index}"')
    for value in grid or ():
        estimator.family.check_index(value)
    return estimator


def baseline(table: Table, folder: Path, chiu_constant: float) -> Estimator:
    name, label = _name_and_label(table)
    if "grid" in table:
        raise InputError(f'"{label}" has a grid, and so belongs under families')
    if code := own_code(name, folder):
        return _own_estimator(label, code, table)
    if name == "chiu":
        table.setdefault("chiu_constant", chiu_constant)
    return built_in("baseline", BASELINES, label, name, table)


def rule(table: Table, folder: Path) -> Entry | None:
    """A user's rule; None for a built-in one, which every study has."""
    name, label = _name_and_label(table)
    if not (code := own_code(name, folder)):
        if name not in RULES:
            raise unknown("rule", name, [*RULES, "FILE.py:NAME"])
        _refuse_changes(name, label, table)
        return None
    _refuse_built_in_label(label)
    own = UserFunction(code, checked_settings(table))
    _check_call(label, own.function, ["curves"], table)
    return Entry(label, None, own.settings, own)


def loss(table: Table, folder: Path) -> Entry | None:
    """A further loss; None for one that every study has."""
    name, label = _name_and_label(table)
    _check_folder_name("the label of a loss", label)
    settings = checked_settings(table)
    if code := own_code(name, folder):
        if label in losses.LOSSES:
            raise InputError(f'"{label}" is a built-in loss; give yours another label')
        own = UserFunction(code, settings)
        _check_call(label, own.function, ["estimate", "truth"], settings)
        return Entry(label, None, settings, own)
    usual = [variable.loss for variable in schema.FIT.values() if variable.loss]
    if name in usual:
        _refuse_changes(name, label, table)
        return None
    if name not in losses.LOSSES:
        raise unknown("loss", name, [*losses.LOSSES, *usual])
    _check_call(name, losses.LOSSES[name], ["estimate", "truth"], settings)
    losses.LOSSES[name](density("gaussian"), density("gaussian"), **settings)  # checks the values
    return Entry(label, name, settings, None)


def built_in(
    kind: str,
    registry: Mapping[str, Callable[..., Family]],
    label: str,
    name: str,
    settings: Table,
    grid: tuple[Any, ...] | None = None,
) -> Estimator:
    if name not in registry:
        if name in (others := BASELINES if kind == "family" else FAMILIES):
            key = "baselines" if others is BASELINES else "families"
            raise InputError(f'"{name}" belongs under {key}')
        raise unknown(kind, name, registry)
    if label != name:
        _refuse_built_in_label(label)
    known = ["name", "label", *inspect.signature(registry[name]).parameters]
    for key in settings.keys() - known:
        raise unknown("key", key, [*known, "grid"] if kind == "family" else known)
    built = registry[name](**settings)
    return Estimator(label, name, checked_settings(built.settings), None, built, grid)


def _own_estimator(
    label: str,
    code: OwnCode,
    table: Table,
    index: str | None = None,
    grid: tuple[Any, ...] | None = None,
) -> Estimator:
    _refuse_built_in_label(label)
    recorded = table.pop("record", [])
    recorded = [recorded] if isinstance(recorded, str) else plain(recorded)
    if not isinstance(recorded, list) or not all(str(name).isidentifier() for name in recorded):
        raise InputError(f"record must list names of the estimate's attributes, not {recorded!r}")
    for name in set(recorded) & set(SCORES):
        raise InputError(f'record: "{name}" is a score that the study computes; use another name')
    if not grid:  # a baseline's bandwidth is stored in any case
        recorded = [name for name in recorded if name != "bandwidth"]
    own = UserFunction(code, checked_settings(table))
    if index in table:
        raise InputError(f'"{index}" is both a setting and the grid')
    signature = _signature(own.function)
    takes_rng = signature is not None and "rng" in signature.parameters and "rng" not in table
    keywords = [*table, *([index] if index else []), *(["rng"] if takes_rng else [])]
    _check_call(label, own.function, ["x"], keywords)
    settings = own.settings | ({"record": sorted(recorded)} if recorded else {})
    family = OwnFamily(own, index, takes_rng, tuple(recorded))
    return Estimator(label, None, settings, own, family, grid)


def _name_and_label(table: Table) -> tuple[Any, str]:
    name = table.pop("name")
    return name, table.pop("label", None) or default_label(name)


def _grid(grid: Any) -> tuple[str | None, tuple[Any, ...] | None]:
    if grid is None:
        return None, None
    if not isinstance(grid, Mapping) or len(grid) != 1:
        raise InputError(f"grid must have one list, as in {{ h = [0.8, 0.4] }}, not be {grid!r}")
    ((index, values),) = grid.items()
    _check_folder_name("the key of a grid", index)
    return index, tuple(distinct_numbers(f"grid.{index}", values))


def _refuse_changes(name: str, label: str, table: Table) -> None:
    if table or label != name:
        raise InputError(f'every study has "{name}", which takes no label and no settings')


def _check_folder_name(what: str, text: Any) -> None:
    if not isinstance(text, str) or not FOLDER_NAME.fullmatch(text):
        raise InputError(
            f"{what} names a folder in the store, which {text!r} cannot. "
            "Give it a label of letters, digits and underscores."
        )


def _refuse_built_in_label(label: str) -> None:
    if label in (schema.SNP, *kernel.BASELINES, *RULES):
        raise InputError(f'"{label}" is a built-in estimator or rule; give yours another label')


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):  # a compiled function may have none
        return None


def _check_call(label: str, function: Any, arguments: list[str], keywords: Any) -> None:
    """Refuse now a call that would fail on every sample."""
    call = ", ".join([*arguments, *(f"{key}=…" for key in keywords)])
    if not callable(function):
        raise InputError(f'"{label}" must be a function, to be called with ({call})')
    try:
        if signature := _signature(function):
            signature.bind(*arguments, **dict.fromkeys(keywords))
    except TypeError as error:
        raise InputError(f'"{label}" cannot be called with ({call}): {error}') from None
