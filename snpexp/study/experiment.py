"""The experiment file: its keys, its limits, and the study that it describes."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from snpexp import kernel
from snpexp.arrays import MAX_POINTS
from snpexp.densities import DENSITIES, Density, density
from snpexp.densities.foreign import scipy_families, scipy_signature
from snpexp.errors import InputError, unknown, whole_number
from snpexp.selection.rules import RULES
from snpexp.snp.crossval import MIN_POINTS, Method
from snpexp.snp.hermite import MAX_DEGREE
from snpexp.study.design import Baseline, Study, Truth
from snpexp.study.own import LiveObject, OwnCode
from snpexp.study.schema import SNP
from snpexp.study.settings import Settings, located, read_toml
from snpexp.study.source import REFERENCE, SourceCode

MAX_SAMPLES = 20_000_000  # the driver keeps a byte for each sample and estimator

Experiment = str | os.PathLike[str] | Mapping[str, Any]
Entry = TypeVar("Entry", Truth, Baseline)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _listed(value: Any) -> list[Any]:
    """A list from a sequence, from one entry, or from a mapping of labels to entries."""
    if isinstance(value, Mapping) and "name" not in value:
        tables = {k: v if isinstance(v, Mapping) else {"name": v} for k, v in value.items()}
        return [{**table, "label": label} for label, table in tables.items()]
    value = _plain(value)
    return list(map(_plain, value)) if isinstance(value, list | tuple | range) else [value]


def _max_K(value: Any) -> Any:
    try:
        return value if value == "sqrt" else whole_number("max_K", value, 0, MAX_DEGREE)
    except InputError:
        raise InputError(f'must be "sqrt" or from 0 to {MAX_DEGREE}, not {value!r}') from None


def _switch(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


Whole = Annotated[int, BeforeValidator(_plain)]
Entries = Annotated[list[Any], BeforeValidator(_listed)]
Sizes = Annotated[list[Annotated[int, Field(ge=2, le=MAX_POINTS)]], BeforeValidator(_listed)]


class SNPSettings(Settings):
    max_K: Annotated[int | Literal["sqrt"], BeforeValidator(_max_K)] = 24
    holdout: float = Method.holdout
    leave_one_out: str = Method.leave_one_out
    search: str = Method.search


class ExperimentFile(Settings):
    densities: Entries = Field(min_length=1)
    n: Sizes = Field(min_length=1)
    replicates: Whole = Field(ge=1)
    seed: Whole = Field(default=0, ge=0)
    baselines: Entries = Field(default=[])
    chiu_constant: float = Field(default=kernel.CHIU_CONSTANT, ge=1, allow_inf_nan=False)
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    snp: Annotated[SNPSettings | None, BeforeValidator(_switch)] = SNPSettings()


SNPSettings.outer_keys = ExperimentFile.model_fields


def read_study(experiment: Experiment | None = None, **keys: Any) -> Study:
    """The study in a TOML file or a mapping; ``keys`` add to it or replace its top-level keys."""
    if experiment is None or isinstance(experiment, Mapping):
        return _resolve(ExperimentFile.check({**(experiment or {}), **keys}), Path.cwd())
    path = Path(experiment)
    with located(path):
        return _resolve(ExperimentFile.check(read_toml(path) | keys), path.parent)


def _resolve(file: ExperimentFile, folder: Path) -> Study:
    method = None
    if file.snp:
        with located("snp"):
            method = Method(**file.snp.model_dump(exclude={"max_K"}))
        if min(file.n) < MIN_POINTS:
            raise InputError(f"n: cross-validation needs {MIN_POINTS} points, not {min(file.n)}")
    elif not file.baselines:
        raise InputError("with snp = false and no baselines there is nothing to compute")
    if twice := [n for i, n in enumerate(file.n) if n in file.n[:i]]:
        raise InputError(f"n: duplicate: {twice[0]} is listed twice")
    if (samples := len(file.densities) * len(file.n) * file.replicates) > MAX_SAMPLES:
        raise InputError(
            f"replicates: densities × n × replicates is {samples:,} samples; "
            f"the limit is {MAX_SAMPLES:,}"
        )
    truths = _by_label("densities", file.densities, lambda entry: _truth(entry, folder))
    baselines = _by_label(
        "baselines", file.baselines, lambda entry: _baseline(entry, folder, file.chiu_constant)
    )
    max_K = file.snp.max_K if file.snp else 0
    sizes = sorted(file.n)
    return Study(file.seed, truths, sizes, file.replicates, baselines, method, max_K, file.timeout)


def _by_label(
    key: str, entries: list[Any], resolve: Callable[[dict[str, Any]], Entry]
) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for index, entry in enumerate(entries):
        with located(f"{key}[{index}]"):
            table = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
            if isinstance(table.get("name"), bool | int | float | list | None):
                raise InputError(f'must be a name, or a table with a "name", not {entry!r}')
            if not (isinstance(label := table.get("label", "?"), str) and label.strip()):
                raise InputError(f"label must be some text, not {label!r}")
            new = resolve(table)
            for old in found.values():
                if old.label == new.label or _same_truth(old, new):
                    hint = ". Give each a label of its own" if new.code else ""
                    raise InputError(f'duplicate: "{old.label}" is listed twice{hint}')
            found[new.label] = new
    return found


def _same_truth(a: Truth | Baseline, b: Truth | Baseline) -> bool:
    if isinstance(a, Truth) and isinstance(b, Truth):
        return (a.name, a.parameters) == (b.name, b.parameters)
    return False


def _own_code(name: Any, folder: Path) -> OwnCode | None:
    if not isinstance(name, str):
        return LiveObject.capture(name)
    if match := REFERENCE.fullmatch(name):
        return SourceCode.read(folder / Path(match["file"]).expanduser(), match["name"])
    if ".py" in name:
        raise InputError(f'name an object in the file, as in "my_file.py:name", not "{name}"')
    return None


def _default_label(name: Any) -> str:
    return name if isinstance(name, str) else getattr(name, "__name__", type(name).__name__)


def _truth(table: dict[str, Any], folder: Path) -> Truth:
    name, label = table.pop("name"), table.pop("label", None)
    if not isinstance(name, str) and not table:
        name, table = _as_named(name)
    if isinstance(name, str) and ".py" not in name:
        known = density(name, **table)
        return Truth(label or _label(name, known), known.name, known.parameters)
    if table:
        raise InputError(f'unknown key "{next(iter(table))}": own code takes no parameters')
    key = Path(name).as_posix() if isinstance(name, str) else label or _default_label(name)
    truth = Truth(label or key, key, {}, _own_code(name, folder))
    truth.density  # noqa: B018 (loads and checks it before any work starts)
    return truth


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
    listed = ", ".join(f"{key}={value}" for key, value in own.items())
    return f"{name}({listed})" if own else name


def _baseline(table: dict[str, Any], folder: Path, chiu_constant: float) -> Baseline:
    name, label = table.pop("name"), table.pop("label", None)
    if table:
        raise unknown("key", next(iter(table)), ["name", "label"])
    if not (code := _own_code(name, folder)):
        if name not in kernel.BASELINES:
            raise unknown("baseline", name, kernel.BASELINES)
        if label not in (None, name):
            raise InputError(f'the built-in "{name}" keeps its name; drop the label "{label}"')
        return Baseline(name, {"chiu_constant": chiu_constant} if name == "chiu" else {})
    baseline = Baseline(label or _default_label(name), {}, code)
    if baseline.label in (SNP, *RULES, *kernel.BASELINES):
        raise InputError(f'"{baseline.label}" is a built-in estimator; give yours another label')
    if not callable(baseline.function):
        raise InputError(f'"{baseline.label}" must be a function from a sample to a density')
    return baseline
