"""The experiment file: its keys, its limits, and the study that it describes."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field

from snpexp import kernel
from snpexp.arrays import MAX_POINTS
from snpexp.errors import InputError
from snpexp.families import FAMILIES
from snpexp.families.snp import SNPFamily
from snpexp.selection.folds import MIN_POINTS, check_leave_one_out, check_share
from snpexp.store import schema
from snpexp.store.schema import SNP
from snpexp.study import entries
from snpexp.study.admission import manifest_of
from snpexp.study.design import Entry, Estimator, Study, Truth
from snpexp.study.entries import Table, plain
from snpexp.study.settings import Settings, located, read_toml
from snpexp.study.truths import truths

MAX_SAMPLES = 20_000_000  # an open cube keeps a byte for each sample and estimator
MOST_SHARES = 20
USUAL_SHARE = 0.1

Experiment = str | os.PathLike[str] | Mapping[str, Any]
Labelled = TypeVar("Labelled", bound=Truth | Entry)


def _listed(value: Any) -> list[Any]:
    """A list from a sequence, from one entry, or from a mapping of labels to entries."""
    if isinstance(value, Mapping) and "name" not in value:
        tables = {k: v if isinstance(v, Mapping) else {"name": v} for k, v in value.items()}
        return [{**table, "label": label} for label, table in tables.items()]
    value = plain(value)
    return value if isinstance(value, list) else [value]


def _switch(value: Any) -> Any:
    return ({} if value else None) if isinstance(value, bool) else value


Whole = Annotated[int, BeforeValidator(plain)]
Entries = Annotated[list[Any], BeforeValidator(_listed)]
Sizes = Annotated[list[Annotated[int, Field(ge=2, le=MAX_POINTS)]], BeforeValidator(_listed)]


class SNPSettings(Settings):
    max_K: Any = SNPFamily.max_K
    search: str = SNPFamily.search
    # Every family is cross-validated alike.
    holdout: Entries = Field(default=[USUAL_SHARE], min_length=1, max_length=MOST_SHARES)
    leave_one_out: str = "fast"


class ExperimentFile(Settings):
    densities: Entries = Field(min_length=1)
    n: Sizes = Field(min_length=1)
    replicates: Whole = Field(ge=1)
    seed: Whole = Field(default=0, ge=0)
    families: Entries = Field(default=[])
    baselines: Entries = Field(default=[])
    rules: Entries = Field(default=[])
    losses: Entries = Field(default=[])
    chiu_constant: float = Field(default=kernel.CHIU_CONSTANT, ge=1, allow_inf_nan=False)
    timeout: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    snp: Annotated[SNPSettings | None, BeforeValidator(_switch)] = SNPSettings()


SNPSettings.outer_keys = ExperimentFile.model_fields


def read_study(experiment: Experiment | None = None, **keys: Any) -> Study:
    """The study in a TOML file or a mapping; ``keys`` add to it or replace its top-level keys."""
    if experiment is None or isinstance(experiment, Mapping):
        return _resolve({**(experiment or {}), **keys}, Path.cwd())
    path = Path(experiment)
    with located(path):
        return _resolve(read_toml(path) | keys, path.parent)


def _resolve(table: Table, folder: Path) -> Study:
    # Without SNP there is no table [snp], and the folds' two keys stand at the top.
    lifted = ("holdout", "leave_one_out") if table.get("snp") is False else ()
    folds = SNPSettings.check({key: table.pop(key) for key in lifted if key in table})
    file = ExperimentFile.check(table)
    folds = file.snp or folds

    families: dict[str, Estimator] = {}
    with located("snp" if file.snp else "folds"):
        shares = sorted(map(check_share, entries.distinct_numbers("holdout", folds.holdout)))
        check_leave_one_out(folds.leave_one_out)
        if file.snp:
            settings = {"max_K": plain(file.snp.max_K), "search": file.snp.search}
            families[SNP] = entries.built_in("family", FAMILIES, SNP, SNP, settings)
    families |= _by_label("families", file.families, partial(entries.family, folder=folder))
    baseline = partial(entries.baseline, folder=folder, chiu_constant=file.chiu_constant)
    baselines = _by_label("baselines", file.baselines, baseline)
    if not families and not baselines:
        raise InputError("with snp = false and no other estimator there is nothing to compute")
    if families and min(file.n) < MIN_POINTS:
        raise InputError(f"n: cross-validation needs {MIN_POINTS} points, not {min(file.n)}")
    if file.rules and not families:
        raise InputError("rules: with snp = false and no families they have nothing to choose")
    if twice := [n for i, n in enumerate(file.n) if n in file.n[:i]]:
        raise InputError(f"n: duplicate: {twice[0]} is listed twice")
    rules = _by_label("rules", file.rules, partial(entries.rule, folder=folder))
    losses = _by_label("losses", file.losses, partial(entries.loss, folder=folder))

    _check_size(len(file.densities), file)  # before the densities are built, which takes time
    taken = _names_in_the_cube(families.values())
    densities = _by_label("densities", file.densities, partial(truths, folder=folder, taken=taken))
    _check_size(len(densities), file)
    study = Study(
        seed=file.seed,
        truths=densities,
        n=sorted(file.n),
        replicates=file.replicates,
        families=families,
        baselines=baselines,
        rules=rules,
        losses=losses,
        shares=shares if families else [],
        leave_one_out=folds.leave_one_out,
        timeout=file.timeout,
    )
    schema.check_names(manifest_of(study))
    return study


def _check_size(densities: int, file: ExperimentFile) -> None:
    if (samples := densities * len(file.n) * file.replicates) > MAX_SAMPLES:
        raise InputError(
            f"replicates: densities × n × replicates is {samples:,} samples; "
            f"the limit is {MAX_SAMPLES:,}"
        )


def _names_in_the_cube(families: Iterable[Estimator]) -> set[str]:
    names = [*schema.DIMENSIONS, *schema.FIT, *schema.FOLDS, *schema.BASELINE]
    for family in (SNPFamily(), *(estimator.family for estimator in families)):
        names += [family.index, *family.extras]
    return {name.casefold() for name in names}


def _by_label(
    key: str, listed: list[Any], resolve: Callable[[Table], Labelled | list[Labelled] | None]
) -> dict[str, Labelled]:
    """What each entry of a list stands for: one thing, several, or one that every study has."""
    found: dict[str, Labelled] = {}
    for index, entry in enumerate(listed):
        with located(f"{key}[{index}]"):
            table = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
            if isinstance(table.get("name"), bool | int | float | list | None):
                raise InputError(f'must be a name, or a table with a "name", not {entry!r}')
            if not (isinstance(label := table.get("label", "?"), str) and label.strip()):
                raise InputError(f"label must be some text, not {label!r}")
            resolved = resolve(table) or []
            for new in resolved if isinstance(resolved, list) else [resolved]:
                for old in found.values():
                    if _same_truth(old, new):
                        raise InputError(f'duplicate: "{old.label}" is listed twice')
                    if old.label == new.label:
                        raise InputError(
                            f'duplicate: "{old.label}" is listed twice. Give each its own label'
                        )
                found[new.label] = new
    return found


def _same_truth(a: Truth | Entry, b: Truth | Entry) -> bool:
    if isinstance(a, Truth) and isinstance(b, Truth) and not (a.code and a.label == b.label):
        return (a.name, a.parameters) == (b.name, b.parameters)
    return False
